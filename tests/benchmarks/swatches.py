"""Swatches as users bring them: the figures of docs/methods.md, on the yardstick's sets.

python -m tests.benchmarks.swatches [photographs] [mosaics] [heat] [large] [colourways]
"""

import argparse
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from skimage.color import lab2rgb

import emdex
from tests.benchmarks.quality import print_table, yardstick
from tests.data import DATA

BICUBIC = Image.Resampling.BICUBIC
SIDE = 128
CONTEXT = 28  # more page on each side of a swatch, so that a turned one has no empty corners


def turned(patch, rng):
    return patch.rotate(rng.uniform(0, 360), BICUBIC)


def zoomed(patch, rng):
    """From 1.4 times smaller to 8 times larger, evenly in the logarithm."""
    return patch.resize([round(patch.width * 2 ** rng.uniform(-0.5, 3))] * 2, BICUBIC)


def shot(patch, rng):
    """25% darker, warmer, and blurred by a pixel."""
    soft = np.asarray(patch.convert("RGB").filter(ImageFilter.GaussianBlur(1)))
    return Image.fromarray(np.rint(soft * 0.75 * [1.1, 1, 0.85]).astype(np.uint8))


CHANGES = {"any_rotation": turned, "any_scale": zoomed, "any_camera": shot}


@contextmanager
def indexed(folder, method="texture"):
    with tempfile.TemporaryDirectory() as data, emdex.open(data) as library:
        collection = library.create_collection("trial", source=folder, methods=[method])
        collection.index().wait()
        yield collection


def mosaics(folder, pages, rng):
    """Mosaics as the yardstick makes them. By key: the share of each texture."""
    shares = {}
    for n in range(400):
        textures, layout = rng.choice(len(pages), 4, replace=False), yardstick.scattered_layout(rng)
        corners = [(rng.integers(192, 321), rng.integers(64, 321)) for _ in textures]
        crops = [pages[t][y:, x:][:256, :256] for t, (y, x) in zip(textures, corners, strict=True)]
        Image.fromarray(np.choose(layout, crops)).save(folder / f"{n}.png")
        shares[f"{n}.png"] = {t: (layout == slot).mean() for slot, t in enumerate(textures)}
    return shares


def swatch(patch, changes=(), rng=None):
    for change in changes:
        patch = change(patch, rng)
    return ImageOps.crop(patch, round(patch.width * CONTEXT / (SIDE + 2 * CONTEXT)))


def options_table(collection, patches, shares):
    def precision(changes, options):
        rng, found = np.random.default_rng(1), []
        for texture, patch in enumerate(patches):
            if relevant := {key for key, held in shares.items() if texture in held}:
                part = emdex.Part(swatch(patch, changes, rng), fraction=0.2)
                hits = collection.search(part, k=len(relevant), **dict.fromkeys(options, True))
                found.append(np.mean([hit.key in relevant for hit in hits]))
        return 100 * float(np.mean(found))

    clean, rows = precision([], []), []
    for options in [*([name] for name in CHANGES), list(CHANGES)]:
        changes = [CHANGES[name] for name in options]
        trials = ((changes, []), (changes, options), ([], options))
        rows.append([", ".join(options), *(100 * precision(*trial) / clean for trial in trials)])
    print(f"Shares, in percent, of the clean swatch's precision of {clean:.1f}\n")
    print_table(["option", "changed swatch, off", "changed swatch, on", "clean swatch, on"], rows)


def coverage_errors(collection, patches, shares):
    errors = {"present": [], "absent": []}
    for texture, patch in enumerate(patches):
        for key, estimate in collection.coverage(emdex.Part(swatch(patch)), tolerance=0.7).items():
            truth = shares[key].get(texture, 0)
            errors["present" if truth else "absent"].append(100 * abs(estimate - truth))
    rows = [[name, float(np.median(e)), float(np.mean(e))] for name, e in errors.items()]
    print_table(["coverage of a texture that is", "median error, points", "mean"], rows)


def heat_shares(folder, pages, patches, rng):
    """Pictures of two textures, split by a line at any angle, asked for 20% of the first."""
    y, x = np.indices((256, 256)) - 127.5
    sides = []
    for texture, page in enumerate(pages):
        other = pages[(texture + rng.integers(1, len(pages))) % len(pages)]
        angle = rng.uniform(0, 2 * np.pi)
        sides.append(x * np.cos(angle) + y * np.sin(angle) > 0)
        pair = np.where(sides[-1], page[256:512, 192:448], other[256:512, 192:448])
        Image.fromarray(pair).save(folder / f"{texture}.png")
    with indexed(folder) as collection:
        shares = []
        for texture, side in enumerate(sides):
            part = emdex.Part(swatch(patches[texture]), fraction=0.2)
            heat = collection.explain(f"{texture}.png", part).maps[0]
            shares.append(100 * heat[side].sum() / heat.sum())
    row = ["on the right texture, %", float(np.median(shares)), float(np.mean(shares))]
    print_table(["heat", "median", "mean"], [row])


def large_photos(folder, rng, method):
    """Twelve photos enlarged to 24 megapixels, among 500 others, and crops saved out of them."""
    paths = sorted((DATA / "animals" / "photos").glob("*/*"))
    for path in paths:
        (folder / f"{path.parent.name}-{path.name}").write_bytes(path.read_bytes())
    crops = {600: [], 1200: [], 2400: []}
    for n, path in enumerate(sorted((DATA / "animals" / "queries").iterdir())[::2]):
        photo = Image.open(path).convert("RGB").resize((6000, 4000), BICUBIC)
        photo.save(folder / f"large{n}.jpg", quality=90)
        for side, found in crops.items():
            x, y = rng.integers(6000 - side), rng.integers(4000 - side)
            found.append((f"large{n}.jpg", np.asarray(photo.crop((x, y, x + side, y + side)))))
    with indexed(folder, method) as collection:

        def firsts(side, any_scale):
            parts = {key: emdex.Part(crop, fraction=side**2 / 24e6) for key, crop in crops[side]}
            hits = {
                key: collection.search(part, any_scale=any_scale) for key, part in parts.items()
            }
            return sum(found[0].key == key for key, found in hits.items())

        rows = [
            [str(side), *(f"{firsts(side, on)} of 12" for on in (False, True))] for side in crops
        ]
    print_table(["crop's side", "its photo comes first", "with any_scale"], rows)


def photographs(folder, method):
    """Real photographs: the yardstick's sets under each option."""
    choices = {"none": [], **{name: [name] for name in CHANGES}, "all three": list(CHANGES)}
    sets, columns = ["products", "rooms", "animals"], []
    for name in sets:
        trial = yardstick.SETS[name](Path(tempfile.mkdtemp(dir=folder)))
        with indexed(trial.folder, method) as collection:

            def precision(query, options):
                parts = (emdex.Part(**part) for part in query.parts)
                hits = collection.search(*parts, k=query.cutoff, **dict.fromkeys(options, True))
                return 100 * np.mean([hit.key in query.relevant for hit in hits])

            found = [[precision(q, each) for each in choices.values()] for q in trial.queries[name]]
        gains = np.array(found) - np.array(found)[:, :1]
        errors = gains.std(axis=0) / len(gains) ** 0.5
        columns.append(
            [f"{m:.1f} ({e:.1f})" for m, e in zip(np.mean(found, 0), errors, strict=True)]
        )
    print(f"{method}: precision, and the standard error of its difference from the first row\n")
    print_table(["option", *sets], zip(choices, *columns, strict=True))


def colourways(folder, pages):
    """Four weaves, faint to bold, in six shades of one colour. Each asks for another weave."""
    weaves, shades, rows = {18: 3, 20: 12, 51: 6, 83: 9}, range(34, 70, 6), []
    for name, hue in {"grey": (0, 0), "blue": (-2, -22), "brown": (12, 20)}.items():
        (folder / name).mkdir()
        for page, depth in weaves.items():
            cloth = pages[page][320:512, 200:392]
            pattern = depth * (cloth - cloth.mean()) / cloth.std()
            for shade in shades:
                lightness = (shade + pattern).clip(15, 95)
                rgb = lab2rgb(np.dstack(np.broadcast_arrays(lightness, *hue)))
                image = Image.fromarray(np.rint(255 * rgb).astype(np.uint8))
                image.save(folder / name / f"{page}-{shade}.png")
        with indexed(folder / name) as collection:

            def right(page, shade, colour):
                part = emdex.Part(key=f"{page}-{shade}.png", fraction=0.3)
                keys = [hit.key for hit in collection.search(part, k=24, colour=colour)]
                other = next(key for key in keys if not key.startswith(f"{page}-"))
                return other.endswith(f"-{shade}.png")

            counts = (sum(right(p, s, c) for p in weaves for s in shades) for c in (1, 2.5, 4))
            rows.append([name, *(f"{count} of 24" for count in counts)])
    print_table(["the same shade comes first", "colour 1", "2.5", "4"], rows)


def main():
    tables = ["photographs", "mosaics", "heat", "large", "colourways"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=tables, metavar="|".join(tables))
    parser.add_argument("--method", default="texture", help="for photographs and large")
    args = parser.parse_args()
    rng, pages = np.random.default_rng(7), yardstick.album()
    patches = [
        Image.fromarray(page[64 - CONTEXT : 192 + CONTEXT, x - CONTEXT : x + SIDE + CONTEXT])
        for page, x in zip(pages, rng.integers(64, 449, len(pages)), strict=True)
    ]

    def on_mosaics(folder):
        shares = mosaics(folder, pages, rng)
        with indexed(folder) as collection:
            options_table(collection, patches, shares)
            coverage_errors(collection, patches, shares)

    work = {
        "photographs": lambda folder: photographs(folder, args.method),
        "mosaics": on_mosaics,
        "heat": lambda folder: heat_shares(folder, pages, patches, np.random.default_rng(8)),
        "large": lambda folder: large_photos(folder, np.random.default_rng(9), args.method),
        "colourways": lambda folder: colourways(folder, pages),
    }
    for name in args.tables:
        with tempfile.TemporaryDirectory() as scratch:
            work[name](Path(scratch))


if __name__ == "__main__":
    main()
