import numpy as np
from PIL import Image
from skimage import data

from emdex.emd.signature import rounded
from emdex.methods.texture import FEATURES
from fitters import texture
from tests.methods.pictures import BRICK, GRASS, GRAVEL


def test_the_fit_trusts_what_tells_textures_apart_and_not_what_a_camera_changes():
    rng, steady = np.random.default_rng(0), np.arange(len(FEATURES)) < 20
    kinds = rng.normal(0, 0.5, (20, 1, len(FEATURES)))

    def shot(kind):
        return rounded(kind + rng.normal(0, np.where(steady, 0.3, 1.5), (2, 40)), np.ones(2), None)

    images, queries = [shot(kind) for kind in kinds], [[shot(kind)] for kind in kinds]
    trial = texture.Trial(images, queries, np.eye(20, dtype=bool), 0.5)
    emphasis = texture.fit([trial], np.ones(40), restraint=0.01)
    assert np.median(emphasis[steady]) > 1.5 * np.median(emphasis[~steady])
    assert emphasis[0] == emphasis[1]


def test_both_commands_print_a_weight_for_each_feature(tmp_path, capsys):
    for n, page in enumerate([BRICK, GRASS, GRAVEL, data.text(), data.moon()]):
        Image.fromarray(page[:128, :64]).save(tmp_path / f"{n}.png")
        (tmp_path / str(n)).mkdir()
        for x in (0, 64):
            Image.fromarray(page[:64, x : x + 64]).save(tmp_path / str(n) / f"{x}.png")
    folders = [f"--{kind}={tmp_path}" for kind in ("pages", "classes", "subjects")]
    for weights in ("stored", "camera"):
        texture.main([weights, *folders])
        lines = [line.rsplit(maxsplit=1) for line in capsys.readouterr().out.splitlines()]
        assert [name for name, _ in lines] == list(FEATURES)
        assert all(0 < float(weight) < 1000 for _, weight in lines)
