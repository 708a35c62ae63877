"""Trimukhe's colour descriptor: mean, deviation, skewness and kurtosis of each channel."""

import numpy as np
from PIL import Image

from emdex.emd.signature import Floats, Mask, Signature, rounded
from emdex.errors import InvalidRequest
from emdex.features.colour import as_rgb
from emdex.images.picture import Picture
from emdex.methods.base import Parameters, VectorMethod, shown

_SPACES = ("hsv", "rgb")
_WEIGHTS = (1.0, 2.0, 0.5, 1.0)  # of the four moments, in every channel


class Moments(VectorMethod):
    name = "moments"
    version = 1
    dimensions = 12
    grid = None
    metric = "cityblock"
    spread = 1.4

    def __init__(self, space: str = "hsv") -> None:
        if space not in _SPACES:
            raise InvalidRequest(f"moments has no space {space!r}; choose from hsv, rgb")
        self.space = space

    @property
    def parameters(self) -> Parameters:
        return {"space": self.space}

    def describe(self, picture: Picture, region: Mask | None = None) -> Signature:
        mask = shown(picture, region)
        image = Image.fromarray(as_rgb(picture.pixels)).convert(self.space.upper())
        counts = np.reshape(
            image.histogram(None if mask is None else Image.fromarray(mask)), (3, -1)
        )
        shares, levels = counts / counts.sum(axis=1, keepdims=True), np.arange(256) / 255
        mean = (shares * levels).sum(axis=1)
        second, third, fourth = ((shares * (levels - mean[:, None]) ** n).sum(1) for n in (2, 3, 4))
        # Every moment is taken to its root, so that all have the channel's unit and stay finite.
        vector = np.stack([mean, np.sqrt(second), np.cbrt(third), fourth**0.25], axis=1)
        return rounded(vector.reshape(1, -1), np.ones(1), self.grid)

    def emphasis(self, colour: float = 1.0, any_camera: bool = False) -> Floats:
        return np.tile(_WEIGHTS, 3)
