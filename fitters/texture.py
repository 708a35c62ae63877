"""Fit the numbers of `texture`, and print them. docs/methods.md gives the folders that were used.

    python -m fitters.texture stored --pages FOLDER --classes FOLDER --subjects FOLDER
    python -m fitters.texture camera --pages FOLDER --classes FOLDER
    python -m fitters.texture means --photos FOLDER --classes FOLDER

`stored` fits the weights inside signatures, and `camera` an emphasis for swatches in other light.
Both make right answers nearer than wrong ones in trial searches, which are drawn with a seed.
`means` measures an ordinary photograph and what a blur takes from a texture, for `gabor` too.
"""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numba
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from scipy.ndimage import gaussian_filter
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax

from emdex.emd.signature import WEIGHT_UNITS, Floats, Mask, Signature, SignatureTable
from emdex.images.decoding import decode
from emdex.images.picture import Picture, Reading
from emdex.methods.clustered import ClusteredMethod
from emdex.methods.gabor import Gabor
from emdex.methods.texture import FEATURES, Texture

Random = np.random.Generator
Classes = Sequence[Sequence[Image.Image]]

TEXTURE = Texture()
_SIDE = 128  # of a swatch, at most
_RIVALS = 24  # the nearest wrong answers of a query: the others hardly move the loss
_ROUNDS, _STEPS = 3, 12  # the rivals are chosen again in each round
_SHARPNESS = 8.0  # where the fit starts: a score is this times log(1 - distance)
_STEMS = [name.removesuffix(" x").removesuffix(" y") for name in FEATURES]
_OWNERS = np.unique(_STEMS, return_inverse=True)[1]  # by dimension, the number that is fitted


@dataclass(frozen=True)
class Trial:
    """Searches whose answers are known."""

    images: Sequence[Signature]
    queries: Sequence[Signature]
    right: Mask  # queries x images
    fraction: float
    any_rotation: bool = False


def describe(image: Image.Image, region: Mask | None = None) -> Signature:
    return TEXTURE.describe(Picture(np.asarray(image), None, image.size), region)


def reshot(image: Image.Image, rng: Random, strength: float, turn: bool) -> Image.Image:
    """The middle of a texture from another place, in another light. At strength 0 it is a crop."""
    angle, slant = turn * rng.uniform(-np.pi, np.pi), rng.uniform(0, np.pi)
    zoom, squeeze = 2 ** (strength * rng.uniform([-0.3, 0], [0.3, 0.5]))
    back = _turn(angle + slant) @ np.diag([squeeze**0.5, squeeze**-0.5]) @ _turn(-slant) / zoom
    side = min(_SIDE, int(min(image.size) / np.abs(back).sum(axis=1).max()))
    shift = np.array(image.size) / 2 - back.sum(axis=1) * side / 2
    matrix = np.column_stack([back, shift]).ravel().tolist()
    view = image.transform((side, side), Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)
    view = view.filter(ImageFilter.GaussianBlur(strength * rng.uniform(0, 1) ** 2))
    tones = _relit(np.atleast_3d(np.asarray(view) / 255), rng, strength)
    return Image.fromarray(np.rint(255 * tones.clip(0, 1)).astype(np.uint8).squeeze())


def _relit(tones: Floats, rng: Random, strength: float) -> Floats:
    """Light from a side, taking brightness for height; then saturation, contrast and exposure."""
    grey, mean = tones.mean(axis=2, keepdims=True), tones.mean(axis=(0, 1)) + 1e-3
    slopes = np.stack(np.gradient(gaussian_filter(grey, 1), axis=(0, 1)), axis=-1)
    shading = np.exp(slopes @ rng.normal(0, strength, 2) / mean.mean())
    saturation, contrast, exposure = np.exp(strength * rng.normal(0, 0.25, 3))
    tones = (grey + (tones - grey) * saturation).clip(0) * shading
    cast = np.exp(strength * rng.normal(0, 0.08, len(mean)))
    noise = rng.normal(0, strength * rng.uniform(0, 0.01), tones.shape)
    return np.asarray(mean * (tones / mean) ** contrast * exposure * cast + noise)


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


def mosaics(classes: Classes, rng: Random, strength: float, turn: bool) -> Trial:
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
    patches = (_somewhere(first, 2 * _SIDE, rng) for first, *_ in classes)
    queries = [describe(reshot(patch, rng, strength, turn)) for patch in patches]
    return Trial(images, queries, right, 0.2, turn)


def catalogue(classes: Classes, rng: Random, turn: bool) -> Trial:
    """Each picture of a texture but the first, shot again, must find the first."""
    images = [describe(_somewhere(first, 2 * _SIDE, rng)) for first, *_ in classes]
    asked = [(n, image) for n, (_, *rest) in enumerate(classes) for image in rest]
    swatches = (reshot(_somewhere(image, 2 * _SIDE, rng), rng, 1, turn) for _, image in asked)
    right = np.equal.outer([n for n, _ in asked], np.arange(len(classes)))
    return Trial(images, list(map(describe, swatches)), right, 1, turn)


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
            queries.append((label, describe(image, middle if fraction < 1 else None)))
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
        self._trial, self._lists = trial, []
        for query, right in zip(trial.queries, trial.right, strict=True):
            if right.any() and not right.all():
                logs = self._logs(query, np.arange(len(right)), gains)[0]
                wrong = np.flatnonzero(~right)
                rivals = wrong[np.argsort(-logs[wrong])[:_RIVALS]]
                self._lists.append((query, np.flatnonzero(right), rivals))

    def _logs(
        self, query: Signature, rows: NDArray[np.intp], gains: Floats
    ) -> tuple[Floats, Floats]:
        """log(1 - distance) to each row, and its slopes in the logarithms of `gains`."""
        gains = TEXTURE.isotropic(gains) if self._trial.any_rotation else gains
        masses = query.weights * self._trial.fraction
        totals, slopes = _similarities(query.centers, masses, *self._table, rows, gains)
        return np.log(totals / masses.sum()), gains * slopes / totals[:, None]

    def loss(self, gains: Floats, sharpness: float) -> Floats:
        """The mean of -log P(a right answer beats the rivals), then its slopes.

        Those are in the logarithms of `sharpness` and of each of `gains`.
        """
        total = np.zeros(2 + len(gains))
        for query, right, rivals in self._lists:
            logs, slopes = self._logs(query, np.concatenate([right, rivals]), gains)
            scores, count = sharpness * logs, len(right)
            lead = logsumexp(scores[count:]) - scores[:count]
            pull = expit(lead) / count
            pull = np.concatenate([-pull, pull.sum() * softmax(scores[count:])])
            total[:2] += np.logaddexp(0, lead).mean(), pull @ scores
            total[2:] += sharpness * pull @ slopes
        return total / len(self._lists)


def fit(trials: Sequence[Trial], start: Floats, restraint: float) -> Floats:
    """The emphasis with the least loss, plus `restraint` x its squared log ratios to `start`.

    The two dimensions of a direction keep their ratio, so that no angle is favoured.
    """

    def gains(x: Floats) -> Floats:
        return np.asarray(start * np.exp(x[1:][_OWNERS]) / TEXTURE.scale([], 0))

    def objective(x: Floats, lists: Sequence[_Shortlists]) -> tuple[float, Floats]:
        mean = np.mean([each.loss(gains(x), _SHARPNESS * np.exp(x[0])) for each in lists], axis=0)
        slopes = np.append(mean[1], np.bincount(_OWNERS, mean[2:]) + 2 * restraint * x[1:])
        return mean[0] + restraint * x[1:] @ x[1:], slopes

    x = np.zeros(_OWNERS.max() + 2)
    for _ in range(_ROUNDS):
        lists = [_Shortlists(trial, gains(x)) for trial in trials]
        x = minimize(objective, x, (lists,), "L-BFGS-B", True, options={"maxfun": _STEPS}).x
    return gains(x) * TEXTURE.scale([], 0)


def fit_stored(pages: Classes, classes: Classes, subjects: Classes, rng: Random) -> Floats:
    """It starts with every feature equally spread. Cells are clustered by today's weights."""
    trials = [mosaics(pages, rng, 0, turn=False), mosaics(pages, rng, 0.3, turn=True)]
    trials += [by_class(classes, 1), by_class(subjects, 0.1)]
    spread = np.concatenate([image.centers for each in trials for image in each.images]).std(axis=0)
    spread = (np.bincount(_OWNERS, spread) / np.bincount(_OWNERS))[_OWNERS]
    emphasis = fit(trials, 1.5 / np.maximum(spread, 0.1), restraint=0.002)
    return np.asarray(emphasis * [weight for weight, *_ in FEATURES.values()])


def fit_camera(pages: Classes, classes: Classes, rng: Random) -> Floats:
    """It starts with the stored weights, and is held near them."""
    trials = [mosaics(pages, rng, 1, turn=True)]
    trials += [catalogue(each, rng, turn) for each in (pages, classes) for turn in (False, True)]
    return fit(trials, np.ones(TEXTURE.dimensions), restraint=0.02)


def mean_vector(method: ClusteredMethod, images: Iterable[Image.Image]) -> Floats:
    signatures = (method.describe(Picture(np.asarray(each), None, each.size)) for each in images)
    return np.asarray(np.mean([each.weights @ each.centers for each in signatures], axis=0))


def sharpening(method: ClusteredMethod, images: Sequence[Image.Image]) -> Floats:
    """What a Gaussian blur of one pixel takes from each feature, on average."""
    blurred = (image.filter(ImageFilter.GaussianBlur(1)) for image in images)
    return mean_vector(method, images) - mean_vector(method, blurred)


def _pictures(folder: Path) -> list[Image.Image]:
    files = sorted(path for path in folder.iterdir() if path.is_file())
    return [Image.fromarray(decode(path.read_bytes(), Reading()).pixels) for path in files]


def _arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Fit the numbers of the method texture.")
    commands = parser.add_subparsers(dest="command", required=True)
    folders = {
        "--pages": "one large picture of each of 5 or more textures",
        "--classes": "a folder of pictures for each class",
        "--subjects": "a folder for each class, whose pictures show it in the middle",
        "--photos": "folders of everyday photographs",
    }
    for name, *options in (
        ("stored", "--pages", "--classes", "--subjects"),
        ("camera", "--pages", "--classes"),
        ("means", "--photos", "--classes"),
    ):
        add = commands.add_parser(name).add_argument
        for option in options:
            add(option, type=Path, required=True, metavar="FOLDER", help=folders[option])
        add("--every", type=int, default=1, help="2 takes every other page and class")
        add("--seed", type=int, default=1)
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> None:
    args = _arguments(arguments)

    def read(root: Path) -> Classes:
        folders = sorted(path for path in root.iterdir() if path.is_dir())
        if not folders:
            raise SystemExit(f"{root} holds no folder of pictures")
        return [_pictures(folder) for folder in folders[:: args.every]]

    classes, rng = read(args.classes), np.random.default_rng(args.seed)
    if args.command == "means":
        photos = [image for images in read(args.photos) for image in images]
        textures = [first for first, *_ in classes]
        columns, gabor = (
            [mean_vector(method, photos), sharpening(method, textures)]
            for method in (TEXTURE, Gabor())
        )
        print("gabor, by scale", np.reshape(gabor, (2, 4, 6)).mean(axis=2).round(1).tolist())
    else:
        pages = [halves(page) for page in _pictures(args.pages)[:: args.every]]
        if len(pages) < 5:
            raise SystemExit(f"it takes 5 pages or more, and {args.pages} gives {len(pages)}")
        if args.command == "stored":
            columns = [fit_stored(pages, classes, read(args.subjects), rng)]
        else:
            columns = [fit_camera(pages, classes, rng)]
    for name, *numbers in zip(FEATURES, *columns, strict=True):
        print(f"{name:16}", *(f"{number:9.3f}" for number in numbers))


if __name__ == "__main__":
    main()
