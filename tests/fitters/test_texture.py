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

    images, queries = [shot(kind) for kind in kinds], [shot(kind) for kind in kinds]
    trial = texture.Trial(images, queries, np.eye(20, dtype=bool), 0.5)
    emphasis = texture.fit([trial], np.ones(40), restraint=0.01)
    assert np.median(emphasis[steady]) > 1.5 * np.median(emphasis[~steady])
    assert emphasis[0] == emphasis[1]


def test_every_command_prints_a_line_for_each_feature(tmp_path, capsys):
    for n, page in enumerate([BRICK, GRASS, GRAVEL, data.text(), data.moon()]):
        Image.fromarray(page[:128, :64]).save(tmp_path / f"{n}.png")
        (tmp_path / str(n)).mkdir()
        for x in (0, 64):
            Image.fromarray(page[:64, x : x + 64]).save(tmp_path / str(n) / f"{x}.png")

    def printed(command, *folders):
        texture.main([command, *(f"--{kind}={tmp_path}" for kind in ("classes", *folders))])
        lines = capsys.readouterr().out.splitlines()[-len(FEATURES) :]
        assert [line[:16].strip() for line in lines] == list(FEATURES)
        return np.array([line[16:].split() for line in lines], float).T

    assert printed("stored", "pages", "subjects").min() > 0
    assert printed("camera", "pages").min() > 0
    _, sharpening = printed("means", "photos")
    assert list(FEATURES)[sharpening.argmax()].startswith("tilt")
