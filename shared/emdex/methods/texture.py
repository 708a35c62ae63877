"""The default method: Gabor energy, local relief and colour in one vector."""

from collections.abc import Sequence

import numpy as np

from emdex.emd.signature import Floats, Signature
from emdex.images.picture import Picture
from emdex.methods.clustered import ClusteredMethod, FeatureMap

# Each feature's weight in the stored vector, and its emphasis under `any_camera`. Pairs that
# end in x and y turn with the picture. docs/methods.md says how the numbers were chosen.
_PATTERN = {
    "direction 0 x": (3.9, 2.5),
    "direction 0 y": (2.3, 2.5),
    "direction 1 x": (2.4, 2.5),
    "direction 1 y": (1.4, 2.5),
    "direction 2 x": (4.1, 1.5),
    "direction 2 y": (2.5, 1.5),
    "grid 0 x": (6.8, 0.5),
    "grid 0 y": (4.1, 0.5),
    "grid 2 x": (4.0, 2.4),
    "grid 2 y": (2.4, 2.4),
    "alignment 0": (7.2, 0.1),
    "alignment 1": (11.0, 0.8),
    "crossing 1": (13.0, 1.3),
    "streaks 0": (15.0, 0.0),
    "streaks 1": (40.0, 0.1),
    "streaks 2": (19.0, 2.5),
    "tilt 0": (7.1, 0.15),
    "tilt 1": (13.0, 0.25),
    "tilt 2": (4.1, 1.3),
    "bend 2": (6.5, 0.8),
    "extremity": (19.0, 1.8),
    "roundness": (15.0, 0.2),
    "sparseness 0": (22.0, 0.2),
    "sparseness 1": (19.0, 1.1),
    "sparseness 2": (21.0, 1.7),
    "polarity 0": (11.0, 1.4),
    "polarity 1": (5.1, 2.5),
    "polarity 2": (4.0, 1.1),
    "spots 0": (100.0, 0.4),
    "spots 1": (69.0, 0.7),
    "skew": (9.1, 0.0),
    "contrast 1": (10.0, 0.0),
    "contrast 2": (4.7, 2.0),
    "deviation": (0.034, 0.0),
}
_COLOUR = {
    "lightness": (0.03, 0.4),
    "shadows": (0.046, 0.9),
    "a": (0.9, 0.5),
    "b": (0.9, 0.5),
}
_COLOUR_PATTERN = {
    "motley": (22.0, 0.0),
    "motley hue": (3.2, 0.0),
}
FEATURES = _PATTERN | _COLOUR | _COLOUR_PATTERN
_WEIGHTS, _ANY_CAMERA = np.array(list(FEATURES.values()), float).T
_COLOUR_SHARE = 0.2  # however large `colour` is, its dimensions count at most 1 / this
_TURNS = 6


class Texture(ClusteredMethod):
    name = "texture"
    version = 1
    dimensions = len(FEATURES)
    grid = 1 / 256
    tolerance = 0.7
    split_gain = 2.4
    local_cell = 8

    def feature_map(self, picture: Picture) -> FeatureMap:
        from emdex.features.cells import CELL
        from emdex.features.texture import features

        found = features(picture.pixels, picture.opaque)
        planes = np.stack([found[name] * weight for name, (weight, _) in FEATURES.items()])
        return FeatureMap(np.ascontiguousarray(planes.transpose(1, 2, 0)), (CELL, CELL))

    def scale(self, sums: Sequence[int], images: int) -> float:
        return 20.0

    def emphasis(self, colour: float = 1.0, any_camera: bool = False) -> Floats:
        sizes = [len(_PATTERN), len(_COLOUR), len(_COLOUR_PATTERN)]
        # Past 1, pattern gives way as colour grows, so that distances do not all saturate.
        pattern = 1 / (1 + _COLOUR_SHARE * (max(colour, 1) * max(colour, 1) - 1))
        plain = colour if colour < 1 else (1 - pattern) / _COLOUR_SHARE + pattern
        weights = np.repeat([pattern, plain, pattern * min(colour, 1)], sizes)
        return weights * _ANY_CAMERA if any_camera else weights

    def turned(self, signature: Signature) -> tuple[Signature, ...]:
        turns = (_turned(signature.centers, np.pi * n / _TURNS) for n in range(1, _TURNS))
        return (signature, *(self.moved(signature, centers) for centers in turns))


def _turned(centers: Floats, angle: float) -> Floats:
    """A direction repeats every half turn and a grid every quarter, so they turn 2 and 4 x."""
    turned = centers.copy()
    for x, name in enumerate(FEATURES):
        if name.endswith(" x"):
            pair = centers[:, x] / _WEIGHTS[x] + 1j * centers[:, x + 1] / _WEIGHTS[x + 1]
            pair *= np.exp(1j * angle * (4 if name.startswith("grid") else 2))
            turned[:, x], turned[:, x + 1] = pair.real * _WEIGHTS[x], pair.imag * _WEIGHTS[x + 1]
    return turned
