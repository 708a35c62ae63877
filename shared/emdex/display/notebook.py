"""Tiles as HTML that needs no server, script or style sheet."""

import base64
import io
from collections.abc import Sequence
from html import escape

from emdex.display.tile import Tile


def _figure(tile: Tile, side: int) -> str:
    picture = '<div style="padding:2em 0;text-align:center;background:#8882">no picture</div>'
    if tile.picture:
        encoded = io.BytesIO()
        tile.picture.save(encoded, "JPEG", quality=80)
        address = f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
        picture = f'<img src="{address}" alt="{escape(tile.title)}" style="max-width:100%">'
    notes = "".join(f'<div style="opacity:.7">{escape(note)}</div>' for note in tile.notes)
    return (
        f'<figure style="margin:0;width:{side}px;font-size:12px;overflow-wrap:anywhere">'
        f"{picture}<figcaption>{escape(tile.title)}{notes}</figcaption></figure>"
    )


def gallery(tiles: Sequence[Tile], heading: str, side: int) -> str:
    figures = "".join(_figure(tile, side) for tile in tiles)
    # The classes keep Jupyter from reading dollar signs in keys and metadata as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(heading)}</p>'
        f'<div style="display:flex;flex-wrap:wrap;gap:12px">{figures}</div></div>'
    )
