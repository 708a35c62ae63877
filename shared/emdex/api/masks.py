"""A material's mask as an array, and as the files that other tools open."""

import io
import os

import numpy as np
from PIL import Image

from emdex import operations as op
from emdex.api.panels import View
from emdex.api.protocols import CollectionLike
from emdex.display.overlay import outlined
from emdex.display.sheet import save_picture
from emdex.emd.signature import Singles
from emdex.errors import InvalidRequest
from emdex.paths import expanded
from emdex.schema.materials import MaskReply

_FORMATS = {".png": "png", ".tif": "tiff", ".tiff": "tiff", ".geojson": "geojson"}
_OVERLAY_SIDE = 2048


def mask_array(reply: MaskReply) -> Singles:
    return np.asarray(Image.open(io.BytesIO(reply.png)), np.float32) / np.float32(255)


def file_format(path: str | os.PathLike[str]) -> str:
    if (suffix := expanded(path).suffix.lower()) not in _FORMATS:
        raise InvalidRequest(f"the name of a mask ends in one of {', '.join(_FORMATS)}")
    return _FORMATS[suffix]


def save_overlay(
    collection: CollectionLike, view: View, reply: MaskReply, path: str | os.PathLike[str]
) -> None:
    key, page, box = view
    small = collection._call(op.THUMBNAIL, key=key, page=page, box=box, side=_OVERLAY_SIDE)
    picture = Image.open(io.BytesIO(small.content)).convert("RGB")
    save_picture(outlined(picture, mask_array(reply)), path)
