"""Which format a file is in, told from its first bytes. Imports no decoder."""

import re

from emdex.errors import BadImage, NotAPicture
from emdex.images.limits import MAX_BYTES

HEAD_BYTES = 512

_SIGNATURES = {
    name: re.compile(pattern, re.DOTALL)
    for name, pattern in {
        "JPEG": rb"\xff\xd8\xff",
        "PNG": rb"\x89PNG\r\n\x1a\n",
        "WebP": rb"RIFF....WEBP",
        "TIFF": rb"(II[*+]\0|MM\0[*+])(?!....CR\x02)",  # not Canon's raw, which starts alike
        "GIF": rb"GIF8[79]a",
        "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
        "AVIF": rb".{4}ftyp(.{4}){0,12}avi[fs]",
        "HEIC": rb".{4}ftyp(.{4}){0,12}(hei[cxms]|hev[cxms])",
        "JPEG 2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
        "PNM": rb"P[1-6f]\s+(#|\d+\s+[\d#])",
    }.items()
}
_PICTURE_NAME = re.compile(
    r"\.(jpe?g|jpe|jfif|mpo|a?png|webp|tiff?|gif|bmp|avifs?|hei[cf]|hif|jp[2fx]|j2[kc]|p[bgpn]m)\Z",
    re.IGNORECASE,
)


def identify(head: bytes, size: int, name: str = "") -> str:
    """The format of a file of `size` bytes that starts with `head`.

    Anything else is NotAPicture, unless its name promises a picture: that is a failure which the
    owner wants to hear of, so a plain BadImage.
    """
    for found, signature in _SIGNATURES.items():
        if signature.match(head):
            if size > MAX_BYTES:
                raise BadImage(f"the file has {size:,} bytes, past the limit of {MAX_BYTES:,}")
            return found
    error = BadImage if _PICTURE_NAME.search(name) else NotAPicture
    if size == 0:
        raise error("the file is empty")
    raise error(f"the content is not a picture in a known format ({', '.join(_SIGNATURES)})")
