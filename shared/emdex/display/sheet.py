"""Contact sheets."""

import os
from collections.abc import Sequence
from importlib.metadata import distribution

from PIL import Image, ImageDraw, ImageFont, ImageOps

from emdex.display.tile import Tile
from emdex.errors import InvalidRequest
from emdex.paths import expanded

FORMATS = (".png", ".jpg", ".jpeg", ".webp", ".pdf")
_GAP, _LINE, _FONT_SIZE = 16, 20, 14
# Pillow's own font has no accents, Greek or Cyrillic.
_FONT = "matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"
_INK, _FAINT, _BLANK = "#1c1f24", "#5d6570", "#eceef1"


def _fitted(text: str, font: ImageFont.FreeTypeFont, width: int) -> str:
    """One line. It loses its middle if need be, since both ends of a key tell the most."""
    text = short = " ".join(text.split())
    keep = min(len(text), width // 3) // 2
    while font.getlength(short) > width and keep:
        short, keep = f"{text[:keep]}…{text[-keep:]}", keep - 1
    return short


def contact_sheet(tiles: Sequence[Tile], heading: str, side: int, columns: int) -> Image.Image:
    """Rows of tiles `side` pixels wide, each row as high as its highest picture."""
    font = ImageFont.truetype(str(distribution("matplotlib").locate_file(_FONT)), _FONT_SIZE)
    blank = Image.new("RGB", (side, side // 2), _BLANK)
    ImageDraw.Draw(blank).text((side / 2, side / 4), "no picture", _FAINT, font, "mm")
    pictures = [ImageOps.contain(tile.picture or blank, (side, side)) for tile in tiles]
    starts = range(0, len(tiles), columns)
    heights = [max(picture.height for picture in pictures[at : at + columns]) for at in starts]
    caption = _LINE * (1 + max((len(tile.notes) for tile in tiles), default=0)) + _GAP

    width = _GAP + (side + _GAP) * max(1, min(columns, len(tiles)))
    top = 2 * _GAP + _LINE
    sheet = Image.new("RGB", (width, top + sum(heights) + caption * len(heights)), "white")
    draw = ImageDraw.Draw(sheet)
    draw.text((_GAP, _GAP), _fitted(heading, font, width - 2 * _GAP), _INK, font)
    for start, height in zip(starts, heights, strict=True):
        for column, tile in enumerate(tiles[start : start + columns]):
            left, picture = _GAP + column * (side + _GAP), pictures[start + column]
            sheet.paste(picture, (left, top + height - picture.height))
            for line, text in enumerate((tile.title, *tile.notes)):
                place = (left, top + height + 5 + line * _LINE)
                draw.text(place, _fitted(text, font, side), _FAINT if line else _INK, font)
        top += height + caption
    return sheet


def save_picture(picture: Image.Image, path: str | os.PathLike[str]) -> None:
    target = expanded(path)
    if target.suffix.lower() not in FORMATS:
        raise InvalidRequest(f"the name of a picture to save ends in one of {', '.join(FORMATS)}")
    try:
        picture.save(target, quality=90, compress_level=2)
    except OSError as error:
        raise InvalidRequest(f"cannot write {path}: {error.strerror or error}") from None
