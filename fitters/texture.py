"""Fit the weights of `texture`, and print them. docs/methods.md gives the folders that were used.

    python -m fitters.texture stored --pages FOLDER --classes FOLDER --subjects FOLDER
    python -m fitters.texture camera --pages FOLDER --classes FOLDER

`stored` fits the weights inside signatures, and `camera` a query's emphasis under `any_camera`.
Both make right answers nearer than wrong ones in trial searches, which are drawn with a seed.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numba
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax

from emdex.emd.signature import WEIGHT_UNITS, Floats, Mask, Signature, SignatureTable
from emdex.images.decoding import decode
from emdex.images.picture import Picture, Reading
from emdex.methods.texture import FEATURES, Texture

Random = np.random.Generator
Classes = Sequence[Sequence[Image.Image]]

TEXTURE = Texture()
_SIDE = 128  # of a swatch, at most
_RIVALS = 24  # the nearest wrong answers of a query: the others hardly move the loss
_ROUNDS, _STEPS = 3, 12  # the rivals are chosen again in each round
_SHARPNESS = 8.0  # where the fit starts: a score is this times log(1 - distance)


@dataclass(frozen=True)
class Trial:
    """Searches whose answers are known. Each query has one or more versions."""

    images: Sequence[Signature]
    queries: Sequence[Sequence[Signature]]
    right: Mask  # queries x images
    fraction: float


def describe(image: Image.Image, region: Mask | None = None) -> Signature:
    return TEXTURE.describe(Picture(np.asarray(image), None, image.size), region)


def reshot(image: Image.Image, rng: Random, strength: float) -> Image.Image:
    """The middle of a texture from another place, in another light. At strength 0 it is a crop."""
    angle, slant = strength * rng.uniform(-np.pi, np.pi), rng.uniform(0, np.pi)
    zoom, squeeze = 2 ** (strength * rng.uniform([-0.3, 0], [0.3, 0.5]))
    back = _turn(angle + slant) @ np.diag([squeeze**0.5, squeeze**-0.5]) @ _turn(-slant) / zoom
    side = min(_SIDE, int(min(image.size) / np.abs(back).sum(axis=1).max()))
    shift = np.array(image.size) / 2 - back.sum(axis=1) * side / 2
    matrix = np.column_stack([back, shift]).ravel().tolist()
    view = image.transform((side, side), Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)
    view = view.filter(ImageFilter.GaussianBlur(strength * rng.uniform(0, 1) ** 2))
    light = np.exp(strength * (rng.normal(0, 0.25) + rng.normal(0, 0.04, len(view.getbands()))))
    tones = np.atleast_3d(np.asarray(view) / 255)
    mean = tones.mean(axis=(0, 1)) + 1e-3
    tones = mean * (tones / mean) ** np.exp(strength * rng.normal(0, 0.25)) * light
    return Image.fromarray(np.rint(255 * tones.clip(0, 1)).astype(np.uint8).squeeze())


def _turn(angle: float) -> Floats:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def halves(page: Image.Image) -> list[Image.Image]:
    """The top and the bottom of a page, so that a query shares no pixel with its answers."""
    width, middle = page.width, page.height // 2
    return [page.crop((0, top, width, top + middle)) for top in (0, middle)]


def _somewhere(image: Image.Image, side: int, rng: Random) -> Image.Image:
    side = min(side, *image.size)
    x, y = (int(rng.integers(length - side + 1)) for length in image.size)
    return image.crop((x, y, x + side, y + side))


def mosaics(classes: Classes, rng: Random, strength: float) -> Trial:
    """20% of a texture's first picture, among mosaics of four others in scattered cells."""
    side = min(256, *(min(image.size) for images in classes for image in images))
    grid = np.indices((side, side)).transpose(1, 2, 0)[:, :, None]
    images, right = [], np.zeros((len(classes), 3 * len(classes)), bool)
    for held in right.T:
        layout = np.zeros((side, side), int)
        while np.bincount(layout.ravel(), minlength=4).min() < 0.15 * layout.size:
            layout = np.square(grid - rng.uniform(0, side, (8, 2))).sum(-1).argmin(-1) % 4
        chosen = rng.choice(len(classes), 4, replace=False)
        crops = [_somewhere(classes[n][-1], side, rng).convert("RGB") for n in chosen]
        images.append(describe(Image.fromarray(np.choose(layout[..., None], np.array(crops)))))
        held[chosen] = True
    swatches = (reshot(_somewhere(first, 2 * _SIDE, rng), rng, strength) for first, *_ in classes)
    return Trial(images, [TEXTURE.turned(describe(each)) for each in swatches], right, 0.2)


def catalogue(classes: Classes, rng: Random) -> Trial:
    """Each picture of a texture but the first, shot again, must find the first."""
    images = [describe(_somewhere(first, 2 * _SIDE, rng)) for first, *_ in classes]
    asked = [(n, image) for n, (_, *rest) in enumerate(classes) for image in rest]
    swatches = (reshot(_somewhere(image, 2 * _SIDE, rng), rng, 1) for _, image in asked)
    right = np.equal.outer([n for n, _ in asked], np.arange(len(classes)))
    return Trial(images, [TEXTURE.turned(describe(each)) for each in swatches], right, 1)


def by_class(classes: Classes, fraction: float) -> Trial:
    """Every third picture asks for the rest of its class: whole, or a share of its middle."""
    queries, images = [], []
    for label, pictures in enumerate(classes):
        for n, image in enumerate(pictures):
            if n % 3:
                images.append((label, describe(image)))
                continue
            middle = np.zeros(image.size[::-1], bool)
            middle[tuple(slice(3 * side // 8, 5 * side // 8) for side in middle.shape)] = True
            queries.append((label, [describe(image, middle if fraction < 1 else None)]))
    right = np.equal.outer([label for label, _ in queries], [label for label, _ in images])
    return Trial([each for _, each in images], [each for _, each in queries], right, fraction)


@numba.njit(fastmath=True, cache=True)
def _similarities(
    query: Floats,
    masses: Floats,
    centers: Floats,
    weights: Floats,
    offsets: NDArray[np.int64],
    rows: NDArray[np.intp],
    gains: Floats,
) -> tuple[Floats, Floats]:
    """For each of `rows`: the mass x (1 - distance), and its slope in each of `gains`.

    The flow is greedy: each cluster of the query in turn fills the nearest that still have room.
    """
    totals, slopes = np.empty(len(rows)), np.zeros((len(rows), len(gains)))
    for at, row in enumerate(rows):
        first, total = offsets[row], 1e-30
        room = weights[first : offsets[row + 1]].copy()
        spans = np.empty(len(room))
        for i in range(len(masses)):
            for j in range(len(room)):
                span = 0.0
                for k in range(len(gains)):
                    span += gains[k] * abs(query[i, k] - centers[first + j, k])
                spans[j] = span if room[j] > 0 else 1e9
            left = masses[i]
            for _ in range(len(room)):
                j = 0
                for other in range(len(room)):
                    j = other if spans[other] < spans[j] else j
                if left <= 0 or spans[j] == 1e9:
                    break
                moved = min(left, room[j])
                worth = moved * np.exp(-spans[j])
                for k in range(len(gains)):
                    slopes[at, k] -= worth * abs(query[i, k] - centers[first + j, k])
                total, left, room[j], spans[j] = total + worth, left - moved, room[j] - moved, 1e9
        totals[at] = total
    return totals, slopes


class _Shortlists:
    """A trial cut down, at some weights, to each query's right answers and its rivals."""

    def __init__(self, trial: Trial, gains: Floats) -> None:
        table = SignatureTable.pack(trial.images, TEXTURE.dimensions, None)
        self._table = table.centers.astype(float), table.weights / WEIGHT_UNITS, table.offsets
        self._fraction = trial.fraction
        self._lists = []
        for versions, right in zip(trial.queries, trial.right, strict=True):
            if right.any() and not right.all():
                logs = self._nearest(versions, np.arange(len(right)), gains)[0]
                wrong = np.flatnonzero(~right)
                rivals = wrong[np.argsort(-logs[wrong])[:_RIVALS]]
                self._lists.append((versions, np.flatnonzero(right), rivals))

    def _nearest(
        self, versions: Sequence[Signature], rows: NDArray[np.intp], gains: Floats
    ) -> tuple[Floats, Floats]:
        """log(1 - distance) to each row from its nearest version, and the slopes of that."""
        found = [
            _similarities(each.centers, each.weights * self._fraction, *self._table, rows, gains)
            for each in versions
        ]
        totals, slopes = map(np.array, zip(*found, strict=True))
        best = totals.argmax(axis=0), np.arange(len(rows))
        return np.log(totals[best] / self._fraction), slopes[best] / totals[best][:, None]

    def loss(self, gains: Floats, sharpness: float) -> Floats:
        """The mean of -log P(a right answer beats the rivals), then its slopes.

        Those are in the logarithms of `sharpness` and of each of `gains`.
        """
        total = np.zeros(2 + len(gains))
        for versions, right, rivals in self._lists:
            logs, slopes = self._nearest(versions, np.concatenate([right, rivals]), gains)
            scores, count = sharpness * logs, len(right)
            lead = logsumexp(scores[count:]) - scores[:count]
            pull = expit(lead) / count
            pull = np.concatenate([-pull, pull.sum() * softmax(scores[count:])])
            total[:2] += np.logaddexp(0, lead).mean(), pull @ scores
            total[2:] += sharpness * gains * (pull @ slopes)
        return total / len(self._lists)


def fit(trials: Sequence[Trial], start: Floats, restraint: float) -> Floats:
    """The emphasis with the least loss, plus `restraint` x its squared log ratios to `start`.

    The two dimensions of a direction keep their ratio, so that no angle is favoured.
    """
    names = [name.removesuffix(" x").removesuffix(" y") for name in FEATURES]
    owners = np.unique(names, return_inverse=True)[1]

    def gains(x: Floats) -> Floats:
        return np.asarray(start * np.exp(x[1:][owners]) / TEXTURE.scale([], 0))

    def objective(x: Floats, lists: Sequence[_Shortlists]) -> tuple[float, Floats]:
        mean = np.mean([each.loss(gains(x), _SHARPNESS * np.exp(x[0])) for each in lists], axis=0)
        slopes = np.append(mean[1], np.bincount(owners, mean[2:]) + 2 * restraint * x[1:])
        return mean[0] + restraint * x[1:] @ x[1:], slopes

    x = np.zeros(owners.max() + 2)
    for _ in range(_ROUNDS):
        lists = [_Shortlists(trial, gains(x)) for trial in trials]
        x = minimize(objective, x, (lists,), "L-BFGS-B", True, options={"maxfun": _STEPS}).x
    return gains(x) * TEXTURE.scale([], 0)


def fit_stored(
    pages: Classes, classes: Sequence[Classes], subjects: Sequence[Classes], rng: Random
) -> Floats:
    """It starts with every feature equally spread. Cells are clustered by today's weights."""
    trials = [mosaics(pages, rng, strength) for strength in (0, 0.3)]
    trials[0] = Trial(trials[0].images, [q[:1] for q in trials[0].queries], trials[0].right, 0.2)
    trials += [by_class(each, 1) for each in classes] + [by_class(each, 0.1) for each in subjects]
    spread = np.concatenate([image.centers for each in trials for image in each.images]).std(axis=0)
    emphasis = fit(trials, 1.5 / np.maximum(spread, 0.1), restraint=0.002)
    return np.asarray(emphasis * [weight for weight, _ in FEATURES.values()])


def fit_camera(pages: Classes, classes: Sequence[Classes], rng: Random) -> Floats:
    trials = [mosaics(pages, rng, 1), *(catalogue(each, rng) for each in (pages, *classes))]
    return fit(trials, np.ones(TEXTURE.dimensions), restraint=0.01)


def _pictures(folder: Path) -> list[Image.Image]:
    files = sorted(path for path in folder.iterdir() if path.is_file())
    return [Image.fromarray(decode(path.read_bytes(), Reading()).pixels) for path in files]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Fit the weights of the method texture.")
    parser.add_argument("weights", choices=["stored", "camera"])
    add = parser.add_argument
    add("--pages", type=Path, required=True, help="one large picture of each of 5 or more textures")
    add("--classes", type=Path, nargs="*", default=[], help="a folder of pictures for each class")
    add("--subjects", type=Path, nargs="*", default=[], help="the same, shown in the middle only")
    add("--every", type=int, default=1, help="2 takes every other page and class")
    add("--seed", type=int, default=1)
    args = parser.parse_args(arguments)

    def read(root: Path) -> Classes:
        folders = sorted(path for path in root.iterdir() if path.is_dir())
        return [_pictures(folder) for folder in folders[:: args.every]]

    pages = [halves(page) for page in _pictures(args.pages)[:: args.every]]
    if len(pages) < 5:
        parser.error(f"it takes 5 pages or more, and {args.pages} gives {len(pages)}")
    classes, rng = list(map(read, args.classes)), np.random.default_rng(args.seed)
    if args.weights == "stored":
        weights = fit_stored(pages, classes, list(map(read, args.subjects)), rng)
    else:
        weights = fit_camera(pages, classes, rng)
    for name, weight in zip(FEATURES, weights, strict=True):
        print(f"{name:16}{weight:.2g}")


if __name__ == "__main__":
    main()
