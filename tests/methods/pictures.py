"""Small pictures for the methods' tests, from those that ship with scikit-image."""

import numpy as np
from skimage import data

from emdex.images.picture import Picture

BRICK, GRASS, GRAVEL, COFFEE = data.brick(), data.grass(), data.gravel(), data.coffee()


def picture(pixels, opaque=None):
    pixels = np.asarray(pixels)
    return Picture(pixels, opaque, pixels.shape[1::-1])


def gap(first, second, emphasis=1.0):
    """The L1 distance between the means of two signatures."""
    return (abs(first.weights @ first.centers - second.weights @ second.centers) * emphasis).sum()
