"""The working size: what a picture is refused for, what it shrinks to, and how."""

from PIL import Image

from emdex.errors import BadImage
from emdex.images.limits import MAX_DECODED_BYTES, MAX_PIXELS, MAX_SIDE, MAX_WORKING_PIXELS
from emdex.images.picture import Reading

Size = tuple[int, int]  # width and height

# Averaging blocks is quick but aliases, so it leaves at least this factor to a proper filter.
_FILTER_MARGIN = 1.25


def admit(size: Size, reading: Reading, pixel_bytes: int = 4, limit: int = MAX_PIXELS) -> None:
    """Raise BadImage if a picture with this header is past a limit."""
    width, height = size
    name = f"the {width} x {height} picture"
    if min(size) < 1:
        raise BadImage(f"{name} has no pixels")
    if width * height > limit:
        raise BadImage(f"{name} is past the limit of {limit // 10**6} megapixels")
    if max(size) > MAX_SIDE:
        raise BadImage(f"{name} is past the limit of {MAX_SIDE:,} pixels a side")
    if width * height * pixel_bytes > MAX_DECODED_BYTES:
        raise BadImage(f"{name} is past the limit of {MAX_DECODED_BYTES:,} bytes once decoded")
    width, height = working_size(size, reading)
    if width * height > MAX_WORKING_PIXELS:
        raise BadImage(
            f"{name} would be described at {width} x {height}, past the limit of "
            f"{MAX_WORKING_PIXELS // 10**6} megapixels; give the collection a greater reduction"
        )


def shrink_factor(size: Size, reading: Reading) -> float:
    return max(1.0, reading.reduction or max(size) / reading.longest_side)


def working_size(size: Size, reading: Reading) -> Size:
    factor = shrink_factor(size, reading)
    return max(1, round(size[0] / factor)), max(1, round(size[1] / factor))


def block_side(size: Size, reading: Reading) -> int:
    """The side of the blocks that are averaged before filtering.

    A power of two, which a JPEG decoder does for free: the formats then agree.
    """
    return 1 << max(0, int(shrink_factor(size, reading) / _FILTER_MARGIN).bit_length() - 1)


def shrink(
    image: Image.Image, size: Size, reading: Reading, shrunk: int, exact: bool = False
) -> Image.Image:
    """To the working size, from an original of `size` that its decoder has `shrunk` already.

    `exact` filters one band in floats, which keeps the overshoot that 8 bits would cut off.
    """
    block = block_side(size, reading)
    if block > shrunk:
        image = Image.Image.reduce(image, block // shrunk)  # JPEG 2000 files shadow the method
    if exact:
        image = image.convert("F")
    target = working_size(size, reading)
    if block == 1 and image.size == target:
        return image
    return image.resize(target, Image.Resampling.BICUBIC, (0, 0, size[0] / block, size[1] / block))
