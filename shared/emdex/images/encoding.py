"""A query picture, in whatever form the caller has it, as bytes that `decode` reads."""

import io
import os
import re
import stat
from typing import TYPE_CHECKING, Any, TypeAlias

from emdex.errors import BadImage, InvalidRequest
from emdex.images.formats import HEAD_BYTES, identify
from emdex.paths import expanded

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL import Image

    ImageLike: TypeAlias = str | os.PathLike[str] | bytes | NDArray[Any] | Image.Image

_URL = re.compile(r"[a-z][a-z0-9+.-]+://|data:image/", re.IGNORECASE)
_TIFF_MODES = {"1", "L", "LA", "RGB", "RGBA", "CMYK", "LAB"}
_DEEP_MODES = ("I", "F")


def to_bytes(image: "ImageLike") -> bytes:
    """A file's own bytes, or an array or PIL image as an uncompressed TIFF.

    The TIFF keeps the samples' type, so an array is read by the same rules as a file.
    """
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if isinstance(image, str | os.PathLike):
        return _from_file(os.fspath(image))
    import numpy as np
    from PIL import Image

    if isinstance(image, Image.Image):
        return _from_pillow(image)
    if isinstance(image, np.ma.MaskedArray) and image.mask.any():
        raise InvalidRequest("a masked array's hidden values would count: fill them, as with NaN")
    if hasattr(image, "__array__") or hasattr(image, "__array_interface__"):
        return _from_array(np.asarray(image))
    raise InvalidRequest(
        f"a picture is a path, bytes, an array or a PIL image, not {type(image).__name__}"
    )


def _from_file(name: str) -> bytes:
    if _URL.match(name):
        raise InvalidRequest(
            "emdex fetches no URL; download the picture and pass its path or bytes"
        )
    path = expanded(name)
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise InvalidRequest(f"{name!r} is a folder, not a picture")
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
            identify(head, max(status.st_size, len(head)))  # a pipe has no size
            return head + file.read()
    except BadImage as error:
        raise type(error)(f"{name!r} cannot be used: {error}") from None
    except (FileNotFoundError, ValueError):
        raise InvalidRequest(f"file {name!r} does not exist") from None
    except OSError as error:
        raise InvalidRequest(f"file {name[:200]!r} cannot be read: {error.strerror}") from None


def _from_array(array: "NDArray[Any]", orientation: int = 1, profile: bytes | None = None) -> bytes:
    import numpy as np
    import tifffile

    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)) or array.size == 0:
        raise InvalidRequest(
            f"a picture is an array of height x width, or height x width x 1 to 4 channels, "
            f"not of shape {array.shape}"
        )
    if array.dtype.kind not in "buif":
        raise InvalidRequest(f"a picture is an array of real numbers, not of {array.dtype}")
    if array.dtype == np.bool_:
        array = array * np.uint8(255)
    elif array.itemsize > 8:
        array = array.astype(np.float64)
    channels = array.shape[2] if array.ndim == 3 else 1
    out = io.BytesIO()
    tifffile.imwrite(
        out,
        array if channels > 1 else array.reshape(array.shape[:2]),
        photometric="rgb" if channels >= 3 else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=["unassalpha"] if channels in (2, 4) else None,
        iccprofile=profile,
        extratags=[(274, "H", 1, orientation, True)],
        metadata=None,
    )
    return out.getvalue()


def _from_pillow(image: "Image.Image") -> bytes:
    import numpy as np

    try:
        image.load()  # first: Pillow turns a TIFF upright as it loads, and drops the tag
    except (OSError, ValueError, SyntaxError, AssertionError) as error:
        raise BadImage(f"the PIL image is closed, truncated or damaged: {error}") from error
    orientation, profile = _orientation(image), image.info.get("icc_profile") or None
    if image.mode.startswith(_DEEP_MODES) or 0 in image.size:
        return _from_array(np.asarray(image), orientation, profile)
    if image.has_transparency_data:
        plain = image.convert("LA" if image.mode in ("1", "L", "LA", "La") else "RGBA")
    else:
        plain = image.copy() if image.mode in _TIFF_MODES else image.convert("RGB")
    plain.info = {}
    out = io.BytesIO()
    plain.save(out, "TIFF", tiffinfo={274: orientation}, icc_profile=profile)
    return out.getvalue()


def _orientation(image: "Image.Image") -> int:
    from emdex.images.orientation import TAG, from_exif

    exif = image.info.get("exif")
    found = from_exif(exif) if isinstance(exif, bytes) else image.getexif().get(TAG)
    return found if isinstance(found, int) and 1 <= found <= 8 else 1
