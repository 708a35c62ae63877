"""The experiments of both papers, printed as the tables of docs/papers.md.

python -m tests.benchmarks.papers [patches] [animals] [corel]
"""

import itertools
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import emdex
from emdex.evaluation import evaluate
from tests.benchmarks.quality import print_table, yardstick
from tests.data import DATA

EMD_METHODS = ("gabor", "texture")
PATCHES = 16  # of each texture
ROUNDS = 5  # compositions that hold each texture, as in the paper's Figure 2
TOP = PATCHES - 1 + ROUNDS  # right answers for one patch


def compose(folder):
    """Add compositions of 2 x 2 stored patches. By key: the patch that each texture gave."""
    rng, contents = np.random.default_rng(0), {}
    (folder / "compositions").mkdir()
    deals = [rng.permutation(yardstick.PAGES) + 1 for _ in range(ROUNDS)]
    for n, textures in enumerate(np.reshape(deals, (-1, 4)).tolist()):
        key = f"compositions/{n}.png"
        contents[key] = {f"D{texture}": int(rng.integers(PATCHES)) for texture in textures}
        a, b, c, d = (
            np.asarray(Image.open(folder / texture / f"{patch}.png"))
            for texture, patch in contents[key].items()
        )
        Image.fromarray(np.block([[a, b], [c, d]])).save(folder / key, compress_level=1)
    return contents


def holding(contents, *textures):
    return frozenset(key for key, held in contents.items() if held.keys() >= set(textures))


def others(search, keys):
    """The top 20 for 20% shared among stored patches, which do not count as their own hits."""
    parts = [{"key": key, "fraction": 0.2 / len(keys)} for key in keys]
    return [hit for hit in search(parts, TOP + len(keys)) if hit not in keys][:TOP]


def one_texture(search, patches, contents):
    """Figure 2, for every patch."""
    figures = []
    for texture, own in patches.items():
        mixed = holding(contents, texture)
        for key in sorted(own):
            hits = others(search, [key])
            pure, partial = len(own.intersection(hits)), len(mixed.intersection(hits))
            right = (pure + partial) / TOP
            figures.append([right, pure / (PATCHES - 1), partial / ROUNDS, right == 1])
    return 100 * np.mean(figures, axis=0)


def two_textures(search, patches, contents):
    """Figure 3, for every pair in a composition, with patches other than the composition's own."""
    figures = []
    for held in contents.values():
        for pair in itertools.combinations(held, 2):
            hits = others(search, [f"{t}/{(held[t] + 1) % PATCHES}.png" for t in pair])
            both = holding(contents, *pair)
            either = {key for t in pair for key in patches[t] | holding(contents, t)}
            first = len(both.intersection(hits[: len(both)])) / len(both)
            figures.append([first, len(either.intersection(hits)) / TOP])
    return 100 * np.mean(figures, axis=0)


def patches_and_compositions(scratch):
    folder = yardstick.brodatz(scratch).folder
    patches = yardstick.keys_by_class(folder)
    contents, columns = compose(folder), []
    for method in EMD_METHODS:
        with yardstick.emdex_search(folder, method) as search:
            experiments = (one_texture, two_textures)
            columns.append([x for run in experiments for x in run(search, patches, contents)])
    rows = [
        ("20% of one texture", "the top 20 that hold the texture", "100"),
        ("", "its 15 other patches that are in the top 20", "100"),
        ("", "its 5 compositions that are in the top 20", "100"),
        ("", "queries with all 20 right", "its one query"),
        ("10% of each of two", "compositions with both that come first", "100"),
        ("", "the top 20 that hold either", "not counted"),
    ]
    print_table(
        ["query", "share (%) of", "published", *(f"`{method}`" for method in EMD_METHODS)],
        [[*row, *measured] for row, *measured in zip(rows, *columns, strict=True)],
    )


def grey_copy(source, target):
    """Under the same names, but as PGM: lossless, quick, and emdex goes by content."""
    for path in sorted(source.glob("*/**/*.*")):
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        with Image.open(path) as image:
            image.convert("L").save(copy, "PPM")
    shutil.copy(source / "queries.json", target)
    return target


def coat_searches(scratch, root):
    """Figures 4 to 6, for every box of each coat. The paper's text and caption differ on zebras."""
    trial = yardstick.animals(scratch, root)
    labels = [row["label"] for row in json.loads((root / "queries.json").read_text())]
    queries = {label: [] for label in labels}
    for label, query in zip(labels, trial.queries["animals"], strict=True):
        queries[label].append(query)
    queries["all"] = trial.queries["animals"]
    queries["zebra at 20%"] = [
        yardstick.Query([{**query.parts[0], "fraction": 0.2}], query.relevant, cutoff=16)
        for query in queries["zebra"]
    ]
    return yardstick.Trial(trial.folder, queries)


def animals(scratch):
    colour = DATA / "animals"
    grey, columns = grey_copy(colour, scratch), []
    for method, root in (("gabor", grey), ("texture", grey), ("texture", colour)):
        trial = coat_searches(scratch, root)
        with yardstick.emdex_search(trial.folder, method) as search:
            columns.append(yardstick.score(trial, search))
    rows = {
        "zebra at 20%": ("20% zebra", "top 16", "100 (16 of 16)"),
        "zebra": ("10% zebra", "top 12", "100 (12 of 12)"),
        "cheetah": ("10% cheetah", "top 12", "66.7 (8 of 12)"),
        "jaguar": ("10% jaguar", "top 12", "91.7 (11 of 12)"),
        "all": ("mean of the three at 10%", "top 12", "86.1"),
    }
    print_table(
        ["query", "counted", "published", "`gabor`, grey", "`texture`, grey", "`texture`, colour"],
        [[*row, *(column[name] for column in columns)] for name, row in rows.items()],
    )


def corel(scratch):
    def both(score):
        return f"{100 * score.precision:.1f} / {100 * score.recall:.1f}"

    published = ["haar", "moments", {"haar": 0.5, "moments": 0.5}]
    with emdex.open(scratch) as library:
        methods = ["haar", "moments", "texture"]
        photos = library.create_collection("corel", source=DATA / "corel1k", methods=methods)
        photos.index().wait()
        top = evaluate(photos, [*published, "texture"], cutoff=20, depth=20, queries=1000).methods
        deep = evaluate(photos, published, cutoff=99, depth=99, queries=1000).methods
    by_class = zip(*(method.classes for method in top), strict=True)
    print_table(
        ["class", "`haar`", "`moments`", "`haar=0.5,moments=0.5`", "`texture`"],
        [
            *([scores[0].name, *map(both, scores)] for scores in by_class),
            ["**mean, top 20**", *map(both, top)],
            ["**mean, top 99**", *map(both, deep), "not run"],
        ],
    )


EXPERIMENTS = {"patches": patches_and_compositions, "animals": animals, "corel": corel}

if __name__ == "__main__":
    for name in sys.argv[1:] or EXPERIMENTS:
        with tempfile.TemporaryDirectory() as scratch:
            EXPERIMENTS[name](Path(scratch))
