"""Which values of a deep picture are black and white.

Files rarely say how much of their 16 bits a sensor fills. The choice is among a few fixed ranges,
not a stretch, so that pictures from one sensor stay comparable and stray pixels change nothing.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[Any]  # h x w x channels, of any type
Range = tuple[float, float]

_SAMPLED_PIXELS = 1 << 16
_STRIP_ROWS = 96
_OVERSHOOT = 1.25  # filters push floats a little past white
_OUTLIERS = 1000  # one pixel in this many, at either end, may be hot or dead
_NARROW = 1 / 16  # values within this share of their range would lose their texture

# How 8-bit pictures get widened: scaled to the new maximum, or shifted. Coarsest steps first.
_WIDENED_WHITES = (
    2**32 - 1,
    2**31 - 1,
    65535,
    65280,
    32767,
    16383,
    16320,
    4095,
    4080,
    1023,
    1020,
    255,
)


def value_range(samples: Samples, shown: NDArray[np.bool_] | None, white: int | None) -> Range:
    """`white` is the greatest possible value, where the file states a sensor's."""
    values = np.unique(np.append(_usual_values(samples, shown), _brightest_patch(samples, shown)))
    if len(values) == 0:
        return 0, 1
    if (widened := _widened_range(values, samples.dtype, white)) is not None:
        return widened
    low, high = float(values[0]), float(values[-1])
    if low >= -0.25 * high:  # a little below zero is the noise of a subtracted background
        full = white or _standard_white(values, samples)
        flat = high - low < 32 if _whole(values) else high == low
        if full and (high - low >= _NARROW * full or flat):
            return 0, full
    return _snapped(low, high)


def common_range(ranges: Iterable[Range | None]) -> Range | None:
    """One range for pictures that have these of their own; None if none is deep."""
    deep = [ends for ends in ranges if ends]
    return (min(low for low, _ in deep), max(high for _, high in deep)) if deep else None


def _usual_values(samples: Samples, shown: NDArray[np.bool_] | None) -> NDArray[np.float64]:
    """The values of an even spread of pixels, without the outliers."""
    height, width, channels = samples.shape
    count = height * width if shown is None else int(np.count_nonzero(shown))
    step = math.isqrt(count // _SAMPLED_PIXELS) | 1  # odd, so as not to lock onto a sensor's grid
    pixels = samples[::step, ::step]
    if shown is not None:
        pixels = pixels[shown[::step, ::step]]
    measured = _measured(pixels)
    if pixels.dtype.kind != "f" and np.count_nonzero(measured) < 0.9 * pixels.size:
        measured[...] = True  # too much white for a label: this is paper, or sky
    values = np.sort(pixels[measured]).astype(np.float64)
    if len(values) < 16 * channels:
        return values
    outliers = max(channels, len(values) // _OUTLIERS)
    return values[outliers:-outliers]


def _brightest_patch(samples: Samples, shown: NDArray[np.bool_] | None) -> list[float]:
    """The greatest value that fills a 3 x 3 block: sparse beads do, hot pixels and lines do not."""
    height, width = (side - side % 3 for side in samples.shape[:2])
    tops = []
    for top in range(0, height, _STRIP_ROWS):
        rows = np.s_[top : min(top + _STRIP_ROWS, height), :width]
        least = _block_minima(samples[rows])
        valid = _measured(least)
        if shown is not None:
            valid &= _block_minima(shown[rows])[..., None]
        if valid.any():
            tops.append(float(least[valid].max()))
    return sorted(tops)[-1:]


def _block_minima(strip: Samples) -> Samples:
    rows = np.minimum(np.minimum(strip[::3], strip[1::3]), strip[2::3]).swapaxes(0, 1).copy()
    least: Samples = np.minimum(np.minimum(rows[::3], rows[1::3]), rows[2::3])
    return least


def _measured(values: Samples) -> NDArray[np.bool_]:
    """False at the type's own maximum, which is how scale bars and labels are burnt in."""
    if values.dtype.kind == "f":
        return np.asarray(np.isfinite(values))
    return values < np.iinfo(values.dtype).max


def _widened_range(values: Samples, dtype: np.dtype[Any], white: int | None) -> Range | None:
    """The range under which every value falls on one of 256 levels, as in a widened picture.

    This is what tells a dark 16-bit copy from a bright 12-bit exposure.
    """
    top = values[-1]
    if dtype.kind == "f" and top <= 1:
        if 0 < np.abs(values).max() < 0.5 / 255:
            return None  # tiny units, not level zero
        return next((r for r in [(0, 1), (-1, 1)] if _on_levels(values, r, 1e-3 / 255)), None)
    if not _whole(values):
        return None
    if white:
        return (0, white) if _on_levels(values, (0, white), 0.999) else None
    if values[0] >= 0 and top <= 255 and (dtype.itemsize != 2 or len(values) < 8):
        return 0, 255 if top > 1 else 1
    ranges: list[Range] = [(0, full) for full in _WIDENED_WHITES]
    if dtype.kind == "i":
        signed = [(np.iinfo(dtype).min, np.iinfo(dtype).max), (-32768, 32767), (-32768, 32512)]
        ranges = [*signed] if values[0] < 0 else [signed[0], *ranges]
    return next((r for r in ranges if _on_levels(values, r, 0.999)), None)


def _on_levels(values: Samples, ends: Range, tolerance: float) -> bool:
    step = (ends[1] - ends[0]) / 255
    levels = np.rint((values - ends[0]) / step).clip(0, 255)
    return bool(np.abs(levels * step + ends[0] - values).max() <= tolerance)


def _standard_white(values: Samples, samples: Samples) -> float | None:
    high, kind = values[-1], samples.dtype.kind
    if kind == "f" and high <= _OVERSHOOT:
        return 1
    if not _whole(values):
        high /= _OVERSHOOT
    elif kind == "u" and 4095 < high < 65536 and not (values % 4).any():
        return 65535  # a sensor that keeps its bits at the top
    whites = [255, 1023, 4095, 65535]
    if samples.shape[2] == 1:
        whites.append(16383)  # in colour, such values are far more often a dark 16-bit scan
    if kind == "i" and samples.itemsize == 2:
        whites.append(32767)
    return min((white for white in whites if high <= white), default=None)


def _snapped(low: float, high: float) -> Range:
    """Widened to round numbers, so that one pixel more or less gives the same ends."""
    step = 2.0 ** (math.frexp(high - low)[1] - 4)
    return math.floor(low / step) * step, (math.floor(high / step) + 1) * step


def _whole(values: Samples) -> bool:
    return bool((values == np.rint(values)).all())
