"""The working size: what a picture is refused for, and what it shrinks to."""

import math

from emdex.errors import BadImage
from emdex.images.limits import MAX_DECODED_BYTES, MAX_PIXELS, MAX_SIDE, MAX_WORKING_PIXELS
from emdex.images.picture import Reading, Size

# Averaging blocks is quick but aliases, so it leaves at least this factor to a proper filter.
_FILTER_MARGIN = 1.25
_STRIP_SQUARES = 16  # a strip has at most the pixels of this many squares of the longest side


def admit(size: Size, pixel_bytes: int = 4, limit: int = MAX_PIXELS, side: int = MAX_SIDE) -> None:
    """Raise BadImage if a picture with this header is past a limit."""
    width, height = size
    name = f"the {width} x {height} picture"
    if min(size) < 1:
        raise BadImage(f"{name} has no pixels")
    if width * height > limit:
        raise BadImage(f"{name} is past the limit of {limit // 10**6:,} megapixels")
    if max(size) > side:
        raise BadImage(f"{name} is past the limit of {side:,} pixels a side")
    if width * height * pixel_bytes > MAX_DECODED_BYTES:
        raise BadImage(f"{name} is past the limit of {MAX_DECODED_BYTES:,} bytes once decoded")


def admit_working(size: Size, working: Size, advice: str) -> None:
    if math.prod(working) > MAX_WORKING_PIXELS:
        raise BadImage(
            f"the {size[0]} x {size[1]} picture would be described at {working[0]} x {working[1]}, "
            f"past the limit of {MAX_WORKING_PIXELS // 10**6} megapixels; {advice}"
        )


def shrink_factor(size: tuple[float, float], reading: Reading) -> float:
    """By the collection's `reduction`, or else by its `longest_side`.

    A strip is a row of pictures: from 4 : 1 on, it shrinks as a square cut from it would, so
    that such a square finds it. From 2 : 1 to there, the one rule passes into the other.
    """
    if reading.reduction:
        return max(1.0, reading.reduction)
    short, long = sorted(size)
    if long <= 2 * short or reading.first_rules:
        return max(1.0, long / reading.longest_side)
    area = min(_STRIP_SQUARES * reading.longest_side**2, 0.9 * MAX_WORKING_PIXELS)
    length = short * max(1, 4 * short / long)
    return max(1.0, length / reading.longest_side, math.sqrt(short * long / area))


def shrunk_size(size: tuple[float, float], factors: tuple[float, float]) -> Size:
    return max(1, round(size[0] / factors[0])), max(1, round(size[1] / factors[1]))


def block_side(factor: float) -> int:
    """The side of the blocks that are averaged before a filter completes a shrink by `factor`.

    A power of two, which a JPEG decoder does for free: the formats then agree.
    """
    return 1 << max(0, int(factor / _FILTER_MARGIN).bit_length() - 1)
