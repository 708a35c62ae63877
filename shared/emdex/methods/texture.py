"""The default method: Gabor energy, local derivatives and colour in one vector."""

from collections.abc import Sequence

import numpy as np

from emdex.emd.signature import Floats, Mask, Signature, Singles, rounded
from emdex.images.picture import Picture
from emdex.methods.base import shown
from emdex.methods.clustered import ClusteredMethod, FeatureMap

# Each feature's weight in the stored vector; then, with that weight, its mean over photographs and
# what a blur of one pixel takes from it. Pairs that end in x and y turn with the picture.
# docs/methods.md says how the numbers were fitted.
_PATTERN = {
    "direction 0 x": (3.9, 0.0, -0.1),
    "direction 0 y": (2.3, 0.0, -0.1),
    "direction 1 x": (2.4, 0.0, 0.0),
    "direction 1 y": (1.4, 0.0, 0.0),
    "direction 2 x": (4.1, -0.2, 0.0),
    "direction 2 y": (2.5, 0.0, 0.0),
    "grid 0 x": (6.8, 0.5, 0.0),
    "grid 0 y": (4.1, 0.0, 0.0),
    "grid 2 x": (4.0, 0.4, 0.0),
    "grid 2 y": (2.4, 0.0, 0.0),
    "alignment 0": (7.2, 1.5, 0.7),
    "alignment 1": (11.0, 3.1, 0.3),
    "crossing 1": (13.0, 2.2, 0.3),
    "streaks 0": (15.0, 1.8, 0.8),
    "streaks 1": (40.0, 5.6, 0.7),
    "streaks 2": (19.0, 2.8, 0.1),
    "tilt 0": (7.1, -1.5, 3.6),
    "tilt 1": (13.0, -2.4, 4.1),
    "tilt 2": (4.1, -1.0, 0.4),
    "bend 2": (6.5, -0.2, 0.8),
    "extremity": (19.0, 4.3, 0.4),
    "roundness": (15.0, 1.5, 1.7),
    "sparseness 0": (22.0, 4.2, 0.4),
    "sparseness 1": (19.0, 3.4, 0.2),
    "sparseness 2": (21.0, 3.1, 0.1),
    "polarity 0": (11.0, 0.2, -0.2),
    "polarity 1": (5.1, 0.1, 0.0),
    "polarity 2": (4.0, 0.0, 0.0),
    "spots 0": (100.0, -0.5, 0.0),
    "spots 1": (69.0, -0.5, 0.1),
    "skew": (9.1, 0.6, -0.4),
    "contrast 1": (10.0, 26.3, 1.9),
    "contrast 2": (4.7, -8.3, 0.3),
    "deviation": (0.034, 0.9, 0.2),
}
_COLOUR = {
    "lightness": (0.03, 1.4, 0.0),
    "shadows": (0.046, 3.6, -0.6),
    "a": (0.9, 0.1, 0.0),
    "b": (0.9, 1.7, 0.0),
}
_COLOUR_PATTERN = {
    "motley": (22.0, 8.7, 0.5),
    "motley hue": (3.2, -0.2, 0.0),
}
FEATURES = _PATTERN | _COLOUR | _COLOUR_PATTERN
_, _ORDINARY, _SHARPENING = np.array(list(FEATURES.values())).T
_TURNING = np.array([name.endswith((" x", " y")) for name in FEATURES])
# Exposure, a colour cast or focus moves these most, so `any_camera` halves them.
_UNSTEADY = np.isin(
    list(FEATURES),
    ["lightness", "shadows", "deviation", "contrast 1", "skew", "motley", "tilt 0", "roundness"],
)
_COLOUR_SHARE = 0.2  # past a `colour` of 1, this share of the rise in its square outweighs pattern
# The emphasis that a large `colour` nears. A step of L* then counts as one of a* or b* does in a
# fairly strong colour. Shadows stay as they are, since they tell of the pattern too.
_MOSTLY_COLOUR = {"lightness": 25.0, "shadows": 1.0, "a": 5.0, "b": 5.0}
_VERSION_CLUSTERS = 6  # in a resized or sharpened version; more cost time, and find no more


class Texture(ClusteredMethod):
    name = "texture"
    version = 1
    dimensions = len(FEATURES)
    grid = 1 / 256
    split_gain = 2.4
    local_cell = 8
    ordinary, sharpening = _ORDINARY, _SHARPENING

    def feature_map(self, picture: Picture) -> FeatureMap:
        from emdex.features.cells import CELL
        from emdex.features.texture import features

        found = features(picture.pixels, picture.opaque)
        planes = np.stack([found[name] * weight for name, (weight, *_) in FEATURES.items()])
        return FeatureMap(np.ascontiguousarray(planes.transpose(1, 2, 0)), (CELL, CELL))

    def scale(self, sums: Sequence[int], images: int) -> float:
        return 20.0

    def emphasis(self, colour: float = 1.0, any_camera: bool = False) -> Floats:
        weights = np.where([name in _PATTERN for name in FEATURES], 1.0, min(colour, 1.0))
        if colour > 1:  # pattern gives way as colour grows, so that distances do not all saturate
            pattern = 1 / (1 + _COLOUR_SHARE * (colour * colour - 1))
            limit = np.array([_MOSTLY_COLOUR.get(name, 0.0) for name in FEATURES])
            weights = pattern + (1 - pattern) * limit
        return np.where(_UNSTEADY & any_camera, weights / 2, weights)

    def isotropic(self, emphasis: Floats) -> Floats:
        return np.where(_TURNING, 0.0, emphasis)

    def describe_resized(self, picture: Picture, region: Mask) -> Signature:
        mask = shown(picture, region)
        return self._version(*self.cells(self.feature_map(picture), picture, mask))

    def sharpened(self, signature: Signature) -> tuple[Signature, ...]:
        """A blur scales each frequency by a factor, which shifts these logarithms by a constant."""
        moved = self.moved(signature, signature.centers + _SHARPENING)
        return (self._version(moved.centers.astype("f"), moved.weights.astype("f")),)

    def _version(self, points: Singles, weights: Singles) -> Signature:
        from emdex.features.clustering import cluster

        return rounded(*cluster(points, weights, _VERSION_CLUSTERS, self.split_gain), self.grid)
