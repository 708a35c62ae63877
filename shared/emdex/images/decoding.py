"""The two usual uses of a file: its first page whole, and a small copy to show."""

import io

from PIL import Image

from emdex.images.file import PictureFile, open_picture
from emdex.images.picture import Box, Picture, Reading, Size

MEDIA_TYPE = "image/jpeg"

_DEFAULT = Reading()


def decode(data: bytes, reading: Reading = _DEFAULT) -> Picture:
    """The first page as upright sRGB pixels at the working size.

    Raises NotAPicture or BadImage and nothing else, whatever the bytes. Safe in threads.
    """
    return open_picture(data, reading).read()


def thumbnail(
    file: PictureFile, side: int, page: int = 0, box: Box | None = None
) -> tuple[bytes, Size]:
    """A copy at most `side` pixels long, white where empty, and the upright original's size."""
    picture = file.read(page, box, side)
    out = io.BytesIO()
    Image.fromarray(picture.pixels).save(out, "JPEG", quality=85)
    return out.getvalue(), picture.original_size
