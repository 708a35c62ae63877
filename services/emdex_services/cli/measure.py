"""How much of each image shows a material, and where: `coverage` and `mask`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from emdex.errors import InvalidRequest
from emdex.tables.writing import Cell
from emdex_services.cli import notation
from emdex_services.cli.filters import FilterOptions
from emdex_services.cli.groups import grouped
from emdex_services.cli.marks import No, Yes
from emdex_services.cli.options import Csv, InPixels, Json, Name, Target
from emdex_services.cli.output import print_line, print_rows, say
from emdex_services.cli.query import MatchingOptions, PartOptions, Tolerance

if TYPE_CHECKING:
    from emdex.api.part import Part
    from emdex.schema.search import GroupShare


def _column_names(parts: list["Part"]) -> list[str]:
    names = [p.material if isinstance(p.material, str) else "coverage" for p in parts]
    clash = len({"key", *names}) <= len(names)
    return [f"{name} {n}" for n, name in enumerate(names, 1)] if clash else names


def _cell(amount: float | None, exact: bool, unit: str | None = None) -> Cell:
    return amount if exact or amount is None else f"{amount:,.6g}" if unit else f"{amount:.1%}"


def _print_groups(
    field: str, columns: dict[str, list["GroupShare"]], csv: Path | None, as_json: bool
) -> None:
    header = [field, "images", *(f"{n}{end}" for n in columns for end in ("", " low", " high"))]
    rows: dict[str | None, list[Cell]] = {}
    for groups in columns.values():
        for group in groups:
            shares = (_cell(share, bool(csv)) for share in (group.mean, group.low, group.high))
            rows.setdefault(group.value, [group.value, group.images]).extend(shares)
    whole = [row for row in rows.values() if len(row) == len(header)]
    print_rows(header, whole, csv, columns if as_json else None)
    if not csv and not as_json:
        say("Low and high bound the mean with 95% confidence, if the images are a fair sample.")


@grouped
def coverage(
    name: Name,
    parts: PartOptions,
    matching: MatchingOptions,
    filters: FilterOptions,
    target: Target,
    group_by: Annotated[
        str | None,
        Option(metavar="FIELD", help="A row for each value: its mean, and a 95% interval."),
    ] = None,
    at_least: Annotated[
        str, Option(metavar="SHARE", help="Only images with this much of the first: 0.2 or 20%.")
    ] = "0",
    area: Annotated[
        str | None,
        Option(metavar="UNIT", help="Areas in place of shares: nm, um, mm or m, squared."),
    ] = None,
    tolerance: Tolerance = None,
    csv: Csv = None,
    as_json: Json = False,
) -> None:
    """Measure how much of each image shows one or more materials.

    \b
      emdex coverage alloy --material carbide --material ferrite --csv shares.csv
      emdex coverage alloy --material carbide --group-by sample
    """
    wanted, least = parts.build(), notation.share(at_least, "--at-least")
    if not 0 <= least <= 1:
        raise InvalidRequest(f"--at-least is a share such as 0.2 or 20%, not {at_least!r}")
    if least and group_by:
        raise InvalidRequest("--at-least would bias the means of --group-by: give one of them")
    if area and (least or group_by):
        raise InvalidRequest("--at-least and --group-by work on shares, so they take no --area")
    parts.spare(csv)
    plain = any(part.material is None for part in wanted)
    asked = {
        column: (part, None if plain and part.material else tolerance)
        for column, part in zip(_column_names(wanted), wanted, strict=True)
    }
    with target.collection(name) as collection:
        options = matching.options() | filters.options()
        if group_by:
            from emdex.schema.filters import field_named

            field = field_named(group_by, collection.info().fields)
            groups = {n: collection.coverage_by(field, *ask, **options) for n, ask in asked.items()}
            return _print_groups(field, groups, csv, as_json)
        if area:
            columns = {
                f"{n} {area}2": collection.areas(p, area, t, **options)
                for n, (p, t) in asked.items()
            }
        else:
            columns = {n: collection.coverage(*ask, **options) for n, ask in asked.items()}
    first, *others = columns.values()
    keys = sorted((key for key in first if first[key] >= least), key=lambda key: -first[key])
    rows = [[key, *(_cell(c.get(key), bool(csv), area) for c in columns.values())] for key in keys]
    shown: dict[str, Any] = {
        key: {n: c.get(key) for n, c in columns.items()} if others else first[key]
        for key in (keys if as_json else ())
    }
    return print_rows(["key", *columns], rows, csv, shown if as_json else None)


@grouped
def mask(
    name: Name,
    key: Annotated[str, Argument(metavar="KEY", help="The stored image.")],
    out: Annotated[Path, Option("--out", "-o", metavar="FILE", help="A .png, .tif or .geojson.")],
    matching: MatchingOptions,
    target: Target,
    material: Annotated[str | None, Option(metavar="NAME", help="A saved material.")] = None,
    yes: Yes = None,
    no: No = None,
    page: Annotated[int, Option(metavar="N", help="Of a file with several, from 0.")] = 0,
    box: Annotated[str | None, Option(metavar="X,Y,W,H", help="Only this area.")] = None,
    overlay: Annotated[
        bool, Option("--overlay", help="Save the picture, with the material outlined.")
    ] = False,
    soft: Annotated[bool, Option("--soft", help="Keep the greys between no and yes.")] = False,
    in_pixels: InPixels = False,
) -> None:
    """Save where in an image a material shows: white there, and black elsewhere.

    \b
      emdex mask alloy B2/002.tif --material carbide --out carbide.png
    """
    if (material is None) == (not yes and not no):
        raise InvalidRequest("give either a --material, or marks with --yes and --no")
    parts = PartOptions(material=[material] if material else None, yes=yes, no=no)
    parts.spare(out)
    area = None if box is None else notation.numbers(box, "--box", "X,Y,W,H")
    with target.collection(name) as collection:
        source = Path(collection.info().settings.source, key)
        if out.exists() and source.exists() and out.samefile(source):
            raise InvalidRequest(f"{out} is the image itself: save under another name")
        share = collection.save_mask(
            key,
            parts.only(),
            out,
            overlay=overlay,
            soft=soft,
            in_pixels=in_pixels,
            page=page,
            box=area,
            **matching.options(),
        )
    print_line(f"{key}: {share:.1%}")
    say(f"Saved {out}")
