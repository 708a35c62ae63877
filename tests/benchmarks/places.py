"""Large pictures: planted patches in a scene, the cost of a slide, and mixed magnifications."""

import argparse
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import tifffile
from PIL import Image

import emdex
from emdex import Part
from tests.benchmarks.quality import print_table
from tests.benchmarks.timing import median_ms, timed
from tests.data import DATA

TILE, PATCH = 512, 200


@cache
def ground():
    """Satellite scenes side by side, 2,048 pixels each way."""
    scenes = [Image.open(path).convert("RGB") for path in sorted((DATA / "dubai/images").iterdir())]
    quarters = [np.asarray(scene.resize((1024, 1024))) for scene in scenes[:4]]
    return np.vstack([np.hstack(quarters[:2]), np.hstack(quarters[2:])])


def brodatz():
    return [np.asarray(Image.open(p).convert("RGB")) for p in sorted((DATA / "brodatz").iterdir())]


def write_large(path, side, patches=(), tissue=1.0):
    """A JPEG-compressed pyramid. The top `tissue` of it is ground, and the rest is glass."""

    def tiles(shrink):
        source = ground()[::shrink, ::shrink]
        source = np.tile(source, (1 + TILE // len(source),) * 2 + (1,))
        for y in range(0, side // shrink, TILE):
            for x in range(0, side // shrink, TILE):
                top, left = y % (2048 // shrink), x % (2048 // shrink)
                tile = source[top : top + TILE, left : left + TILE].copy()
                if y * shrink >= tissue * side:
                    tile[:] = 242
                for (px, py), pixels in patches if shrink == 1 else ():
                    if -PATCH < px - x < TILE and -PATCH < py - y < TILE:
                        own = pixels[max(y - py, 0) : y + TILE - py, max(x - px, 0) : x + TILE - px]
                        tile[max(py - y, 0) :, max(px - x, 0) :][: len(own), : own.shape[1]] = own
                yield tile

    options = {"dtype": "uint8", "tile": (TILE, TILE), "compression": "jpeg", "photometric": "rgb"}
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        file.write(tiles(1), shape=(side, side, 3), subifds=2, **options)
        for shrink in 4, 16:
            file.write(tiles(shrink), shape=(side // shrink,) * 2 + (3,), subfiletype=1, **options)


def indexed(library, name, source, **settings):
    """The collection, its workers' processor seconds, and the most memory that one of them held."""
    collection = library.create_collection(name, source, **settings)
    seconds, peak, done = {}, [0], threading.Event()
    before = {p.pid: sum(p.cpu_times()[:2]) for p in psutil.Process().children()}

    def look():
        for worker in psutil.Process().children():
            with suppress(psutil.Error):
                seconds[worker.pid] = sum(worker.cpu_times()[:2]) - before.get(worker.pid, 0)
                peak[0] = max(peak[0], worker.memory_info().rss)

    def watch():
        while not done.wait(0.05):
            look()

    (watcher := threading.Thread(target=watch)).start()
    job = collection.index().wait()
    done.set()
    watcher.join()
    look()
    assert (job.state, job.failed) == ("succeeded", 0), job.failures
    return collection, sum(seconds.values()), peak[0] >> 20


def scene_and_slide(library, folder, side, slide):
    for name in ("photos", "scene", "slide"):
        (folder / name).mkdir()
    for n in range(300):
        crop = ground()[5 * n : 5 * n + 512, 4 * n : 4 * n + 768]
        Image.fromarray(crop).save(folder / "photos" / f"{n}.jpg", quality=88)
    indexed(library, "warm", folder / "photos")
    _, seconds, peak = indexed(library, "photos", folder / "photos")
    rows = [["300 photos of 768 x 512", 1e9 * seconds / (300 * 768 * 512), str(peak)]]

    rng, pages = np.random.default_rng(0), brodatz()[::2]
    cells = rng.permutation((side // 2048) ** 2)[: len(pages)]
    corners = [np.multiply(divmod(int(cell), side // 2048), 2048) + TILE for cell in cells]
    # Every other patch lies on the corner of four places.
    corners = [
        c + (-PATCH // 2 if n % 2 else rng.integers(TILE, size=2)) for n, c in enumerate(corners)
    ]
    planted = [(c.tolist(), p[:PATCH, :PATCH]) for c, p in zip(corners, pages, strict=False)]
    write_large(folder / "scene" / "scene.tif", side, planted)
    scene, seconds, peak = indexed(library, "scene", folder / "scene", tile=TILE)
    rows.append([f"a scene of {side:,} pixels a side", 1e9 * seconds / side**2, str(peak)])

    def holds(box, corner):
        return all(
            b - PATCH / 2 <= c <= b + TILE - PATCH / 2 for b, c in zip(box, corner, strict=False)
        )

    for name, start in {"their own pixels": 0, "another part of their page": 320}.items():
        crop = np.s_[start : start + PATCH, start : start + PATCH]
        queries = [Part(page[crop], fraction=0.1) for page in pages[: len(planted)]]
        found = [
            [holds(hit.box, corner) for hit in scene.search(query, k=5, places=5)]
            for query, (corner, _) in zip(queries, planted, strict=True)
        ]
        first, twice = sum(hits[0] for hits in found), sum(sum(hits) > 1 for hits in found)
        print(f"Asked by {name}, {first} of {len(found)} patches come first, and {twice} twice.")
    print(f"A search takes {median_ms(timed(scene.search, queries))} ms.")
    if slide:
        write_large(folder / "slide" / "slide.tif", slide, tissue=0.1)
        began = time.perf_counter()
        _, seconds, peak = indexed(library, "slide", folder / "slide", tile=TILE)
        print(f"The slide took {time.perf_counter() - began:.0f} s.")
        rows.append(
            [f"a slide of {slide:,}, nine tenths glass", 1e9 * seconds / slide**2, str(peak)]
        )
    print_table(["indexing", "processor ms a megapixel", "MB a worker"], rows)


def magnifications(library, folder):
    """Three corners of each Brodatz page, as if taken at 1, 2 and 4 times the magnification."""
    (folder := folder / "zoomed").mkdir()
    for number, page in enumerate(brodatz()):
        for zoom, (y, x) in {1: (0, 0), 2: (0, 320), 4: (320, 0)}.items():
            corner = Image.fromarray(page[y : y + 320, x : x + 320, 0])
            pixels = np.asarray(corner.resize((160 * zoom,) * 2, Image.Resampling.LANCZOS))
            units = {"resolution": (zoom / 2,) * 2, "metadata": {"unit": "um"}, "imagej": True}
            tifffile.imwrite(folder / f"{number}-{zoom}.tif", pixels, **units)
    rows = []
    for name, settings in {"pixel_size": {"pixel_size": "2um"}, "plain": {"reduction": 1}}.items():
        collection, *_ = indexed(library, name, folder, **settings)
        keys = collection.keys()
        nearest = [collection.search(Part(key=key), k=2)[1].key for key in keys]
        same = [a.split("-")[0] == b.split("-")[0] for a, b in zip(keys, nearest, strict=True)]
        rows.append([name, 100 * np.mean(same)])
    print_table(["", "nearest other picture has the same texture, %"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", type=int, default=20_000, help="pixels a side")
    parser.add_argument("--slide", type=int, default=45_056, help="pixels a side; 0 for none")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, emdex.open(f"{scratch}/index") as library:
        scene_and_slide(library, Path(scratch), asked.scene, asked.slide)
        magnifications(library, Path(scratch))
