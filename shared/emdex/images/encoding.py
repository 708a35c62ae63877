"""A query picture, in whatever form the caller has it, as bytes that `decode` reads."""

import io
import os
from pathlib import Path
from typing import Any


def to_bytes(image: Any) -> bytes:
    if isinstance(image, bytes):
        return image
    if isinstance(image, str | os.PathLike):
        return Path(image).read_bytes()
    from PIL import Image

    out = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(out, "TIFF")
    return out.getvalue()
