"""Regions by a small convolutional network, beside the scene by DINOv2.

The patterns are fitted to stay put when a material is photographed at another angle, distance or
light, so one version of a query is enough for all but a large change of size.
"""

from collections.abc import Sequence

import numpy as np

from emdex.emd.signature import Floats, Mask, Signature
from emdex.features.colour import as_rgb
from emdex.images.picture import Picture
from emdex.methods.base import shown
from emdex.methods.clustered import FeatureMap
from emdex.methods.learned import networks, scene
from emdex.methods.learned.base import RegionsAndScene
from emdex.methods.learned.weights import CELL, CONVNEXT, DINOV2

FILE = "version2.npz"
PATTERN, COLOUR, PIECES = 58, 5, 6

_SCENE_LENGTH = 0.6  # the Euclidean length of a piece, on average
_ANY_CAMERA = (0.0, 0.7, 0.7, 1.0, 1.0)
_ZOOMS = (1 / 2, 1 / 4, 1 / 8, 2)
_FEWEST_CELLS, _MOST_CELLS = 4, 1536  # of a region that is worth resizing
_HANDICAP = 0.1  # in units of D


class Learned(RegionsAndScene):
    version = 2
    recipe = {
        "model": DINOV2.name,
        "revision": DINOV2.revision,
        "backbone": f"{CONVNEXT.name}@{CONVNEXT.revision}",
        "fitted": FILE,
    }
    dimensions = PATTERN + 1 + COLOUR
    mark = PATTERN
    length = 2.5
    grid = 1 / 512
    most_clusters = 16
    split_gain = 0.02

    def __init__(
        self,
        model: str = DINOV2.name,
        revision: str = DINOV2.revision,
        backbone: str = str(recipe["backbone"]),
        fitted: str = FILE,
    ) -> None:
        self._require(model=model, revision=revision, backbone=backbone, fitted=fitted)

    def load(self) -> None:
        networks.dinov2()
        networks.convnext()
        networks.head(FILE)

    def feature_map(self, picture: Picture) -> FeatureMap:
        return _cells(picture, picture.opaque)

    def regions_and_scene(self, picture: Picture, mask: Mask | None) -> tuple[Signature, Floats]:
        pixels = as_rgb(picture.pixels)
        if picture.opaque is not None:
            plain = pixels[picture.opaque].mean(axis=0).astype(np.uint8)
            pixels = np.where(picture.opaque[..., None], pixels, plain)
        gist = scene.gist(pixels[scene.surroundings(mask)])
        # Unlike a matrix product, einsum never uses threads.
        vector = np.einsum("i,ij->j", gist, networks.fitted(FILE)["scene"]).astype(float)
        vector *= _SCENE_LENGTH * np.sqrt(PIECES / np.square(vector).sum())
        return self.summarise(_cells(picture, mask), picture, mask), vector.reshape(PIECES, -1)

    def emphasis(self, colour: float = 1.0, any_camera: bool = False) -> Floats:
        weights = np.ones(self.dimensions)
        weights[-COLOUR:] = np.multiply(colour, _ANY_CAMERA if any_camera else 1)
        return weights

    def versions(
        self, picture: Picture, region: Mask | None, *, any_rotation: bool, any_scale: bool
    ) -> tuple[Signature, ...]:
        mask = shown(picture, region)
        regions, pieces = self.regions_and_scene(picture, mask)
        sizes = [regions]
        if mask is not None:
            window = scene.surroundings(mask)
            picture, mask = picture.cropped(window), mask[window]
        area = np.prod(picture.pixels.shape[:2]) if mask is None else np.count_nonzero(mask)
        for zoom in _ZOOMS if any_scale else ():
            if _FEWEST_CELLS <= area * (zoom / CELL) ** 2 <= _MOST_CELLS:
                sizes.append(self.summarise(_cells(picture, mask, zoom), picture, mask))
        return tuple(self.signature(size, pieces) for size in sizes)

    def handicaps(self, versions: Sequence[Signature], gains: Floats) -> tuple[float, ...]:
        """The best of several sizes would be nearer to everything."""
        return (0.0, *[_HANDICAP] * (len(versions) - 1))


def _cells(picture: Picture, mask: Mask | None, zoom: float = 1) -> FeatureMap:
    from emdex.methods.learned.cells import feature_map

    return feature_map(picture, FILE, mask, zoom)
