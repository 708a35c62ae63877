"""Whether a material can be trusted yet, and which parts are most worth marking next."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from emdex.emd.classifier import Classifier
from emdex.emd.prepared import PreparedTable
from emdex.emd.signature import WEIGHT_UNITS, Floats, Mask, Signature
from emdex.images.page import rescaled
from emdex.images.picture import Picture
from emdex.methods.clustered import FeatureMap
from emdex.schema.materials import DoubtfulMark, ReviewReply, Suggestion
from emdex.search.tasks import Doubt
from emdex.search.teacher import Lesson

HeldOut = Literal["pictures", "marks"]

_MOST_DOUBTFUL = 12
_CONTRADICTED = 0.25  # a mark that the others score this far on the wrong side
_ENOUGH_MARKS = 20
_STEADY = 0.1  # of an image; docs/materials.md says what errors went with a lesser drift
_MOST_DRIFTS = 24  # pictures
_BOX = 40  # working pixels a side


def _leaves_both_sides(lesson: Lesson, folds: NDArray[np.intp]) -> bool:
    labels = lesson.examples.labels
    return all(len(np.unique(folds[labels == side])) > 1 for side in (1, -1))


def _advice(
    accuracy: float | None, drift: float | None, held_out: HeldOut | None, marks: int
) -> str:
    if accuracy is None:
        return "Too few marks to check: give at least two of yes and two of no."
    found = f"Right on {accuracy:.0%} of the marks that it had not seen."
    if held_out == "marks" or drift is None:
        return f"{found} Do not trust that yet: put yes and no marks on more than one picture."
    if marks < _ENOUGH_MARKS:
        return f"{found} Do not trust it yet: {marks} marks are few, so go on to {_ENOUGH_MARKS}."
    moves = (
        f"Without its own marks, a picture's share moves by {100 * drift:.0f} points on average."
    )
    if drift < _STEADY:
        return f"{found} {moves} That is steady: look at a few masks, and measure."
    return f"{found} {moves} That is not steady yet: mark more pictures, as suggested."


def _by_mark(lesson: Lesson, folds: NDArray[np.intp], ignored: Mask) -> tuple[Floats, Floats]:
    """When it is held out: how much of each mark is put on its own side, and by what margin."""
    examples, owners = lesson.examples, lesson.owners
    margins = lesson.learner.held_out(folds, ignored[owners]) * examples.labels
    shares = examples.weights / np.bincount(owners, examples.weights)[owners]
    agreement, margin = (np.bincount(owners, shares * each) for each in (margins > 0, margins))
    return agreement.astype(float), margin.astype(float)


def _doubtful(lesson: Lesson, yes: Mask) -> Iterator[DoubtfulMark]:
    """A slip makes its neighbours look wrong too, so each is set aside before the next."""
    ignored = np.zeros(len(yes), bool)
    while ignored.sum() < _MOST_DOUBTFUL:
        agreement, margins = _by_mark(lesson, lesson.owners, ignored)
        has_peers = np.bincount(yes[~ignored], minlength=2)[yes.astype(int)] > 1
        if not (contradicted := (margins < -_CONTRADICTED) & has_peers).any():
            return
        ignored[at := int(np.where(contradicted, margins, np.inf).argmin())] = True
        number = int((yes[:at] == yes[at]).sum())
        yield DoubtfulMark(side="yes" if yes[at] else "no", number=number, agreement=agreement[at])


def _drift(lesson: Lesson, clusters: Callable[[int], Signature]) -> float:
    pictures, changes = lesson.examples.pictures, []
    for picture in np.unique(pictures)[:: -(-(pictures.max() + 1) // _MOST_DRIFTS)]:
        own = clusters(int(lesson.owners[pictures == picture][0]))
        changes.append(
            own.weights @ lesson.learner.change_without(pictures == picture, own.centers)
        )
    return round(float(np.abs(changes).mean()), 6)


def review(
    lesson: Lesson, clusters: Callable[[int], Signature], suggested: list[Suggestion]
) -> ReviewReply:
    """`clusters` gives those of the picture that a mark is on."""
    yes = np.bincount(lesson.owners, lesson.examples.labels) > 0
    ways: dict[HeldOut, NDArray[np.intp]] = {
        "pictures": lesson.examples.pictures,
        "marks": lesson.owners,
    }
    held_out = next((way for way in ways if _leaves_both_sides(lesson, ways[way])), None)
    accuracy, doubtful = None, []
    if held_out:
        agreement, _ = _by_mark(lesson, ways[held_out], np.zeros(len(yes), bool))
        accuracy = round(float(agreement[yes].mean() + agreement[~yes].mean()) / 2, 6)
        doubtful = list(_doubtful(lesson, yes))
    drift = _drift(lesson, clusters) if held_out == "pictures" else None
    advice = _advice(accuracy, drift, held_out, len(yes))
    return ReviewReply(
        accuracy=accuracy,
        drift=drift,
        held_out=held_out,
        advice=advice,
        doubtful=doubtful,
        suggested=suggested,
    )


def most_doubted(table: PreparedTable, classifier: Classifier) -> tuple[Floats, NDArray[np.intp]]:
    """For each row, the cluster that puts most of its share in doubt: that doubt, and its place."""
    costs, offsets = table.costs(classifier), table.table.offsets
    spread = np.sqrt(costs * (1 - costs), dtype=float)
    # This is p (1 - p) at half the log odds, which also reaches clusters that are nearly decided.
    worth = spread / (1 + 2 * spread) * np.sqrt(table.table.weights / WEIGHT_UNITS)
    most = np.maximum.reduceat(worth, offsets[:-1])
    tied = np.flatnonzero(worth == np.repeat(most, np.diff(offsets)))
    return most, tied[tied.searchsorted(offsets[:-1])]


def most_telling(doubts: Sequence[Doubt], lesson: Lesson) -> Iterator[Doubt]:
    if doubts:
        centers, worth = np.array([d.center for d in doubts]), np.array([d.worth for d in doubts])
        yield from map(doubts.__getitem__, lesson.learner.most_telling(centers, worth))


def box_of(doubt: Doubt, gains: Floats, found: FeatureMap, picture: Picture) -> Suggestion:
    """The box that looks most like the doubt's cluster all over."""
    from scipy.ndimage import uniform_filter

    height, width = picture.pixels.shape[:2]
    gaps = np.square(found.values - doubt.center) @ gains**2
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
