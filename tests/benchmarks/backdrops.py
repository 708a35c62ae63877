"""What a backdrop, bars or a strip's length cost a search.

    python -m tests.benchmarks.backdrops [--method texture]

Each USPTex texture has one catalogue picture and one query, from different tiles. Both are framed
in the same way and saved as JPEG. The figure is the share of queries whose first hit is right.
"""

import argparse
import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

import emdex
from tests.data import DATA

FRAME = (320, 256)


def clean(cloth, random):
    return cloth


def black_bars(cloth, random):
    canvas = Image.new("RGB", (cloth.width, cloth.height + 2 * int(random.integers(20, 70))))
    canvas.paste(cloth, (0, (canvas.height - cloth.height) // 2))
    return canvas


def _corner(cloth, random):
    return tuple(int(n) for n in random.integers(12, np.subtract(FRAME, cloth.size) - 12))


def on_white(cloth, random):
    canvas = Image.new("RGB", FRAME, "white")
    canvas.paste(cloth, _corner(cloth, random))
    return canvas


def _outline(cloth):
    outline = Image.new("L", cloth.size)
    ImageDraw.Draw(outline).rounded_rectangle((0, 0, *cloth.size), 45, 255)
    return outline.filter(ImageFilter.GaussianBlur(0.7))


def rounded_on_white(cloth, random):
    canvas = Image.new("RGB", FRAME, "white")
    canvas.paste(cloth, _corner(cloth, random), _outline(cloth))
    return canvas


def rounded_on_paper(cloth, random):
    """Light that falls off, a sensor's noise, and a soft shadow."""
    (x, y), outline = _corner(cloth, random), _outline(cloth)
    shadow = Image.new("L", FRAME)
    shadow.paste(outline, (x + 5, y + 6))
    light = 246 - np.linspace(0, 12, FRAME[0]) + random.normal(0, 1.5, FRAME[::-1])
    light -= np.asarray(shadow.filter(ImageFilter.GaussianBlur(4))) * 0.15
    canvas = Image.fromarray(light.clip(0, 255).astype(np.uint8)).convert("RGB")
    canvas.paste(cloth, (x, y), outline)
    return canvas


def jpeg(image):
    out = io.BytesIO()
    image.save(out, "JPEG", quality=90)
    return out.getvalue()


def first_hits(stored, queries, method, fraction=None, **settings):
    """`stored` maps names to pictures; `queries` are pairs of the right name and a picture."""
    with tempfile.TemporaryDirectory() as scratch, emdex.open(Path(scratch, "index")) as library:
        source = Path(scratch, "pictures")
        source.mkdir()
        for name, image in stored.items():
            (source / f"{name}.jpg").write_bytes(jpeg(image))
        collection = library.create_collection("trial", source=source, methods=[method], **settings)
        collection.index().wait()
        right = [
            collection.search(emdex.Part(jpeg(image), fraction=fraction), k=1)[0].key
            == f"{name}.jpg"
            for name, image in queries
        ]
    return 100 * np.mean(right)


def framed(method):
    folders = sorted((DATA / "usptex").iterdir())
    tiles = {f.name: list(map(Image.open, sorted(f.iterdir())[:2])) for f in folders}
    print(f"{'':20}{'keep':>8}{'ignore':>8}{'clean query':>14}")
    for frame in clean, black_bars, on_white, rounded_on_white, rounded_on_paper:
        random = np.random.default_rng(0)
        stored = {name: frame(pair[0], random) for name, pair in tiles.items()}
        queries = [(name, frame(pair[1], random)) for name, pair in tiles.items()]
        keep, ignore = (
            first_hits(stored, queries, method, background=b) for b in ("keep", "ignore")
        )
        bare = first_hits(stored, [(name, pair[1]) for name, pair in tiles.items()], method)
        print(f"{frame.__name__:20}{keep:8.1f}{ignore:8.1f}{bare:14.1f}", flush=True)


def strips(method):
    """Eleven strips of ten Brodatz pages each; a query is a 256-pixel crop of one page."""
    pages = [Image.open(DATA / f"brodatz/D{n}.gif").convert("L") for n in range(1, 111)]
    stored = {n: Image.fromarray(np.vstack(pages[n::11])) for n in range(11)}
    queries = [(n % 11, page.crop((192, 192, 448, 448))) for n, page in enumerate(pages)]
    print(f"{'640 x 6,400 strips':20}{first_hits(stored, queries, method, fraction=0.05):16.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="texture")
    chosen = parser.parse_args().method
    framed(chosen)
    strips(chosen)
