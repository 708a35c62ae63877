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
    out = io.BytesIO()
    Image.fromarray(picture.pixels).save(out, "JPEG", quality=85)
    return out.getvalue(), picture.original_size
