"""Whether a material can be trusted yet, and which parts are most worth marking next."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from emdex.emd.classifier import Classifier
from emdex.emd.prepared import PreparedTable
from emdex.emd.signature import WEIGHT_UNITS, Floats, Mask
from emdex.images.page import rescaled
from emdex.images.picture import Picture
from emdex.methods.clustered import FeatureMap
from emdex.schema.materials import DoubtfulMark, ReviewReply, Suggestion
from emdex.search.tasks import Doubt
from emdex.search.teacher import Lesson

HeldOut = Literal["pictures", "marks"]

_MOST_FOLDS, _MOST_DOUBTFUL = 50, 12
_DOUBTFUL = 0.25  # a mark of which the others put less than this on its side
_ENOUGH_MARKS = 20
_GOOD, _FAIR = 0.85, 0.7
_SCENE = 4096  # working pixels: parts of a slide this far apart count as two pictures
_BOX = 40  # working pixels a side


def _folds(lesson: Lesson, yes: Mask) -> tuple[HeldOut, NDArray[np.intp]] | None:
    """The fold of each mark. Holding one out must leave marks on both sides."""
    numbers: dict[Hashable, int] = {}
    scenes = [(mark.picture, *(at // _SCENE for at in mark.corner)) for mark in lesson.marks]
    pictures = np.array([numbers.setdefault(scene, len(numbers)) for scene in scenes])
    ways: dict[HeldOut, NDArray[np.intp]] = {"pictures": pictures, "marks": np.arange(len(yes))}
    for held_out, units in ways.items():
        folds = units % _MOST_FOLDS
        if all(len(set(folds[yes == side].tolist())) > 1 for side in (True, False)):
            return held_out, folds
    return None


def _advice(accuracy: float | None, held_out: HeldOut | None, marks: int) -> str:
    if accuracy is None:
        return "Too few marks to check: give at least two of yes and two of no."
    found = f"Right on {accuracy:.0%} of the marks that it had not seen."
    if held_out == "marks":
        return f"{found} Do not trust that yet: put yes and no marks on more than one picture."
    if marks < _ENOUGH_MARKS:
        return f"{found} Do not trust it yet: {marks} marks are few, so go on to {_ENOUGH_MARKS}."
    if accuracy >= _GOOD:
        return f"{found} That is good: look at a few masks, and measure."
    if accuracy >= _FAIR:
        return f"{found} That is fair: look at a few masks, and mark where they are wrong."
    return f"{found} That is weak: check the doubtful marks, and add marks like them."


def _by_mark(lesson: Lesson, folds: NDArray[np.intp], ignored: Mask) -> tuple[Floats, Floats]:
    """When it is held out: how much of each mark is put on its own side, and by what margin."""
    examples, owners = lesson.examples, lesson.owners
    margins = lesson.learner.held_out(folds[owners], ignored[owners]) * examples.labels
    shares = examples.weights / np.bincount(owners, examples.weights)[owners]
    agreement, margin = (np.bincount(owners, shares * each) for each in (margins > 0, margins))
    return agreement.astype(float), margin.astype(float)


def _doubtful(lesson: Lesson, yes: Mask) -> Iterator[DoubtfulMark]:
    """A slip makes its neighbours look wrong too, so each is set aside before the next."""
    folds, ignored = np.arange(len(yes)) % _MOST_FOLDS, np.zeros(len(yes), bool)
    while ignored.sum() < _MOST_DOUBTFUL:
        agreement, margins = _by_mark(lesson, folds, ignored)
        has_peers = np.bincount(yes[~ignored], minlength=2)[yes.astype(int)] > 1
        contradicted = (agreement < _DOUBTFUL) & has_peers & ~ignored
        if not contradicted.any():
            return
        ignored[at := int(np.where(contradicted, margins, np.inf).argmin())] = True
        number = int((yes[:at] == yes[at]).sum())
        yield DoubtfulMark(side="yes" if yes[at] else "no", number=number, agreement=agreement[at])


def review(lesson: Lesson, suggested: list[Suggestion]) -> ReviewReply:
    yes = np.bincount(lesson.owners, lesson.examples.labels) > 0
    accuracy, held_out, doubtful = None, None, []
    if split := _folds(lesson, yes):
        held_out, folds = split
        agreement, _ = _by_mark(lesson, folds, np.zeros(len(yes), bool))
        accuracy = round(float(agreement[yes].mean() + agreement[~yes].mean()) / 2, 6)
        doubtful = list(_doubtful(lesson, yes))
    advice = _advice(accuracy, held_out, len(yes))
    return ReviewReply(
        accuracy=accuracy, held_out=held_out, advice=advice, doubtful=doubtful, suggested=suggested
    )


def most_doubted(table: PreparedTable, classifier: Classifier) -> tuple[Floats, NDArray[np.intp]]:
    """For each row, the cluster that puts most of its share in doubt: that doubt, and its place."""
    costs, offsets = table.costs(classifier), table.table.offsets
    worth = (costs * (1 - costs)).astype(float) * table.table.weights / WEIGHT_UNITS
    most = np.maximum.reduceat(worth, offsets[:-1])
    tied = np.flatnonzero(worth == np.repeat(most, np.diff(offsets)))
    return most, tied[tied.searchsorted(offsets[:-1])]


def unlike(doubts: Sequence[Doubt], classifier: Classifier) -> Iterator[Doubt]:
    """In order of worth, less what an answer to the earlier ones would already tell."""
    centers = np.array([doubt.center * classifier.gains for doubt in doubts])
    worth = np.array([doubt.worth for doubt in doubts])
    for _ in doubts:
        at = int(worth.argmax())
        yield doubts[at]
        known = np.exp(-np.abs(centers - centers[at]).sum(axis=1))
        worth = np.where(worth < 0, worth, worth * (1 - known))
        worth[at] = -1


def box_of(doubt: Doubt, gains: Floats, found: FeatureMap, picture: Picture) -> Suggestion:
    """The box that looks most like the doubt's cluster all over."""
    from scipy.ndimage import uniform_filter

    height, width = picture.pixels.shape[:2]
    gaps = np.abs(found.values - doubt.center) @ gains
    hidden = found.areas((height, width), picture.opaque) == 0
    cells = [max(round(_BOX / side), 1) for side in found.cell]
    means = uniform_filter(np.where(hidden, gaps.max() + 1, gaps), cells, mode="nearest")
    middle = (
        np.array(np.unravel_index(np.where(hidden, np.inf, means).argmin(), means.shape)) + 0.5
    ) * found.cell
    sides = np.minimum(_BOX, (height, width))
    corner = np.clip(middle - sides / 2, 0, (height, width) - sides)
    x, y, w, h = rescaled((*corner[::-1], *sides[::-1]), (width, height), picture.extent[2:])
    box = int(x + picture.extent[0]), int(y + picture.extent[1]), max(int(w), 1), max(int(h), 1)
    return Suggestion(key=doubt.image.key, page=doubt.page, box=box)
