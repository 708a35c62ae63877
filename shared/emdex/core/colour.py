"""Colour spaces, from sRGB bytes. A grey picture gives exactly what its RGB twin gives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Linear sRGB to XYZ under D65, each row divided by the white point.
_XYZ = np.array(
    [[0.43395, 0.37622, 0.18983], [0.21267, 0.71516, 0.07217], [0.01776, 0.10948, 0.87276]],
    np.float32,
)


def as_rgb(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return pixels if pixels.ndim == 3 else np.repeat(pixels[..., None], 3, axis=2)


def lab(rgb: NDArray[Any]) -> NDArray[np.float32]:
    """CIE L*a*b* of sRGB values in 0..255, which lie along the last axis."""
    coded = rgb.astype(np.float32) / 255
    linear = np.where(coded > 0.04045, ((coded + 0.055) / 1.055) ** 2.4, coded / 12.92)
    xyz = np.stack([sum(linear[..., c] * row[c] for c in range(3)) for row in _XYZ])
    x, y, z = np.where(xyz > 216 / 24389, np.cbrt(xyz), xyz * (841 / 108) + 4 / 29)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)
