"""`emdex evaluate`: which way of searching suits a collection."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emdex.errors import InvalidRequest
from emdex.paths import expanded
from emdex.tables.writing import Cell
from emdex_services.cli import evaluate_photos
from emdex_services.cli.evaluate_photos import PhotoOptions
from emdex_services.cli.groups import grouped
from emdex_services.cli.meter import counts, meter
from emdex_services.cli.notation import method_choice
from emdex_services.cli.options import Csv, Json, Name, Target
from emdex_services.cli.output import counted, is_stream, print_json, print_table, save_csv, say

if TYPE_CHECKING:
    from emdex.evaluation.report import Evaluation, Fit, MethodScore, Score

_CSV_HEADER = (
    "set", "method", "class", "queries", "cutoff", "precision", "recall", "depth",
    "mean_average_precision",
)  # fmt: skip


@dataclass(frozen=True)
class ClassOptions:
    cutoff: Annotated[
        int, typer.Option("-k", "--cutoff", help="Hits that count for precision and recall.")
    ] = 10
    queries: Annotated[int, typer.Option(help="The most images to use as queries.")] = 300
    depth: Annotated[
        int | None,
        typer.Option(help="Hits that count for average precision; otherwise 1,000."),
    ] = None
    seed: Annotated[int, typer.Option(help="Another seed draws other queries.")] = 0
    fit: Annotated[
        bool, typer.Option("--fit", help="Find fusion weights, and score them on other queries.")
    ] = False
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw precision-recall curves: .png, .svg or .pdf."),
    ] = None


@grouped
def evaluate(
    name: Name,
    outside: PhotoOptions,
    classes: ClassOptions,
    target: Target,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=WEIGHT,...]",
            help="A method or a fusion; repeat it to compare several. Otherwise all are compared.",
        ),
    ] = None,
    csv: Csv = None,
    as_json: Json = False,
) -> None:
    """Compare methods: by photos from outside, or on a collection whose folders are classes.

    \b
      emdex evaluate fabrics --photos sent/ --field sku --sheet misses.png
      emdex evaluate stones --fit --plot curves.png
    """
    from emdex import evaluation

    _check(outside, classes, csv)
    methods = [method_choice(text) for text in method or ()]
    sets = list(map(evaluate_photos.option_set, outside.options or ()))
    with target.open() as library:
        collection = library.collection(name)
        if outside.photos:
            with _progress(name) as progress:
                found = evaluation.evaluate_photos(
                    collection,
                    outside.photos,
                    methods,
                    labels=outside.labels,
                    field=outside.field,
                    options=sets,
                    progress=progress,
                )
            if not is_stream(csv):
                print_json(found) if as_json else evaluate_photos.print_report(found, target)
            if csv:
                save_csv(csv, evaluate_photos.CSV_HEADER, evaluate_photos.csv_rows(found))
            if outside.sheet:
                evaluation.save_misses(collection, found, outside.sheet)
                say(f"Saved {outside.sheet}")
            elif found.misses:
                say(f"--sheet misses.png shows the {counted(len(found.misses), 'miss', 'misses')}.")
            return
        with _progress(name) as progress:
            asked = {key: value for key, value in asdict(classes).items() if key != "plot"}
            report = evaluation.evaluate(collection, methods, **asked, progress=progress)
    if not is_stream(csv):
        (print_json if as_json else _print_report)(report)
    if csv:
        save_csv(csv, _CSV_HEADER, _csv_rows(report))
    if classes.plot:
        evaluation.save_curves(report, classes.plot)
        say(f"Saved {classes.plot}")


def _check(outside: PhotoOptions, classes: ClassOptions, csv: Path | None) -> None:
    """A slip in a file's name should not cost the whole run."""
    from emdex.display.sheet import FORMATS
    from emdex.evaluation.curves import picture_format

    unused = classes if outside.photos else outside
    for field in fields(unused):
        if getattr(unused, field.name) != field.default:
            fault = "does not go with" if outside.photos else "needs"
            raise InvalidRequest(f"--{field.name} {fault} --photos")
    for path in filter(None, (classes.plot, outside.sheet, csv)):
        outside.spare(path)
        if not expanded(path).parent.is_dir():
            raise InvalidRequest(f"cannot write {path}: there is no folder {path.parent}")
    if classes.plot:
        picture_format(classes.plot)
    if outside.sheet and outside.sheet.suffix.lower() not in FORMATS:
        raise InvalidRequest(f"{outside.sheet} must end in one of {', '.join(FORMATS)}")


@contextmanager
def _progress(name: str) -> Iterator[Callable[[int, int], None]]:
    with meter() as show:
        began = time.perf_counter()

        def progress(done: int, total: int) -> None:
            rate = done / (time.perf_counter() - began)
            said = counts(done, total, "searches", rate, (total - done) / rate)
            show(f"Evaluating {name}", done, total, said)

        yield progress


def _percent(share: float) -> str:
    return f"{100 * share:.1f}"


def _pair(score: "Score") -> str:
    return f"{_percent(score.precision):>5} / {_percent(score.recall):>5}"


def _print_report(report: "Evaluation") -> None:
    print(f"Precision / recall (%) down to hit {report.cutoff:,}\n")
    print_table(
        ["class", "images", "queries", *(score.method for score in report.methods)],
        [
            [row[0].name, row[0].images, row[0].queries, *map(_pair, row)]
            for row in zip(*(score.classes for score in report.methods), strict=True)
        ],
    )
    classes = counted(report.classes, "class", "classes")
    print(f"\n{report.collection}: {report.images:,} images, {classes}")
    for note in _notes(report):
        print(note)
    _print_means(report, report.methods)
    if report.fit:
        print(
            f"\nWeights fitted to {counted(report.fit.fitted_queries, 'query', 'queries')}, "
            f"scored on the other {report.fit.fusion.queries:,}"
        )
        _print_means(report, [*report.fit.alone, report.fit.fusion])
        print(f"\n{_verdict(report.fit)}\n\n  --method {report.fit.fusion.method}")


def _notes(report: "Evaluation") -> Iterator[str]:
    if report.unclassified:
        yield (
            f"In no class (at the top, or alone in a folder): {report.unclassified:,}. "
            "These are never queries, and wrong as hits."
        )
    if report.queries == report.images - report.unclassified:
        yield "Queries: every image in a class."
    else:
        asked = counted(len(report.methods[0].classes), "class", "classes")
        yield (
            f"Queries: a sample of {report.queries:,} from {asked} (seed {report.seed}); "
            "+/- is its 95% margin. Use --queries for more."
        )
    if report.ranks_all:
        yield "Depth: the whole ranking."
    else:
        yield f"Depth: the first {report.depth:,} hits of each query. Use --depth for more."


def _print_means(report: "Evaluation", scores: Sequence["MethodScore"]) -> None:
    print()
    print_table(
        ["method", f"precision@{report.cutoff}", f"recall@{report.cutoff}", report.map_label],
        [
            [
                score.method,
                _percent(score.precision),
                _percent(score.recall),
                _percent(score.mean_average_precision)
                + (f" +/- {_percent(score.margin)}" if score.margin else ""),
            ]
            for score in scores
        ],
    )


def _verdict(fit: "Fit") -> str:
    best = max(fit.alone, key=lambda score: score.mean_average_precision).method
    if list(fit.weights) == [best]:
        return f"No fusion was found that beats {best} alone."
    change = f"{100 * fit.gain:+.1f} +/- {_percent(fit.gain_margin)} points of mAP"
    if fit.gain > fit.gain_margin:
        return f"The fusion beats {best} alone: {change}."
    return f"These weights are not shown to beat {best} alone: {change}."


def _csv_rows(report: "Evaluation") -> Iterator[list[Cell]]:
    """A row without a class holds the means over all classes."""
    held_out = [*report.fit.alone, report.fit.fusion] if report.fit else []
    for group, methods in (("all", report.methods), ("held out", held_out)):
        for method in methods:
            scores: dict[str, Score] = {"": method} | {c.name: c for c in method.classes}
            for name, score in scores.items():
                at_cutoff = (report.cutoff, score.precision, score.recall)
                at_depth = (report.depth, score.mean_average_precision)
                yield [group, method.method, name, score.queries, *at_cutoff, *at_depth]
