"""One reader a format. Each checks the header against the limits before it decodes a pixel.

They call Pillow's plug-ins directly, not `Image.open`: no other format can be reached, and
Pillow's own limit of pixels stays as the host program has set it.
"""

import importlib
import logging
from contextvars import ContextVar

import numpy as np

from emdex.errors import BadImage
from emdex.images.formats import identify
from emdex.images.picture import Reading
from emdex.images.raster import Raster

# Imported on first use, as most collections need one or two.
_READERS = {
    "JPEG": ("jpeg", "read"),
    "PNG": ("png", "read"),
    "WebP": ("simple", "read_webp"),
    "TIFF": ("tiff", "read"),
    "GIF": ("simple", "read_gif"),
    "BMP": ("simple", "read_bmp"),
    "AVIF": ("heif", "read_avif"),
    "HEIC": ("heif", "read_heic"),
    "JPEG 2000": ("jpeg2000", "read"),
    "PNM": ("pnm", "read"),
}

# These log each oddity of a file to stderr. Only what our own calls cause is dropped.
_inside = ContextVar("inside", default=False)
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addFilter(lambda _: not _inside.get())


def read(data: bytes, reading: Reading) -> Raster:
    name = identify(data, len(data))
    module, function = _READERS[name]
    reader = getattr(importlib.import_module(f"{__name__}.{module}"), function)
    entered = _inside.set(True)
    try:
        with np.errstate(all="ignore"):
            raster: Raster = reader(data, reading)
    except (BadImage, MemoryError):
        raise
    except Exception as error:  # decoders raise every kind of error on damaged input
        raise BadImage(f"the {name} file is truncated or damaged{_cause(error)}") from error
    finally:
        _inside.reset(entered)
    return raster


def _cause(error: Exception) -> str:
    """A decoder's own words. Python's, from a parser that tripped, would tell a user nothing."""
    if not isinstance(error, OSError | EOFError | SyntaxError | RuntimeError):
        return ""
    words = " ".join(str(error).encode("ascii", "replace").decode().split())
    return f": {words[:200]}".rstrip(".: ")
