"""How precision falls with a texture's share of the image: the last table of docs/papers.md.

python -m tests.benchmarks.floor
"""

import math
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from tests.benchmarks.quality import print_table, yardstick

WIDTH, HEIGHT = 768, 512
SHARES = (0.2, 0.1, 0.05, 0.02, 0.01)
SIDES = [round(math.sqrt(share * WIDTH * HEIGHT)) for share in SHARES]
QUARTERS = [(x, y, WIDTH // 2, HEIGHT // 2) for x in (0, WIDTH // 2) for y in (0, HEIGHT // 2)]
ROUNDS = 4  # mosaics that hold each texture at each share
METHODS = ("texture", "gabor")
USUAL_FRACTION = 0.2
# A page has a margin of 64 pixels. Queries come from the rows above this one, mosaics from below.
DIVIDE = 192


def squares(rng):
    """A box for each share, at random places, none over another."""
    while True:
        boxes = [(rng.integers(WIDTH - s + 1), rng.integers(HEIGHT - s + 1), s, s) for s in SIDES]
        if not any(
            -t < u - x < s and -t < v - y < s
            for at, (x, y, s, _) in enumerate(boxes)
            for u, v, t, _ in boxes[:at]
        ):
            return boxes


def build(scratch):
    """Write the queries and mosaics. By texture: its place in each mosaic, the quarters first."""
    rng, pages, places = np.random.default_rng(0), yardstick.album(), defaultdict(dict)
    (scratch / "mosaics").mkdir()
    for texture, page in enumerate(pages):
        x = rng.integers(64, 449)
        Image.fromarray(page[64:DIVIDE, x : x + 128]).save(scratch / f"{texture}.pgm")
    for turn in range(ROUNDS):
        # Stepping nine different offsets round a shuffled album gives each texture each place once.
        order = rng.permutation(len(pages))
        offsets = rng.choice(len(pages), len(QUARTERS) + len(SHARES), replace=False)
        for step in range(len(pages)):
            key, mosaic = f"{turn}-{step}.pgm", np.zeros((HEIGHT, WIDTH), np.uint8)
            textures = order[(step + offsets) % len(pages)].tolist()
            for place, (x, y, w, h) in enumerate([*QUARTERS, *squares(rng)]):
                top, left = rng.integers(DIVIDE, 577 - h), rng.integers(64, 577 - w)
                page = pages[textures[place]]
                mosaic[y : y + h, x : x + w] = page[top : top + h, left : left + w]
                places[textures[place]][key] = place
            Image.fromarray(mosaic).save(scratch / "mosaics" / key)
    return places


def precision(search, scratch, places, share, fraction):
    """Mosaics that hold the texture at another share count as neither right nor wrong."""
    wanted, right = len(QUARTERS) + SHARES.index(share), []
    for texture, held in places.items():
        hits = search([{"image": scratch / f"{texture}.pgm", "fraction": fraction}], len(held))
        right += [key in held for key in hits if held.get(key, wanted) == wanted][:ROUNDS]
    return 100 * float(np.mean(right))


def main():
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        places, matched, usual = build(scratch), [], []
        for method in METHODS:
            with yardstick.emdex_search(scratch / "mosaics", method) as search:
                matched.append([precision(search, scratch, places, s, s) for s in SHARES])
                usual.append(
                    [precision(search, scratch, places, s, USUAL_FRACTION) for s in SHARES]
                )
    header = ["share", "square (pixels)", *(f"`{method}`" for method in METHODS)]
    header += [f"`{method}`, asking for {USUAL_FRACTION:.0%}" for method in METHODS]
    labels = [f"{share:.0%}" for share in SHARES], [f"{side} x {side}" for side in SIDES]
    print_table(header, zip(*labels, *matched, *usual, strict=True))


if __name__ == "__main__":
    main()
