"""The tiles of a query, of its hits and of an explanation."""

from __future__ import annotations

import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from emdex import operations as op
from emdex.display.overlay import boxed, lit
from emdex.display.tile import Tile
from emdex.errors import EmdexError, Unavailable
from emdex.images.decoding import decode
from emdex.images.picture import Reading

if TYPE_CHECKING:
    from emdex.api.collection import Collection
    from emdex.api.part import Part
    from emdex.api.results import Explanation, Hits

_AT_ONCE = 4


def _opened(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content)).convert("RGB")


def _stored(collection: Collection, keys: Sequence[str], side: int) -> list[Image.Image | None]:
    """None for a picture that has gone. A server that is down is not waited for key by key."""
    outages: list[Unavailable] = []

    def fetch(key: str) -> Image.Image | None:
        try:
            return None if outages else _opened(collection.thumbnail(key, side))
        except Unavailable as outage:
            outages.append(outage)
        except EmdexError:
            pass
        return None

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(fetch, keys))


def part_tile(collection: Collection, part: Part, number: int, side: int) -> Tile:
    data = part.data()
    name = data.key or (Path(part.image).name if isinstance(part.image, str | Path) else "")
    notes = (f"{data.fraction * 100:g}% of this" if data.fraction else "like this",)
    title = f"Query  {name}"
    try:
        if data.key:
            small = collection._call(op.THUMBNAIL, key=data.key, side=side)
        else:
            small = collection._call(op.PREVIEW, image=data.image, side=side)
    except EmdexError:  # a bare signature, or a stored picture that has gone
        return Tile(None, title, notes)
    picture = _opened(small.content)
    if data.box:
        picture = boxed(picture, data.box, picture.width / small.width, number)
    if data.mask:
        mask = np.atleast_3d(decode(data.mask, Reading(side)).pixels).any(axis=2)
        picture = lit(picture, np.where(mask, 1.0, 0.0), number)
    return Tile(picture, title, notes)


def hit_tiles(hits: Hits, side: int) -> list[Tile]:
    pictures = _stored(hits.collection, [hit.key for hit in hits], side)
    tiles = []
    for hit, picture in zip(hits, pictures, strict=True):
        shares = " + ".join(f"{share:.0%}" for share in hit.coverage or ())
        score = f"distance {hit.distance:.3f}" + (f", covers {shares}" if shares else "")
        fields = ", ".join(f"{field}: {value}" for field, value in hit.metadata.items())
        tiles.append(
            Tile(picture, hit.key, (score, *wrap(fields, 38, max_lines=3, placeholder=" …")))
        )
    return tiles


def explanation_tiles(explanation: Explanation, side: int) -> list[Tile]:
    """The picture, and then the picture lit for each part."""
    (picture,) = _stored(explanation.collection, [explanation.key], side)
    height, width = explanation.maps[0].shape
    ground = picture or Image.new("RGB", (width, height), "silver")
    names = [f"part {n + 1}" for n in range(len(explanation.maps))]
    return [Tile(picture, explanation.key)] + [
        Tile(lit(ground, heat, n), f"Where {names[n] if names[1:] else 'the query'} matched")
        for n, heat in enumerate(explanation.maps)
    ]
