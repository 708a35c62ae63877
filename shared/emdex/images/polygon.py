"""The part of a picture that lies inside a polygon."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from emdex.emd.signature import Mask
from emdex.errors import InvalidRequest
from emdex.images.picture import Picture

Ring = Sequence[tuple[float, float]]
_OVERHANG = 0.02  # of a side: an outline drawn along the edge may stray over it


def polygon_box(rings: Sequence[Ring]) -> tuple[float, float, float, float]:
    corners = np.concatenate(rings)
    (x, y), (width, height) = corners.min(axis=0).tolist(), np.ptp(corners, axis=0).tolist()
    return x, y, width, height


def polygon_region(picture: Picture, rings: Sequence[Ring]) -> Mask:
    """The pixels inside an odd number of the rings, which are in pixels of the upright original."""
    (width, height), (rows, columns) = picture.original_size, picture.pixels.shape[:2]
    x, y, w, h = polygon_box(rings)
    name = f"the polygon around {x:.10g},{y:.10g},{w:.10g},{h:.10g}"
    if max(w, h) < 1:
        raise InvalidRequest(f"{name} is under one pixel: give pixels, not degrees or shares")
    if min(x / width, y / height, 1 - (x + w) / width, 1 - (y + h) / height) < -_OVERHANG:
        raise InvalidRequest(f"{name} lies outside the {width} x {height} image")
    inside = np.zeros((rows, columns), bool)
    for ring in rings:
        corners = (np.array(ring) - picture.extent[:2]) * (columns, rows) / picture.extent[2:] - 0.5
        if corners.max(axis=0).min() < -1:  # beside the part of the original that was read
            continue
        left, top = np.clip(corners.min(axis=0), 0, (columns - 1, rows - 1)).astype(int)
        window = inside[top : int(corners[:, 1].max()) + 2, left : int(corners[:, 0].max()) + 2]
        drawn = Image.new("1", window.shape[::-1])
        ImageDraw.Draw(drawn).polygon(np.rint(corners - (left, top)).ravel().tolist(), fill=1)
        window ^= np.asarray(drawn)
    if not inside.any():
        raise InvalidRequest(f"{name} holds no pixel of the image")
    return inside
