"""Reading a 2-gigapixel slide, and finding a texture across magnifications.

python -m tests.benchmarks.reading
"""

import io
import resource
import tempfile
import time
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from skimage import data

import emdex
from emdex.images.file import open_picture
from emdex.images.picture import Reading
from tests.data import DATA

SIDE, TILE, PLACE = 45_056, 256, 512
TISSUE = SIDE // 4  # the left quarter; the rest is glass


def write_slide(path):
    """JPEG tiles, with levels at 1, 4 and 16 times the pixel, as a scanner saves them."""
    tissue = data.immunohistochemistry()[:TILE, :TILE].copy()
    noise = np.random.default_rng(0).normal(0, 1.5, (TILE, TILE, 3))
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for shrink in 1, 4, 16:
            glass = (240 + noise / shrink).astype(np.uint8)
            kinds = [imagecodecs.jpeg8_encode(tile, 80) for tile in (tissue, glass)]
            starts = range(0, SIDE, TILE * shrink)
            file.write(
                (kinds[x >= TISSUE] for _ in starts for x in starts),
                shape=(SIDE // shrink, SIDE // shrink, 3),
                dtype=np.uint8,
                tile=(TILE, TILE),
                compression="jpeg",
                subfiletype=int(shrink > 1),
                metadata=None,
            )


def slide(folder):
    write_slide(folder / "slide.tif")
    spent = {True: [], False: []}
    with (folder / "slide.tif").open("rb") as opened:
        file = open_picture(opened, Reading(reduction=1, tile=PLACE))
        for y in range(0, SIDE, PLACE):
            for x in range(0, SIDE, PLACE):
                start, box = time.process_time(), (x, y, PLACE, PLACE)
                if not (blank := file.is_blank(0, box)):
                    file.read(box=box)
                spent[blank].append(time.process_time() - start)
    for name, times in ("tissue", spent[False]), ("glass", spent[True]):
        print(f"{name:8}{len(times):6} places, {1000 * np.mean(times):.1f} ms of CPU each")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")


def micrograph(page, top, zoom):
    """Half of a Brodatz page, whose own pixels are those of the greatest magnification."""
    image = page.crop((0, top, 640, top + 320)).resize(
        (160 * zoom, 80 * zoom), Image.Resampling.LANCZOS
    )
    out = io.BytesIO()
    tifffile.imwrite(out, np.asarray(image), ome=True, metadata={"PhysicalSizeX": 1 / zoom})
    return out.getvalue()


def magnifications(folder):
    """Each page's top half is stored at 1, 2 or 4 times; its bottom half asks at the other two."""
    pages = [Image.open(DATA / f"brodatz/D{n}.gif").convert("L") for n in range(1, 113)]
    source, zooms = folder / "micrographs", (1, 2, 4)
    source.mkdir()
    for n, page in enumerate(pages):
        (source / f"{n}.tif").write_bytes(micrograph(page, 0, zooms[n % 3]))
    with emdex.open(folder / "index") as library:
        for name, settings in enumerate(
            [{"reduction": 1}, {"pixel_size": "1um"}, {"pixel_size": "0.5um"}]
        ):
            collection = library.create_collection(str(name), source=source, **settings)
            collection.index().wait()
            for half, top in ("same half", 0), ("other half", 320):
                right = [
                    collection.search(emdex.Part(micrograph(page, top, zoom)), k=1)[0].key
                    == f"{n}.tif"
                    for n, page in enumerate(pages)
                    for zoom in zooms
                    if zoom != zooms[n % 3]
                ]
                print(f"{settings!s:26}{half:12}{100 * np.mean(right):6.1f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        slide(Path(scratch))
        magnifications(Path(scratch))
