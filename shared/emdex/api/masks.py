"""A material's mask as an array, and as the files that other tools open."""

import io
import os

import numpy as np
from PIL import Image

from emdex import operations as op
from emdex.api.protocols import CollectionLike
from emdex.display.overlay import outlined
from emdex.display.sheet import save_picture
from emdex.emd.signature import Singles
from emdex.errors import InvalidRequest
from emdex.images.limits import MAX_PIXELS
from emdex.paths import expanded
from emdex.schema.materials import MaskReply

_LOSSLESS = (".png", ".tif", ".tiff")
_OVERLAY_SIDE = 2048


def mask_array(reply: MaskReply) -> Singles:
    return np.asarray(Image.open(io.BytesIO(reply.png)), np.float32) / np.float32(255)


def save_mask(reply: MaskReply, path: str | os.PathLike[str], soft: bool) -> None:
    """At the size of the original, so that it lies on that in any viewer."""
    if expanded(path).suffix.lower() not in _LOSSLESS:
        raise InvalidRequest(f"the name of a mask ends in one of {', '.join(_LOSSLESS)}")
    mask: Image.Image = Image.open(io.BytesIO(reply.png))
    width, height = (max(round(side), 1) for side in reply.box[2:])
    if width * height <= MAX_PIXELS:
        mask = mask.resize((width, height), Image.Resampling.BILINEAR)
    save_picture(mask if soft else mask.point(lambda level: 255 * (level > 127)), path)


def save_overlay(
    collection: CollectionLike, key: str, reply: MaskReply, path: str | os.PathLike[str]
) -> None:
    small = collection._call(op.THUMBNAIL, key=key, side=_OVERLAY_SIDE)
    picture = Image.open(io.BytesIO(small.content)).convert("RGB")
    x, y, width, height = (value * picture.width / small.width for value in reply.box)
    picture = picture.crop((round(x), round(y), round(x + width), round(y + height)))
    save_picture(outlined(picture, mask_array(reply)), path)
