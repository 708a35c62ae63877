"""Boxes and masks land where GDAL, through rasterio, says that their pixels are."""

import json
import sys

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio import features, warp

from emdex.errors import InvalidRequest
from emdex.images.file import open_picture
from emdex.images.geojson import box_geometry, feature_collection, mask_geometry
from emdex.images.georeference import mask_tiff
from emdex.images.picture import Reading
from tests.images.saving import GREY, geotiff

BOX = (20, 30, 64, 40)
SCENES = {
    "utm": {},
    "degrees": {"crs": "EPSG:4326", "transform": (1e-4, 0, 10, 0, -1e-4, 60)},
    "turned": {"transform": (3, 4, 400_000, 4, -3, 5_000_000)},
    "points": {"tags": {"AREA_OR_POINT": "Point"}},
    "its own projection": {"crs": "+proj=laea +lat_0=52 +lon_0=10 +ellps=GRS80"},
}


@pytest.fixture(params=SCENES)
def scene(request):
    data = geotiff(GREY, **SCENES[request.param])
    with rasterio.MemoryFile(data) as memory, memory.open() as file:
        return open_picture(data, Reading()).pages[0].georeference, file.crs, file.transform


def test_a_box_has_its_longitude_and_latitude(scene):
    georeference, crs, transform = scene
    corners = [transform @ corner for corner in [(20, 30), (84, 30), (84, 70), (20, 70)]]
    expected = np.transpose(warp.transform(crs, "EPSG:4326", *np.transpose(corners)))
    (ring,) = box_geometry(BOX, georeference)["coordinates"]
    assert ring[0] == ring[-1]
    assert np.array(sorted(ring[:-1])) == pytest.approx(
        np.array(sorted(expected.tolist())), abs=1e-8
    )
    x, y = (ring - np.mean(ring, axis=0)).T
    assert x[:-1] @ y[1:] > x[1:] @ y[:-1]  # anticlockwise


def test_a_mask_keeps_its_georeferencing(scene):
    georeference, crs, transform = scene
    mask = np.random.default_rng(0).random((10, 32), np.float32)
    with rasterio.MemoryFile(mask_tiff(mask, BOX, georeference)) as memory, memory.open() as file:
        assert file.crs == crs
        assert file.transform.almost_equals(transform @ rasterio.Affine(2, 0, 20, 0, 4, 30), 1e-9)
        assert np.array_equal(file.read(1), mask)
    on_the_map = warp.transform_geom("EPSG:4326", crs, mask_geometry(mask > 0, BOX, georeference))
    rows, columns = np.nonzero(features.rasterize([on_the_map], GREY.shape, transform=transform))
    assert (columns.min(), rows.min(), len(rows)) == (20, 30, 64 * 40)


@settings(max_examples=30)
@given(seed=st.integers(0, 2**32), shape=st.tuples(st.integers(1, 20), st.integers(1, 20)))
def test_an_outline_holds_the_pixels_of_its_mask(seed, shape):
    mask = np.random.default_rng(seed).random(shape) < 0.7
    geometry = mask_geometry(mask, (5, 7, 3 * shape[1], 2 * shape[0]))
    (feature,) = json.loads(json.dumps(feature_collection([(geometry, {"key": "a"})])))["features"]
    assert feature["properties"] == {"key": "a", "objectType": "annotation"}
    assert bool(geometry["coordinates"]) == mask.any()
    if mask.any():
        grid = rasterio.Affine(3, 0, 5, 0, 2, 7)
        assert np.array_equal(
            features.rasterize([feature["geometry"]], shape, transform=grid), mask
        )


def test_what_is_lacking_is_named(monkeypatch):
    local, placed = (
        open_picture(geotiff(GREY, crs), Reading()).pages[0].georeference
        for crs in (None, "EPSG:32618")
    )
    with pytest.raises(InvalidRequest, match="no coordinate system"):
        box_geometry(BOX, local)
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(InvalidRequest, match=r"emdex\[geo\]"):
        box_geometry(BOX, placed)
