"""`metadata`: the fields that searches filter and group by."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from emdex.errors import NotFound
from emdex_services.cli import notation
from emdex_services.cli.groups import grouped
from emdex_services.cli.options import Csv, Json, Name, Target
from emdex_services.cli.output import counted, print_json, print_line, print_rows, say

_UNKNOWN_SHOWN = 20

app = typer.Typer(help="Load, set and list the images' metadata.", no_args_is_help=True)


@app.command()
@grouped
def load(
    name: Name,
    file: Annotated[Path, Argument(metavar="FILE", help="A row for each image, under a header.")],
    target: Target,
    key_column: Annotated[
        str | None, Option(metavar="HEADER", help="The column that names images, if not found.")
    ] = None,
    text: Annotated[
        list[str] | None, Option(metavar="HEADER", help="Keep this column as it is written.")
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, Option(help="Where 1,234 is in doubt.")
    ] = None,
    dates: Annotated[
        Literal["day-first", "month-first"] | None, Option(help="Where 01/02/2024 is in doubt.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="If neither Unicode nor Western: cp1250, cp932...")
    ] = None,
    as_json: Json = False,
) -> None:
    """Set metadata from a CSV file. A faulty file changes nothing."""
    with target.collection(name) as collection:
        report = collection.load_metadata(
            file, key_column=key_column, text=text, decimal=decimal, dates=dates, encoding=encoding
        )
    if as_json:
        unknown = [{"line": line, "name": name} for line, name in report.unknown.items()]
        return print_json({**vars(report), "unknown": unknown})
    read_as = (
        ""
        if report.encoding.lower().startswith(("utf", "ascii"))
        else f", reading the file as {report.encoding}"
    )
    print_line(f"Set {', '.join(report.fields)} for {counted(report.updated, 'image')}{read_as}.")
    if report.unknown:
        print_line(f"Left out {counted(len(report.unknown), 'row')} naming no indexed image:")
    for line, written in islice(report.unknown.items(), _UNKNOWN_SHOWN):
        print_line(f"  line {line}: {written or '(no name)'}")
    if len(report.unknown) > _UNKNOWN_SHOWN:
        say("--json lists them all.")
    return None


@app.command("set")
@grouped
def set_fields(
    name: Name,
    key: Annotated[str, Argument(metavar="KEY", help="The image.")],
    fields: Annotated[list[str], Argument(metavar="FIELD=VALUE", help="FIELD= removes one.")],
    target: Target,
) -> None:
    """Set fields of one image."""
    pairs = [notation.pair(text, "FIELD=VALUE") for text in fields]
    with target.collection(name) as collection:
        if key not in collection.keys(key):
            raise NotFound(f"{name!r} has no image with the key {key!r}")
        values: dict[str, Any] = {f: notation.number_or_text(v) if v else None for f, v in pairs}
        collection.set_metadata({key: values})


@app.command("list")
@grouped
def list_images(
    name: Name,
    target: Target,
    prefix: Annotated[str, Option(metavar="TEXT", help="Only keys that start so.")] = "",
    csv: Csv = None,
    as_json: Json = False,
) -> None:
    """List the images with their metadata."""
    with target.collection(name) as collection:
        images = {image.key: image.metadata for image in collection.images(prefix)}
    fields = sorted({field for metadata in images.values() for field in metadata})
    header = ["key", *("metadata key" if field == "key" else field for field in fields)]
    rows = [[key, *map(metadata.get, fields)] for key, metadata in images.items()]
    print_rows(header, rows, csv, images if as_json else None)
