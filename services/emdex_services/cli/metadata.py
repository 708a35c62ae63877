"""`metadata`: the fields that searches filter and group by."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from emdex.errors import NotFound
from emdex_services.cli import notation
from emdex_services.cli.filters import FilterOptions
from emdex_services.cli.groups import grouped
from emdex_services.cli.options import Csv, Json, Name, Target
from emdex_services.cli.output import counted, print_json, print_line, print_rows, say

_UNKNOWN_SHOWN = 20

Contains = Annotated[
    str, Option(metavar="TEXT", help="Only keys with this in them, in any letter case.")
]
Join = Annotated[
    str | None,
    Option(metavar="FIELD", help="Name this field's values, not images: for all that have one."),
]

app = typer.Typer(help="Load, set, list and count the images' metadata.", no_args_is_help=True)


@app.command()
@grouped
def load(
    name: Name,
    file: Annotated[Path, Argument(metavar="FILE", help="CSV or .xlsx, with a header.")],
    target: Target,
    join: Join = None,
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
    """Set metadata from a sheet. A faulty file changes nothing."""
    with target.collection(name) as collection:
        report = collection.load_metadata(
            file,
            join=join,
            key_column=key_column,
            text=text,
            decimal=decimal,
            dates=dates,
            encoding=encoding,
        )
    if as_json:
        unknown = [{"line": line, "name": name} for line, name in report.unknown.items()]
        return print_json({**vars(report), "unknown": unknown})
    print_line(f"Set {', '.join(report.fields)} for {counted(report.updated, 'image')}.")
    if report.sample:
        remedy = "" if encoding else " If that is garbled, load it again with --encoding."
        print_line(f"Read the file as {report.encoding}, which gives {report.sample!r}.{remedy}")
    rows = counted(len(report.unknown), "row")
    if report.unknown and join:
        print_line(f"No indexed image has the {join} of {rows}; any that gets it takes its row:")
    elif report.unknown:
        print_line(f"Left out {rows} naming no indexed image:")
    for line, written in islice(report.unknown.items(), _UNKNOWN_SHOWN):
        print_line(f"  line {line}: {written or '(no name)'}")
    if len(report.unknown) > _UNKNOWN_SHOWN:
        say("--json lists them all.")
    return None


@app.command("set")
@grouped
def set_fields(
    name: Name,
    key: Annotated[str, Argument(metavar="KEY", help="The image, or with --join a value.")],
    fields: Annotated[list[str], Argument(metavar="FIELD=VALUE", help="FIELD= removes one.")],
    target: Target,
    join: Join = None,
) -> None:
    """Set fields of one image, or of all with one value."""
    pairs = [notation.pair(text, "FIELD=VALUE") for text in fields]
    with target.collection(name) as collection:
        if not join and key not in collection.keys(key) and key not in collection._unread():
            raise NotFound(f"{name!r} has no image with the key {key!r}")
        values = {field: text or None for field, text in pairs}
        if collection.set_metadata({key: values}, join=join, typed=True).unknown:
            say(f"No indexed image has the {join} {key!r} yet.")


@app.command("list")
@grouped
def list_images(
    name: Name,
    target: Target,
    filters: FilterOptions,
    contains: Contains = "",
    csv: Csv = None,
    as_json: Json = False,
) -> None:
    """List the images with their metadata."""
    with target.collection(name) as collection:
        found = collection.images(contains=contains, **filters.options())
        images = {image.key: image.metadata for image in found}
    fields = sorted({field for metadata in images.values() for field in metadata})
    header = ["key", *("metadata key" if field == "key" else field for field in fields)]
    rows = [[key, *map(metadata.get, fields)] for key, metadata in images.items()]
    print_rows(header, rows, csv, images if as_json else None)


@app.command("values")
@grouped
def list_values(
    name: Name,
    field: Annotated[str, Argument(metavar="FIELD", help="Such as supplier.")],
    target: Target,
    filters: FilterOptions,
    contains: Contains = "",
    csv: Csv = None,
    as_json: Json = False,
) -> None:
    """Count the images that have each value of a field."""
    with target.collection(name) as collection:
        counts = collection.values(field, contains=contains, **filters.options())
    shown = [{"value": value, "images": images} for value, images in counts]
    print_rows([field, "images"], [list(row) for row in counts], csv, shown if as_json else None)
