"""`learned` beside DINOv2 and cosine: `python -m tests.benchmarks.learned [TABLE ...]`.

Search is timed by `python -m tests.benchmarks.kernels --method learned`.
"""

import argparse
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import emdex
from emdex.images.decoding import decode
from emdex.images.encoding import to_bytes
from emdex.methods import get_method
from emdex.methods.learned.method import network
from emdex.methods.learned.tokens import PATCH
from tests.benchmarks import swatches
from tests.benchmarks.quality import print_table, yardstick
from tests.data import DATA

MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def model_input(image, size):
    levels = np.asarray(image.convert("RGB").resize(size, Image.Resampling.BICUBIC), "f") / 255
    return torch.from_numpy((levels - MEAN) / DEVIATION).permute(2, 0, 1)[None].to(network().device)


@torch.inference_mode()
def forward(batch):
    return network().model(batch).pooler_output.float().cpu().numpy()


def embedded(image):
    vector = forward(model_input(image, (224, 224)))[0]
    return vector / np.linalg.norm(vector)


def with_tiles(image):
    """The image, and nine overlapping tiles of half its sides."""
    w, h = image.width / 4, image.height / 4
    return [
        image,
        *(image.crop((x * w, y * h, (x + 2) * w, (y + 2) * h)) for y, x in np.ndindex(3, 3)),
    ]


def peer_search(folder, views):
    """Each part takes an image's most similar view, and the parts add up."""
    keys = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))
    stored = np.array([list(map(embedded, views(Image.open(folder / key)))) for key in keys])

    @cache
    def vector(image=None, key=None, box=None, fraction=None):
        if key:
            return stored[keys.index(key), 0]
        x, y, w, h = box or (0, 0, *Image.open(image).size)
        return embedded(Image.open(image).crop((x, y, x + w, y + h)))

    def search(parts, k):
        similarity = sum((stored @ vector(**part)).max(axis=1) for part in parts)
        return [keys[row] for row in np.argsort(-similarity)[:k]]

    return search


def peer_figures(names, views):
    figures = {}
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            trial = yardstick.SETS[name](Path(scratch))
            figures |= yardstick.score(trial, peer_search(trial.folder, views))
    print_table(list(figures), [figures.values()])


def peer():
    """One class token an image, in colour at 224 x 224."""
    peer_figures(yardstick.SETS, lambda image: [image])


def tiled_peer():
    """The best of the image and nine tiles."""
    peer_figures(["mosaics"], with_tiles)


def quality():
    """The yardstick."""
    sets = (yardstick.measure(build, "learned") for build in yardstick.SETS.values())
    figures = {name: value for found in sets for name, value in found.items()}
    print_table(list(figures), [figures.values()])


def options():
    """Turned, resized and badly photographed swatches, on mosaics of another seed."""
    rng, pages = np.random.default_rng(7), yardstick.album()
    side = swatches.SIDE + 2 * swatches.CONTEXT
    corners = rng.integers(64, 449, len(pages)) - swatches.CONTEXT
    patches = [
        Image.fromarray(page[64 - swatches.CONTEXT :, x:][:side, :side])
        for page, x in zip(pages, corners, strict=True)
    ]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as data:
        shares = swatches.mosaics(Path(folder), pages, rng)
        with emdex.open(data) as library:
            collection = library.create_collection("trial", source=folder, methods=["learned"])
            collection.index().wait()
            swatches.options_table(collection, patches, shares)
            swatches.coverage_errors(collection, patches, shares)


def cost():
    """Processor time on one core, beside a forward pass over the same pixels in the same type."""
    method, rows = get_method("learned"), []
    photos = sorted((DATA / "animals" / "queries").iterdir())[::4]
    for size in ((128, 128), (256, 256), (384, 256), (420, 280), (768, 512)):
        times = []
        for path in photos:
            image = Image.open(path).resize(size)
            file = to_bytes(np.asarray(image))
            batch = model_input(image, [round(side / PATCH) * PATCH for side in size])
            start = time.thread_time()
            method.describe(decode(file))
            middle = time.thread_time()
            forward(batch)
            times.append((middle - start, time.thread_time() - middle))
        ours, theirs = 1e3 * np.median(times[1:], axis=0)
        rows.append(["{} x {}".format(*size), ours, theirs, f"{ours / theirs:.2f}"])
    print_table(
        ["picture", "decode and describe, ms", f"forward, {network().dtype}", "ratio"], rows
    )


def main():
    tables = {table.__name__: table for table in (cost, quality, peer, tiled_peer, options)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), metavar="|".join(tables))
    torch.set_num_threads(1)
    for name in parser.parse_args().tables:
        print(tables[name].__doc__, end="\n\n")
        tables[name]()


if __name__ == "__main__":
    main()
