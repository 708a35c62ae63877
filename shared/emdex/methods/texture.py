"""The default method: Gabor energy, local relief and colour in one vector."""

from collections.abc import Sequence

import numpy as np

from emdex.core.signature import Floats, Signature
from emdex.images.picture import Picture
from emdex.methods.clustered import ClusteredMethod, Field

# Each feature's weight in the stored vector, and its emphasis under `any_camera`. Pairs that
# end in x and y turn with the picture.
_PATTERN = {
    "direction 0 x": (4.2, 1.0),
    "direction 0 y": (2.5, 1.0),
    "direction 1 x": (3.1, 1.0),
    "direction 1 y": (1.8, 1.0),
    "direction 2 x": (3.6, 1.0),
    "direction 2 y": (2.2, 1.0),
    "grid 0 x": (7.5, 1.0),
    "grid 0 y": (4.5, 1.0),
    "grid 2 x": (4.1, 1.0),
    "grid 2 y": (2.5, 1.0),
    "alignment 0": (5.9, 1.0),
    "alignment 1": (8.9, 1.0),
    "crossing 1": (8.8, 1.0),
    "streaks 0": (29.0, 1.0),
    "streaks 1": (38.0, 1.0),
    "streaks 2": (9.7, 1.0),
    "tilt 0": (11.0, 1.0),
    "tilt 1": (8.4, 1.0),
    "tilt 2": (4.8, 1.0),
    "bend 1": (5.7, 1.0),
    "bend 2": (4.5, 1.0),
    "extremity": (19.0, 1.0),
    "roundness": (19.0, 1.0),
    "sparseness 0": (16.0, 1.0),
    "sparseness 1": (22.0, 1.0),
    "polarity 0": (9.2, 1.0),
    "polarity 1": (5.4, 1.0),
    "polarity 2": (4.0, 1.0),
    "spots 0": (96.0, 1.0),
    "spots 1": (58.0, 1.0),
    "skew": (7.9, 1.0),
    "contrast 0": (1.0, 1.0),
    "contrast 1": (7.8, 1.0),
    "deviation": (0.075, 1.0),
}
_COLOUR = {
    "lightness": (0.03, 1.0),
    "shadows": (0.062, 1.0),
    "a": (0.97, 1.0),
    "b": (0.97, 1.0),
    "motley": (24.0, 1.0),
    "motley hue": (3.8, 1.0),
}
_FEATURES = _PATTERN | _COLOUR
_WEIGHTS, _ANY_CAMERA = np.array(list(_FEATURES.values()), float).T
_TURNS = 6


class Texture(ClusteredMethod):
    name = "texture"
    version = 1
    dimensions = len(_FEATURES)
    grid = 1 / 1024
    tolerance = 0.4
    split_gain = 2.4

    def field(self, picture: Picture) -> Field:
        from emdex.core.cells import CELL
        from emdex.methods.features import features

        found = features(picture.pixels, picture.opaque)
        planes = np.stack([found[name] * weight for name, (weight, _) in _FEATURES.items()])
        return Field(np.ascontiguousarray(planes.transpose(1, 2, 0)), (CELL, CELL))

    def scale(self, sums: Sequence[int], images: int) -> float:
        return 20.0

    def emphasis(self, colour: float = 1.0, any_camera: bool = False) -> Floats:
        weights = _ANY_CAMERA.copy() if any_camera else np.ones(self.dimensions)
        weights[len(_PATTERN) :] *= colour
        return weights

    def turned(self, signature: Signature) -> tuple[Signature, ...]:
        turns = (_turned(signature.centers, np.pi * n / _TURNS) for n in range(1, _TURNS))
        return (signature, *(self.moved(signature, centers) for centers in turns))


def _turned(centers: Floats, angle: float) -> Floats:
    """A direction repeats every half turn and a grid every quarter, so they turn 2 and 4 x."""
    turned = centers.copy()
    for x, name in enumerate(_FEATURES):
        if name.endswith(" x"):
            pair = centers[:, x] / _WEIGHTS[x] + 1j * centers[:, x + 1] / _WEIGHTS[x + 1]
            pair *= np.exp(1j * angle * (4 if name.startswith("grid") else 2))
            turned[:, x], turned[:, x + 1] = pair.real * _WEIGHTS[x], pair.imag * _WEIGHTS[x + 1]
    return turned
