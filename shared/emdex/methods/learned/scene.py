"""What a picture shows as a whole, by DINOv2's last layer."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from emdex.emd.signature import Mask, Singles
from emdex.images.picture import Crop
from emdex.methods.learned.networks import dinov2
from emdex.methods.learned.weights import PATCH

FEWEST, MOST = 81, 256  # patches in a pass
_MARGIN = 0.75  # of a region's size: a coat says little without the animal that wears it


def gist(pixels: NDArray[np.generic]) -> Singles:
    """One vector for a picture of any size, grey or in colour."""
    area = math.prod(pixels.shape[:2])
    zoom = PATCH * math.sqrt(min(max(area / PATCH**2, FEWEST), MOST) / area)
    rows, columns = (min(side, MOST) for side in grid(pixels, PATCH / zoom))
    return joined(dinov2().last(dinov2().middle(resized(pixels, rows * PATCH, columns * PATCH))))


def joined(last: Singles) -> Singles:
    """The class token joined with the mean of the others, which alone do nearly as well."""
    mean = last[1:].mean(axis=0)
    return np.asarray(last[0] + 0.7 * mean / np.sqrt(np.square(mean).sum()))


def surroundings(mask: Mask | None) -> Crop:
    """The window that is the scene of a region."""
    if mask is None:
        return np.s_[:, :]
    spans = [np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0)]
    reach = int(_MARGIN * math.sqrt(np.count_nonzero(mask)))
    rows, columns = (slice(max(span[0] - reach, 0), span[-1] + 1 + reach) for span in spans)
    return rows, columns


def grid(pixels: NDArray[np.generic], side: float) -> tuple[int, int]:
    """The rows and columns of the cells, of about that side, that fill a picture."""
    rows, columns = (max(round(extent / side), 1) for extent in pixels.shape[:2])
    return rows, columns


def resized(pixels: NDArray[np.generic], height: int, width: int) -> NDArray[np.generic]:
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))
