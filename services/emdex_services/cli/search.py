"""Questions about a texture: `search`, `batch`, `explain`, `signature` and `pages`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emdex.errors import InvalidRequest
from emdex_services.cli import notation
from emdex_services.cli.filters import FilterOptions
from emdex_services.cli.groups import grouped
from emdex_services.cli.hits import show_hits, show_results
from emdex_services.cli.jobs import show_submitted
from emdex_services.cli.options import Csv, InPixels, Json, Name, NoWait, Target
from emdex_services.cli.output import (
    print_json,
    print_line,
    print_rows,
    say,
)
from emdex_services.cli.progress import check_no_wait, exit_unless_succeeded, follow
from emdex_services.cli.query import MatchingOptions, PartOptions, RankingOptions


@grouped
def search(
    name: Name,
    parts: PartOptions,
    ranking: RankingOptions,
    matching: MatchingOptions,
    filters: FilterOptions,
    target: Target,
    sheet: Annotated[Path | None, Option(metavar="FILE", help="Save a contact sheet.")] = None,
    geojson: Annotated[
        Path | None, Option(metavar="FILE", help="Save the hits' boxes for QGIS or QuPath.")
    ] = None,
    in_pixels: InPixels = False,
    csv: Csv = None,
    as_json: Json = False,
) -> None:
    """Find the images that contain a texture.

    For several parts, name several pictures or give several boxes on one, and a --fraction for
    each in the same order.

    \b
      emdex search rugs room.jpg --box 40,60,200,120 --fraction 0.2 -k 12
      emdex search rugs a.jpg b.jpg --fraction 10% --fraction 10%
      emdex search alloy --material carbide --fraction 20% --coverage
      emdex search rugs --yes this.jpg --no not-that.jpg
    """
    wanted = parts.build()
    parts.spare(sheet)
    parts.spare(geojson)
    parts.spare(csv)
    with target.collection(name) as collection:
        options = matching.options() | filters.options() | ranking.options()
        hits = collection.search(*wanted, **options)
        show_hits(hits, first=ranking.offset + 1, as_json=as_json, csv=csv)
        if sheet:
            hits.save(sheet, wanted)
            say(f"Saved {sheet}")
        if geojson:
            hits.to_geojson(geojson, in_pixels=in_pixels)
            say(f"Saved {geojson}")


@grouped
def batch(
    name: Name,
    parts: PartOptions,
    ranking: RankingOptions,
    matching: MatchingOptions,
    filters: FilterOptions,
    target: Target,
    no_wait: NoWait = False,
    csv: Csv = None,
    as_json: Json = False,
) -> None:
    """Search for each of many pictures, as one job.

    A --box, --mask or --fraction that is given once holds for all of them.
    """
    check_no_wait(no_wait, target)
    if no_wait and csv:
        raise InvalidRequest("with --no-wait, give --csv later to `emdex jobs results`")
    wanted = parts.build(repeat=True)
    parts.spare(csv)
    with target.collection(name) as collection:
        options = matching.options() | filters.options() | ranking.options()
        job = collection.submit_searches(wanted, **options)
        if no_wait:
            return show_submitted(job, target, as_json)
        follow(job, target)
        exit_unless_succeeded(job.info)
        labels = parts.pictures if len(parts.pictures) > 1 else range(1, len(wanted) + 1)
        return show_results(list(zip(labels, job.results(), strict=True)), as_json, csv)


@grouped
def explain(
    name: Name,
    hit: Annotated[str, Argument(metavar="KEY", help="The stored image to look in.")],
    parts: PartOptions,
    matching: MatchingOptions,
    target: Target,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="The picture to save.")
    ] = None,
    in_page: Annotated[
        int | None,
        Option(metavar="N", help="The page of KEY to look in; its nearest unless given."),
    ] = None,
    in_box: Annotated[
        str | None,
        Option(metavar="X,Y,W,H", help="The area of KEY; its nearest place unless given."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the distance and the maps.")] = False,
) -> None:
    """Show where in an image the query matched."""
    if not out and not as_json:
        raise InvalidRequest("name the picture to save, as in --out where.png, or give --json")
    wanted = parts.build()
    parts.spare(out)
    box = None if in_box is None else notation.numbers(in_box, "--in-box", "X,Y,W,H")
    with target.collection(name) as collection:
        explanation = collection.explain(hit, *wanted, page=in_page, box=box, **matching.options())
        if as_json:
            maps = [heat.round(10).tolist() for heat in explanation.maps]
            where = {"key": hit, "page": explanation.page, "box": explanation.box}
            print_json(where | {"distance": explanation.distance, "maps": maps})
        else:
            print_line(f"{hit}: distance {explanation.distance:.4f}")
        if out:
            explanation.save(out)
            say(f"Saved {out}")


@grouped
def signature(
    name: Name,
    parts: PartOptions,
    target: Target,
    method: Annotated[str | None, Option(metavar="NAME", help="The first unless given.")] = None,
    as_json: Annotated[bool, Option("--json", hidden=True)] = True,
) -> None:
    """Print a part's signature and the scale D, as JSON."""
    part = parts.only()
    with target.collection(name) as collection:
        found, scale = collection.describe(part, method), collection.scale(method)
    print_json(
        {"centers": found.centers.tolist(), "weights": found.weights.tolist(), "scale": scale}
    )


@grouped
def pages(
    name: Name,
    key: Annotated[str, Argument(metavar="KEY", help="The stored image.")],
    target: Target,
    as_json: Json = False,
) -> None:
    """List an image's pages, with their sizes."""
    from emdex.schema.lengths import written

    with target.collection(name) as collection:
        found = collection.pages(key)
    rows = [
        (n, p.width, p.height, p.pixel_size and written(p.pixel_size), p.tiled, p.georeferenced)
        for n, p in enumerate(found)
    ]
    header = ["page", "width", "height", "pixel size", "tiled", "georeferenced"]
    print_rows(header, rows, None, found if as_json else None)
