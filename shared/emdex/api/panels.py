"""The captioned pictures of a query, of stored images and of an explanation."""

import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from emdex import operations as op
from emdex.api.part import Part, material_of
from emdex.api.protocols import CollectionLike
from emdex.display.overlay import boxed, lit
from emdex.display.sheet import Panel
from emdex.emd.signature import Floats
from emdex.errors import EmdexError, Unavailable
from emdex.images.file import open_picture
from emdex.images.picture import Picture, Reading
from emdex.images.polygon import polygon_region

_AT_ONCE = 4
_DETAIL = 8  # a speck of a box in a large picture is shown with this many times its side around it

View = tuple[str, int, Sequence[float] | None]  # key, page and box


def _opened(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content)).convert("RGB")


def thumbnails(
    collection: CollectionLike, views: Sequence[View], side: int
) -> list[Image.Image | None]:
    """None for a picture that has gone. A server that is down is not waited for key by key."""
    outages: list[Unavailable] = []

    def fetch(view: View) -> Image.Image | None:
        key, page, box = view
        try:
            if not outages:
                return _opened(
                    collection._call(op.THUMBNAIL, key=key, page=page, box=box, side=side).content
                )
        except Unavailable as outage:
            outages.append(outage)
        except EmdexError:
            pass
        return None

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(fetch, views))


def region_panel(
    collection: CollectionLike, part: Part, title: str, colour: int, side: int
) -> Panel:
    """The picture of a part, with its region marked, over its name and box."""
    data = part.data()
    name = data.key or (Path(part.image).name if isinstance(part.image, str | Path) else "")
    notes = (f"{name}  {','.join(f'{value:g}' for value in data.box or ())}",)
    try:
        if data.key:
            small = collection._call(op.THUMBNAIL, key=data.key, page=data.page, side=side)
        else:
            small = collection._call(op.PREVIEW, image=data.image, page=data.page, side=side)
    except EmdexError:  # a bare signature, or a stored picture that has gone
        return Panel(None, title, notes)
    picture = _opened(small.content)
    if data.box:
        (x, y, w, h), left, top, width = data.box, 0.0, 0.0, float(small.width)
        if data.key and max(small.width, small.height) > 4 * _DETAIL * max(w, h):
            width, height = (min(_DETAIL * max(w, h), n) for n in (small.width, small.height))
            left = min(max(x + (w - width) / 2, 0), small.width - width)
            top = min(max(y + (h - height) / 2, 0), small.height - height)
            view = data.key, data.page, (left, top, width, height)
            picture = thumbnails(collection, [view], side)[0] or picture
        picture = boxed(picture, (x - left, y - top, w, h), picture.width / width, colour)
    if data.mask:
        mask = np.atleast_3d(open_picture(data.mask, Reading()).read(side=side).pixels).any(axis=2)
        picture = lit(picture, np.where(mask, 1.0, 0.0), colour)
    if data.polygon:
        whole = Picture(np.asarray(picture), None, (small.width, small.height))
        picture = lit(picture, np.where(polygon_region(whole, data.polygon), 1.0, 0.0), colour)
    return Panel(picture, title, notes)


def part_panel(collection: CollectionLike, part: Part, number: int, side: int) -> Panel:
    """A material is shown by its first yes mark."""
    wanted = f"{part.fraction * 100:g}% of" if part.fraction else "like"
    material, name = part.material, "this" if part.material is None else "this material"
    if isinstance(material, str):
        name, material = material, material_of(collection._call(op.GET_MATERIAL, name=material))
    shown = material.yes[0] if material else part
    return region_panel(collection, shown, f"Query: {wanted} {name}", number, side)


def explanation_panels(
    collection: CollectionLike, view: View, maps: Sequence[Floats], side: int
) -> list[Panel]:
    """The picture, and then the picture lit for each part."""
    (picture,) = thumbnails(collection, [view], side)
    ground = picture or Image.new("RGB", maps[0].shape[::-1], "silver")
    names = [f"part {n + 1}" for n in range(len(maps))] if maps[1:] else ["the query"]
    return [Panel(picture, view[0])] + [
        Panel(lit(ground, heat, n), f"Where {names[n]} matched") for n, heat in enumerate(maps)
    ]
