"""TIFF and BigTIFF, by tifffile: Pillow refuses many layouts and misreads some deep ones."""

import io

from tifffile import TiffFile

from emdex.images.picture import Reading
from emdex.images.readers.tiff.layout import pictures
from emdex.images.readers.tiff.pyramid import stored_page
from emdex.images.stored import StoredPage


def read(file: io.RawIOBase, reading: Reading) -> list[StoredPage]:
    # Without these switches tifffile would walk whole files, or open others that one names.
    tiff = TiffFile(
        file,  # type: ignore[arg-type]
        is_lsm=False,
        is_ndpi=False,
        is_scanimage=False,
        is_mmstack=False,
        is_ndtiff=False,
        _multifile=False,
    )
    return [stored_page(found, n, reading) for n, found in enumerate(pictures(tiff, reading))]
