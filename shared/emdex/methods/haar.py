"""Trimukhe's texture descriptor: increments of the F-norm of the Haar transform."""

import numpy as np
from PIL import Image

from emdex.emd.signature import Floats, Mask, Signature, rounded
from emdex.features.colour import as_rgb
from emdex.images.picture import Picture
from emdex.methods.base import VectorMethod, shown

SIDE = 64
LEVELS = 3


def haar_transform(planes: Floats, levels: int) -> Floats:
    """The orthonormal pyramid over the last two axes, with the approximation at the top left."""
    if not levels:
        return planes
    a, b, c, d = (planes[..., y::2, x::2] / 2 for y in (0, 1) for x in (0, 1))
    approximation = haar_transform(a + b + c + d, levels - 1)
    return np.block([[approximation, a - b + c - d], [a + b - c - d, a - b - c + d]])


def norm_increments(matrices: Floats) -> Floats:
    """|A_i| - |A_(i-1)|, where A_i is the top left i x i of a matrix and |.| is the F-norm."""
    corners = (matrices**2).cumsum(axis=-1).cumsum(axis=-2)
    norms: Floats = np.sqrt(corners.diagonal(axis1=-2, axis2=-1))
    return np.diff(norms, prepend=0.0)


class Haar(VectorMethod):
    name = "haar"
    version = 1
    dimensions = 3 * SIDE
    grid = None
    metric = "canberra"
    spread = 88.0

    def describe(self, picture: Picture, region: Mask | None = None) -> Signature:
        pixels, mask = as_rgb(picture.pixels), shown(picture, region)
        if mask is not None:
            # The transform needs a rectangle: the mean colour stands in for what is left out.
            mean = np.rint(pixels[mask].mean(axis=0)).astype(np.uint8)
            rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
            pixels = np.where(mask[..., None], pixels, mean)
            pixels = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        square = Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BOX)
        planes = np.asarray(square.convert("YCbCr"), np.float64).transpose(2, 0, 1)
        vector = norm_increments(haar_transform(planes, LEVELS))
        return rounded(vector.reshape(1, -1), np.ones(1), self.grid)
