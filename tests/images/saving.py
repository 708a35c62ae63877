"""One picture, and the many ways of saving it."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
import tifffile
from PIL import Image
from skimage import data

PHOTO = np.ascontiguousarray(data.astronaut()[20:212:2, 100:356:2])  # 128 x 96
GREY = np.asarray(Image.fromarray(PHOTO).convert("L"))

# What a camera stores for each EXIF orientation, from what it sees.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def pillow(image, format, **options):
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    out = io.BytesIO()
    if format == "HEIC":
        fast = {"preset": "ultrafast", "x265:pools": "none"}
        file = pillow_heif.from_bytes(image.mode, image.size, image.tobytes())
        file.save(out, quality=90, chroma=444, enc_params=fast, **options)
    elif format == "AVIF":
        image.save(out, format, quality=90, speed=10, subsampling="4:4:4", max_threads=1, **options)
    else:
        image.save(out, format, **options)
    return out.getvalue()


def tiff(array, photometric=None, **options):
    out = io.BytesIO()
    photometric = photometric or ("rgb" if array.ndim == 3 else "minisblack")
    tifffile.imwrite(out, array, photometric=photometric, metadata=None, **options)
    return out.getvalue()


def exif(orientation):
    block = Image.Exif()
    block[274] = orientation
    return block.tobytes()


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def widened(pixels, white, dtype=np.uint16):
    return np.rint(pixels / 255 * white).astype(dtype)


def gap(picture, expected):
    """The mean difference in levels."""
    assert picture.pixels.shape == expected.shape
    assert picture.pixels.dtype == np.uint8
    return np.abs(picture.pixels.astype(int) - expected).mean()


def directories(*pages, **options):
    """A TIFF of arrays, or of pairs of an array and its own options."""
    out = io.BytesIO()
    with tifffile.TiffWriter(out, **options) as file:
        for page in pages:
            array, own = page if isinstance(page, tuple) else (page, {})
            file.write(array, **{"metadata": {} if options else None, **own})
    return out.getvalue()


def halved(array):
    return np.asarray(Image.fromarray(array).reduce(2))


class Counting(io.BytesIO):
    fetched = 0

    def read(self, size=-1):
        data = super().read(size)
        self.fetched += len(data)
        return data


def geotiff(array, crs="EPSG:32618", transform=(2, 0, 300_000, 0, -2, 4_000_000), **options):
    """As GDAL writes it."""
    import rasterio

    bands = np.moveaxis(np.atleast_3d(array), 2, 0)
    mask, names, tags = (options.pop(name, None) for name in ("mask", "names", "tags"))
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    options = {"driver": "GTiff", "crs": crs, "transform": rasterio.Affine(*transform), **options}
    with rasterio.MemoryFile() as memory:
        with memory.open(dtype=array.dtype, **shape, **options) as file:
            file.write(bands)
            file.update_tags(**tags or {})
            if mask is not None:
                file.write_mask(mask)
            if names:
                file.descriptions = names
        return memory.read()
