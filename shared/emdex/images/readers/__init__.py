"""One reader a format. Each checks the header against the limits, and decodes only on demand.

They call Pillow's plug-ins directly, not `Image.open`: no other format can be reached, and
Pillow's own limit of pixels stays as the host program has set it.
"""

import contextlib
import importlib
import io
import logging
import weakref
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, BinaryIO

import numpy as np

from emdex.errors import BadImage, EmdexError, Withheld
from emdex.images.formats import HEAD_BYTES, identify
from emdex.images.picture import Reading
from emdex.images.stored import StoredPage

# Imported on first use, as most collections need one or two. Each takes all of a file's bytes.
_READERS = {
    "JPEG": ("jpeg", "read"),
    "PNG": ("png", "read"),
    "WebP": ("simple", "read_webp"),
    "GIF": ("simple", "read_gif"),
    "BMP": ("simple", "read_bmp"),
    "AVIF": ("heif", "read_avif"),
    "HEIC": ("heif", "read_heic"),
    "JPEG 2000": ("jpeg2000", "read"),
    "JPEG XL": ("jpegxl", "read"),
    "PNM": ("pnm", "read"),
}

# These log each oddity of a file to stderr. Only what our own calls cause is dropped.
_inside = ContextVar("inside", default=False)
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addFilter(lambda _: not _inside.get())


class Opened:
    """A file's pages. Whatever is asked of them is asked within `guarded`."""

    def __init__(self, file: BinaryIO, reading: Reading) -> None:
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        self.format = identify(file.read(HEAD_BYTES), size, piecewise=True)
        file.seek(0)
        self._file = _Watched(file)
        self.pages: list[StoredPage] = []
        # tifffile's objects refer to each other, so what they hold would wait for the collector.
        weakref.finalize(self, _release, self._file, self.pages)
        with self.guarded():
            if self.format == "TIFF":
                from emdex.images.readers import tiff

                self.pages += tiff.read(self._file, reading)
            else:
                module, function = _READERS[self.format]
                reader = getattr(importlib.import_module(f"{__name__}.{module}"), function)
                self.pages.append(reader(file.read(), reading))

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        """Turns whatever a decoder raises into BadImage, unless the source was the cause."""
        entered = _inside.set(True)
        try:
            with np.errstate(all="ignore"):
                yield
        except EmdexError:
            raise
        except MemoryError:
            raise Withheld("there is not enough memory to decode the picture") from None
        except Exception as error:  # decoders raise every kind of error on damaged input
            raise BadImage(damage(f"the {self.format} file", error)) from error
        finally:
            _inside.reset(entered)
            failure, self._file.failure = self._file.failure, None
            if failure:
                raise failure


class _Watched(io.RawIOBase):
    """Notes a source's errors. tifffile would take one for the end of the pages, and go on."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.failure: EmdexError | None = None

    def close(self) -> None:
        """Lets go of the caller's file, which stays open."""
        self._file = io.BytesIO()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()

    def read(self, size: int = -1) -> bytes:
        try:
            return self._file.read(size)
        except EmdexError as error:
            self.failure = error
            raise

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        data = self.read(len(target))
        target[: len(data)] = data
        return len(data)


def _release(file: _Watched, pages: list[StoredPage]) -> None:
    file.close()
    for page in pages:
        page.release()


def damage(what: str, error: Exception) -> str:
    """With a decoder's own words. Python's, from a parser that tripped, would tell nothing."""
    words = ""
    if isinstance(error, OSError | EOFError | SyntaxError | RuntimeError):
        words = " ".join(str(error).encode("ascii", "replace").decode().split())
    return f"{what} is truncated or damaged: {words[:200]}".rstrip(".: ")
