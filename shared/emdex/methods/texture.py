"""The default method: Gabor energy, its local statistics and colour in one vector."""

from collections.abc import Sequence

import numpy as np

from emdex.core.signature import Floats, Signature
from emdex.images.picture import Picture
from emdex.methods.clustered import ClusteredMethod, Field


class Texture(ClusteredMethod):
    name = "texture"
    version = 1
    dimensions = 41
    grid = 1 / 512
    tolerance = 0.4
    split_gain = 1.0

    def field(self, picture: Picture) -> Field:
        from emdex.core.energy import CELL, texture_vectors

        return Field(texture_vectors(picture.pixels, picture.opaque), (CELL, CELL))

    def scale(self, sums: Sequence[int], images: int) -> float:
        return 20.0

    def emphasis(self, colour: float = 1.0, any_camera: bool = False) -> Floats:
        weights = np.ones(self.dimensions)
        weights[-3:] = colour
        if any_camera:
            weights[:6] = weights[24] = weights[-3:] = 0
        return weights

    def turned(self, signature: Signature) -> tuple[Signature, ...]:
        scales, rest = signature.centers[:, :24].reshape(-1, 4, 6), signature.centers[:, 24:]
        turns = (np.roll(scales, n, axis=2).reshape(-1, 24) for n in range(6))
        return tuple(self.moved(signature, np.hstack([turn, rest])) for turn in turns)
