"""`emdex evaluate --photos`: how well photos from outside find their products."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from emdex.errors import InvalidRequest
from emdex.paths import expanded
from emdex.tables.writing import Cell
from emdex_services.cli import notation
from emdex_services.cli.options import Target
from emdex_services.cli.output import counted, print_line, print_table

if TYPE_CHECKING:
    from emdex.evaluation.photo_report import PhotoEvaluation, PhotoScore, Rate

_RATES = ("first", "top5", "passed", "false_hits")
CSV_HEADER = (
    "method", "options", "max_distance",
    *(rate + end for rate in _RATES for end in ("", "_low", "_high")),
)  # fmt: skip
_NAMED = 5  # of the labels or files in a note


@dataclass(frozen=True)
class PhotoOptions:
    photos: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Search with these photos, in a folder for each product."),
    ] = None
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="In place of folders, a CSV of photo and label.")
    ] = None
    field: Annotated[
        str | None,
        Option("--field", metavar="FIELD", help="Labels are its values, not keys or folders."),
    ] = None
    options: Annotated[
        list[str] | None,
        Option(metavar="SET", help="To try, as any-scale,fraction=30% or none; repeat it."),
    ] = None
    sheet: Annotated[
        Path | None, Option(metavar="FILE", help="Save the misses as a contact sheet.")
    ] = None

    def spare(self, path: Path) -> None:
        """Refuse to save over the labels or a photo."""
        target = expanded(path).resolve()
        read = [expanded(given).resolve() for given in (self.photos, self.labels) if given]
        if target.exists() and any(map(target.is_relative_to, read)):
            raise InvalidRequest(f"{path} is among the photos and labels: save it elsewhere")


def option_set(text: str) -> dict[str, Any]:
    """From `any-scale,fraction=30%`, or from the switches as `search` takes them."""
    options: dict[str, Any] = {}
    for piece in text.replace("--", ",").split(","):
        name, *values = piece.replace("=", " ").split() or ["none"]
        name = name.replace("-", "_").replace("color", "colour")
        if name in ("fraction", "colour"):
            options[name] = notation.share(" ".join(values), f"{name} in --options")
        elif values:
            raise InvalidRequest(f"--options takes a set such as any-scale,colour=0, not {text!r}")
        elif name != "none":
            options[name] = True
    return options


def _switches(options: Mapping[str, bool | float]) -> list[str]:
    words = []
    for name, value in options.items():
        words += [f"--{name.replace('_', '-')}", *([] if value is True else [f"{value:g}"])]
    return words


def _names(score: "PhotoScore") -> list[str]:
    from emdex.evaluation.report import method_text

    return [method_text(score.method), " ".join(_switches(score.options)) or "none"]


def _rate(rate: "Rate") -> str:
    return f"{100 * rate.share:5.1f} ({100 * rate.low:.0f}-{100 * rate.high:.0f})"


def _some(names: Iterable[str]) -> str:
    listed = sorted(names)
    return ", ".join(listed[:_NAMED]) + ", ..." * (len(listed) > _NAMED)


def _notes(report: "PhotoEvaluation") -> Iterator[str]:
    present = [photo.product for photo in report.photos if photo.product]
    products = counted(len(set(present)), "product")
    yield f"{report.collection}: {counted(len(present), 'photo')} of {products}"
    if absent := [photo.label or photo.name for photo in report.photos if not photo.product]:
        yield f"Not in the catalogue: {counted(len(absent), 'photo')} of {_some(set(absent))}"
    if copies := sum(outcome.distance == 0 for outcome in report.best.outcomes):
        yield f"Copies of catalogue pictures, which flatter every rate: {copies:,}"
    for name, reason in list(report.skipped.items())[:_NAMED]:
        yield f"Skipped {name}: {reason}"
    if len(report.skipped) > _NAMED:
        yield f"Skipped {len(report.skipped) - _NAMED:,} more; --json lists all"


def _advice(report: "PhotoEvaluation", target: Target) -> Iterator[str]:
    from emdex.evaluation.rates import ONE_IN

    best = report.best
    search = ["search", report.collection, "PHOTO", "--method", _names(best)[0]]
    search += [*_switches(best.options), *(["--group-by", report.field] if report.field else [])]
    yield f"The best puts the product first for {best.first.count:,} of {best.first.photos:,}:"
    yield from ("", f"  {target.command(*search)}", "")
    if best.max_distance is None:
        yield "No distance keeps absent products out: photos match other products exactly."
        return
    false = best.false_hits
    yield 'To answer "we don\'t sell this" when there is no hit:'
    yield from ("", f"  {target.command(*search, '--max-distance', str(best.max_distance))}", "")
    yield (
        f"Then {best.passed.count:,} of {best.passed.photos:,} still find their product first. "
        f"With their product absent, {false.count:,} of {false.photos:,} get a hit; "
        f"of other photos, {false.low:.0%} to {false.high:.0%} may."
    )
    if false.photos < ONE_IN - 1:
        yield f"It takes {ONE_IN - 1} photos or more to aim at 5%."


def print_report(report: "PhotoEvaluation", target: Target) -> None:
    for note in _notes(report):
        print_line(note)
    print("\nPercent of the photos of present products, with 95% intervals\n")
    print_table(
        ["method", "options", "first hit", "top 5", "max distance", "then pass", "first hits are"],
        [
            [
                *_names(score),
                *map(_rate, (score.first, score.top5)),
                None if score.max_distance is None else f"{score.max_distance:.4f}",
                _rate(score.passed),
                "best" if score is report.best else "worse" if score.behind else "not shown worse",
            ]
            for score in report.scores
        ],
    )
    for line in ("", *_advice(report, target)):
        print_line(line)


def csv_rows(report: "PhotoEvaluation") -> Iterator[Sequence[Cell]]:
    for score in report.scores:
        rates = (getattr(score, name) for name in _RATES)
        figures = (figure for rate in rates for figure in (rate.share, rate.low, rate.high))
        yield [*_names(score), score.max_distance, *figures]
