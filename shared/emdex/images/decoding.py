"""Bytes to a Picture."""

import io

import numpy as np
from PIL import Image, ImageOps

from emdex.errors import BadImage
from emdex.images.formats import identify
from emdex.images.picture import Picture, Reading


def decode(data: bytes, reading: Reading = Reading()) -> Picture:  # noqa: B008
    identify(data, len(data))
    try:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
        image = image.convert("L" if image.mode == "L" else "RGB")
    except Exception as error:
        raise BadImage(f"the picture is damaged: {error}") from error
    size = image.size
    factor = max(1, reading.reduction or max(size) / reading.longest_side)
    image = image.resize((max(1, round(size[0] / factor)), max(1, round(size[1] / factor))))
    return Picture(np.asarray(image), None, size)
