"""The settings that say how pictures are read, from a collection's creation to its hits."""

import numpy as np
import pytest
from PIL import Image

import emdex
from emdex.errors import InvalidRequest
from tests.images.saving import pillow
from tests.pictures import KINDS, png, texture, write_files


def on_white(pixels):
    return np.pad(pixels, [(40, 60), (70, 30), (0, 0)], constant_values=255)


def test_background_is_resolved_at_creation(library, source):
    def made(name, **settings):
        return library.create_collection(name, source=source, **settings)

    sizes = {}, {"longest_side": 99}, {"reduction": 2}, {"pixel_size": "1mm"}, {"tile": 256}
    resolved = [made(f"c{n}", **size).info().settings.background for n, size in enumerate(sizes)]
    assert resolved == ["ignore", "ignore", "keep", "keep", "keep"]
    collection = made("c0", exist_ok=True, background=None).update(pixel_size="1um")
    assert collection.info().settings.background == "ignore"
    settings = collection.update(reduction=2, background=None).info().settings
    assert (settings.pixel_size, settings.background) == (None, "keep")
    for wrong, reason in [
        ({"pixel_size": "0.5"}, r"as in 0\.5um"),
        ({"pixel_size": "1m", "reduction": 2}, "in place of"),
        ({"channels": [0, 1]}, "one channel or three"),
        ({"background": "white"}, "'ignore' or 'keep'"),
    ]:
        with pytest.raises(InvalidRequest, match=reason):
            made("wrong", **wrong)


def test_white_does_not_match_white(library, tmp_path):
    files = {f"{kind}.png": png(on_white(texture(kind))) for kind in KINDS}
    files["bare.png"] = png(texture("dots", 1))
    files["white.png"] = png(np.full((96, 96, 3), 255, np.uint8))
    collection = library.create_collection("cloth", source=write_files(tmp_path / "cloth", files))
    assert collection.index().wait().added == 6
    query = emdex.Part(on_white(texture("dots", 2)))
    assert {hit.key for hit in collection.search(query, k=2)} == {"dots.png", "bare.png"}
    backdrop = emdex.Part(key="dots.png", box=(0, 0, 40, 190))
    assert collection.search(backdrop, k=1)[0].key == "white.png"

    (heat,) = collection.explain("dots.png", query).maps
    assert heat.shape == (196, 196)
    assert heat[38:138, 68:168].sum() == pytest.approx(heat.sum())
    cloth = emdex.Material(yes=[emdex.Part(key="dots.png", box=(80, 50, 60, 60))], no=[backdrop])
    mask = collection.mask("dots.png", emdex.Part(material=cloth))
    assert mask[42:134, 72:164].mean() > 0.8
    assert not mask[:40].any()


def test_magnifications_are_comparable(library, tmp_path):
    def scanned(kind, zoom, seed=0):
        image = Image.fromarray(texture(kind, seed)).resize(
            (96 * zoom,) * 2, Image.Resampling.LANCZOS
        )
        return pillow(image, "TIFF", dpi=(254 * zoom,) * 2)

    files = {f"{kind}.tif": scanned(kind, 1 + n) for n, kind in enumerate(KINDS)}
    source = write_files(tmp_path / "scans", files | {"unknown.png": png(texture("dots"))})
    collection = library.create_collection("scans", source=source, pixel_size="0.1mm")
    (failure,) = collection.index().wait().failures
    assert (failure.key, "states no pixel size" in failure.reason) == ("unknown.png", True)
    for kind in KINDS:
        assert collection.search(emdex.Part(scanned(kind, 4, 1)), k=1)[0].key == f"{kind}.tif"
