"""Precision-recall curves as a picture."""

from __future__ import annotations

import io
import math
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from emdex.errors import InvalidRequest
from emdex.evaluation.report import Evaluation, Score
from emdex.paths import expanded

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FORMATS = ("png", "svg", "pdf")
_MOST_CLASSES = 20
_COLUMNS = 5
_TITLE_LENGTH = 22
_LINES = ("solid", "dashed", "dashdot", "dotted")
# Names are never read as mathematics or TeX, whatever the user's matplotlibrc says.
_STYLE = {"text.parse_math": False, "svg.fonttype": "none", "font.size": 9}


def picture_format(path: str | os.PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()[1:]) not in _FORMATS:
        raise InvalidRequest(f"the name of the picture must end in .png, .svg or .pdf: {path}")
    return suffix


def save_curves(evaluation: Evaluation, path: str | os.PathLike[str]) -> None:
    """Draw each method's precision-recall curve, over all queries and for the 20 largest classes.

    Parameters
    ----------
    evaluation
        From `evaluate`.
    path
        It ends in `.png`, `.svg` or `.pdf`.

    Raises
    ------
    InvalidRequest
        If it ends otherwise, or cannot be written.

    Examples
    --------
    >>> from emdex.evaluation import evaluate, save_curves
    >>> import shutil
    >>> for folder in ("sorted/a", "sorted/b"):
    ...     _ = shutil.copytree("photos", folder)
    >>> classes = library.create_collection("classes", source="sorted/", methods=["moments"])
    >>> _ = classes.index().wait()
    >>> save_curves(evaluate(classes), "curves.svg")
    """
    import matplotlib.style

    kind, picture = picture_format(path), io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        _figure(evaluation).savefig(picture, format=kind, dpi=120)
    try:
        expanded(path).write_bytes(picture.getvalue())
    except OSError as error:
        raise InvalidRequest(f"cannot write {path}: {error.strerror}") from None


def _figure(evaluation: Evaluation) -> Figure:
    from matplotlib.figure import Figure  # pyplot would choose a backend for the whole process

    methods, classes = evaluation.methods, evaluation.methods[0].classes
    largest = sorted(range(len(classes)), key=lambda at: -classes[at].images)[:_MOST_CLASSES]
    rows = math.ceil(len(largest) / _COLUMNS)
    figure = Figure(figsize=(10, 5 + 1.9 * rows), layout="constrained")
    above, below = figure.subfigures(2, 1, squeeze=False, height_ratios=(5, 1.9 * rows)).flat

    overall = above.subplots()
    _draw(overall, methods, evaluation.cutoff)
    overall.set(xlabel="recall (%)", ylabel="precision (%)")
    overall.set_title(
        f"{evaluation.collection}: {evaluation.queries:,} queries, hits 1 to {evaluation.depth:,}; "
        f"dots mark hit {evaluation.cutoff:,}"
    )
    labels = [
        f"{method.method} ({evaluation.map_label} {100 * method.mean_average_precision:.1f})"
        for method in methods
    ]
    overall.legend(overall.lines, labels)

    if len(largest) < len(classes):
        below.suptitle(f"The {len(largest)} largest of {len(classes):,} classes with queries")
    for place, at in enumerate(sorted(largest), start=1):
        panel = below.add_subplot(rows, min(_COLUMNS, len(largest)), place)
        _draw(panel, [method.classes[at] for method in methods], evaluation.cutoff)
        panel.set_title(_title(classes[at].name), fontsize=9)
    return figure


def _draw(axes: Axes, scores: Sequence[Score], cutoff: int) -> None:
    for at, score in enumerate(scores):
        axes.plot(
            [100 * recall for recall in score.curve.recall],
            [100 * precision for precision in score.curve.precision],
            linestyle=_LINES[at % len(_LINES)],
            marker="o",
            markersize=4,
            markevery=[score.curve.ranks.index(cutoff)],
            clip_on=False,
        )
    # Classes much larger than the depth reach only a little recall.
    reached = max(score.curve.recall[-1] for score in scores)
    axes.set(xlim=(0, min(100, 110 * reached) or 100), ylim=(0, 100))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)


def _title(name: str) -> str:
    """The end of a long path tells classes apart. Control characters would break an SVG."""
    short = name if len(name) <= _TITLE_LENGTH else "…" + name[1 - _TITLE_LENGTH :]
    return "".join(letter if letter.isprintable() else " " for letter in short)
