"""Captioned pictures as a contact sheet, or as HTML that needs no server, script or style sheet."""

import base64
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from importlib.metadata import distribution

from PIL import Image, ImageDraw, ImageFont, ImageOps

from emdex.errors import InvalidRequest
from emdex.paths import expanded


@dataclass(frozen=True)
class Panel:
    picture: Image.Image | None  # None if it could not be read
    title: str
    notes: tuple[str, ...] = ()


FORMATS = (".png", ".jpg", ".jpeg", ".webp", ".pdf", ".tif", ".tiff")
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


def contact_sheet(panels: Sequence[Panel], heading: str, side: int, columns: int) -> Image.Image:
    """Rows of tiles `side` pixels wide, each row as high as its highest picture."""
    font = ImageFont.truetype(str(distribution("matplotlib").locate_file(_FONT)), _FONT_SIZE)
    blank = Image.new("RGB", (side, side // 2), _BLANK)
    ImageDraw.Draw(blank).text((side / 2, side / 4), "no picture", _FAINT, font, "mm")
    pictures = [ImageOps.contain(panel.picture or blank, (side, side)) for panel in panels]
    starts = range(0, len(panels), columns)
    heights = [max(picture.height for picture in pictures[at : at + columns]) for at in starts]
    caption = _LINE * (1 + max((len(panel.notes) for panel in panels), default=0)) + _GAP

    width = _GAP + (side + _GAP) * max(1, min(columns, len(panels)))
    top = 2 * _GAP + _LINE
    sheet = Image.new("RGB", (width, top + sum(heights) + caption * len(heights)), "white")
    draw = ImageDraw.Draw(sheet)
    draw.text((_GAP, _GAP), _fitted(heading, font, width - 2 * _GAP), _INK, font)
    for start, height in zip(starts, heights, strict=True):
        for column, panel in enumerate(panels[start : start + columns]):
            left, picture = _GAP + column * (side + _GAP), pictures[start + column]
            sheet.paste(picture, (left, top + height - picture.height))
            for line, text in enumerate((panel.title, *panel.notes)):
                place = (left, top + height + 5 + line * _LINE)
                draw.text(place, _fitted(text, font, side), _FAINT if line else _INK, font)
        top += height + caption
    return sheet


def save_picture(picture: Image.Image, path: str | os.PathLike[str]) -> None:
    target = expanded(path)
    if target.suffix.lower() not in FORMATS:
        raise InvalidRequest(f"the name of a picture to save ends in one of {', '.join(FORMATS)}")
    try:
        if target.suffix.lower().startswith(".tif"):
            picture.save(target, compression="tiff_adobe_deflate")
        else:
            picture.save(target, quality=90, compress_level=2)
    except OSError as error:
        raise InvalidRequest(f"cannot write {path}: {error.strerror or error}") from None


def _figure(panel: Panel, side: int) -> str:
    picture = '<div style="padding:2em 0;text-align:center;background:#8882">no picture</div>'
    if panel.picture:
        encoded = io.BytesIO()
        panel.picture.save(encoded, "JPEG", quality=80)
        address = f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
        picture = f'<img src="{address}" alt="{escape(panel.title)}" style="max-width:100%">'
    notes = "".join(f'<div style="opacity:.7">{escape(note)}</div>' for note in panel.notes)
    return (
        f'<figure style="margin:0;width:{side}px;font-size:12px;overflow-wrap:anywhere">'
        f"{picture}<figcaption>{escape(panel.title)}{notes}</figcaption></figure>"
    )


def gallery(panels: Sequence[Panel], heading: str, side: int) -> str:
    figures = "".join(_figure(panel, side) for panel in panels)
    # The classes keep Jupyter from reading dollar signs in keys and metadata as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(heading)}</p>'
        f'<div style="display:flex;flex-wrap:wrap;gap:12px">{figures}</div></div>'
    )
