"""Colour spaces, from sRGB."""

import numpy as np
from numpy.typing import NDArray

# Linear sRGB to XYZ under D65, each row divided by the white point.
_XYZ = ((0.43395, 0.37622, 0.18983), (0.21267, 0.71516, 0.07217), (0.01776, 0.10948, 0.87276))


def as_rgb(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return pixels if pixels.ndim == 3 else np.repeat(pixels[..., None], 3, axis=2)


def lab(rgb: NDArray[np.float32]) -> NDArray[np.float32]:
    """The planes of CIE L*a*b*, from those of red, green and blue in 0..255."""
    coded = rgb / 255
    red, green, blue = np.where(coded > 0.04045, ((coded + 0.055) / 1.055) ** 2.4, coded / 12.92)
    # Counting from green gives grey an a* and a b* of exactly zero.
    xyz = np.stack([green + r * (red - green) + b * (blue - green) for r, _, b in _XYZ])
    x, y, z = np.where(xyz > 216 / 24389, np.cbrt(xyz), xyz * (841 / 108) + 4 / 29)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])
