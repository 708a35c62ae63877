"""Marking areas of a picture."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageDraw, ImageFilter

_COLOURS = ("#ffd23f", "#3fd9ff", "#ff6bd6", "#7dff6b")  # by part
_DIMMED = 0.3
_TINT = 0.3
_OUTLINED = 0.35  # of the greatest heat


def _colour(part: int) -> str:
    return _COLOURS[part % len(_COLOURS)]


def lit(picture: Image.Image, heat: NDArray[np.floating], part: int) -> Image.Image:
    """Dark and grey where there is no heat, itself where there is most, and outlined between."""
    levels = Image.fromarray(np.rint(heat * (255 / (heat.max() or 1))).astype(np.uint8))
    levels = levels.resize(picture.size, Image.Resampling.BILINEAR)
    levels = levels.filter(ImageFilter.GaussianBlur(max(picture.size) / 150))
    dimmed = picture.convert("L").point(lambda value: value * _DIMMED).convert("RGB")
    shown = Image.composite(picture, dimmed, levels)
    inside = levels.point(lambda value: 255 * (value > 255 * _OUTLINED))
    shown.paste(
        _colour(part), mask=ImageChops.subtract(inside.filter(ImageFilter.MaxFilter(5)), inside)
    )
    return shown


def outlined(picture: Image.Image, mask: NDArray[np.floating]) -> Image.Image:
    """Tinted where the mask is over a half, with a line along the edge of that."""
    levels = Image.fromarray(mask.astype(np.float32)).resize(
        picture.size, Image.Resampling.BILINEAR
    )
    inside = Image.fromarray(np.asarray(levels) > 0.5).convert("L")
    shown = picture.copy()
    shown.paste(_colour(0), mask=inside.point(lambda value: value * _TINT))
    shown.paste(
        _colour(0), mask=ImageChops.subtract(inside, inside.filter(ImageFilter.MinFilter(5)))
    )
    return shown


def boxed(picture: Image.Image, box: Sequence[float], scale: float, part: int) -> Image.Image:
    """`scale` takes the box's pixels to the picture's."""
    x, y, width, height = (value * scale for value in box)
    shown = picture.copy()
    draw = ImageDraw.Draw(shown)
    draw.rectangle((x - 4, y - 4, x + width + 4, y + height + 4), outline="black", width=5)
    draw.rectangle((x - 3, y - 3, x + width + 3, y + height + 3), outline=_colour(part), width=3)
    return shown
