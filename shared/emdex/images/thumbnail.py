"""Small copies for browsers, which show what the index saw."""

import io
from dataclasses import replace

from PIL import Image

from emdex.images.decoding import decode
from emdex.images.picture import Reading

MEDIA_TYPE = "image/jpeg"


def thumbnail(data: bytes, reading: Reading, side: int) -> tuple[bytes, tuple[int, int]]:
    """A copy at most `side` pixels long, white where empty, and the upright original's size."""
    picture = decode(data, replace(reading, longest_side=side, reduction=None))
    image = Image.fromarray(picture.pixels)
    if picture.opaque is not None:
        white = Image.new(image.mode, image.size, "white")
        image = Image.composite(image, white, Image.fromarray(picture.opaque))
    out = io.BytesIO()
    image.save(out, "JPEG", quality=85)
    return out.getvalue(), picture.original_size
