"""`materials`: teaching, reviewing, listing and deleting them."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from emdex.errors import InvalidRequest
from emdex_services.cli.filters import FilterOptions
from emdex_services.cli.groups import grouped
from emdex_services.cli.marks import MarkOptions, written
from emdex_services.cli.options import Json, Name, Target
from emdex_services.cli.output import counted, print_json, print_line, print_rows, say
from emdex_services.cli.query import MatchingOptions

Saved = Annotated[str, Argument(metavar="MATERIAL", help="Its name.")]

app = typer.Typer(help="Teach materials by marks, review and delete them.", no_args_is_help=True)


@app.command()
@grouped
def teach(
    name: Name,
    material: Saved,
    marks: MarkOptions,
    target: Target,
    remove: Annotated[
        list[str] | None,
        Option(metavar="SIDE:N", help="Take out a mark, such as no:3, as `show` numbers them."),
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Forget the marks that it had.")] = False,
) -> None:
    """Save a material, or add marks to one.

    \b
      emdex materials teach alloy carbide --yes key:A1/001.tif@20,20,60,60 \\
          --no key:A1/001.tif@300,90,60,60
      emdex materials teach alloy carbide --labels key:A1/002.tif@labels.png --yes-label 1
    """
    from emdex.api.part import Material

    added = marks.build()
    with target.collection(name) as collection:
        known = not replace and material in collection.materials()
        old = collection.material(material) if known else Material()
        numbered = {
            f"{side}:{number}": part
            for side in ("yes", "no")
            for number, part in enumerate(getattr(old, side), 1)
        }
        for label in set(remove or ()) - numbered.keys():
            raise InvalidRequest(f"{material!r} has no mark {label!r}: `show` lists them")
        gone = [numbered[label] for label in remove or ()]
        yes, no = ([part for part in side if part not in gone] for side in (old.yes, old.no))
        new = Material(yes=yes, no=no) + added
        collection.save_material(material, new)
    print_line(f"Saved {material}, with {len(new.yes)} yes and {len(new.no)} no marks.")
    say(f"To check it: {target.command('materials', 'review', name, material)}")


@app.command()
@grouped
def review(
    name: Name,
    material: Saved,
    matching: MatchingOptions,
    filters: FilterOptions,
    target: Target,
    suggestions: Annotated[int, Option(metavar="N", help="How many parts to suggest.")] = 6,
    sheet: Annotated[
        Path | None, Option(metavar="FILE", help="Save the doubtful and suggested as pictures.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Say whether to trust a material yet, and where to mark next."""
    with target.collection(name) as collection:
        options = matching.options() | filters.options()
        found = collection.review(material, suggestions=suggestions, **options)
        if sheet:
            found.save(sheet)
    doubtful = [
        {"mark": title.replace(" mark ", ":"), "key": part.key, "page": part.page, "box": part.box}
        for title, part in zip(found._titles, found.doubtful, strict=True)
    ]
    if as_json:
        suggested = [
            {"key": part.key, "page": part.page, "box": part.box} for part in found.suggested
        ]
        facts = {name: getattr(found, name) for name in ("accuracy", "drift", "held_out", "advice")}
        print_json(facts | {"doubtful": doubtful, "suggested": suggested})
    else:
        print_line(found.advice)
        if doubtful:
            print_line(f"The others contradict {counted(len(doubtful), 'mark')}:")
        for mark, part in zip(doubtful, found.doubtful, strict=True):
            print_line(f"  {mark['mark']}  {written(part)}")
        if found.suggested:
            print_line("Look at these next, and teach each with --yes or --no:")
        for part in found.suggested:
            print_line(f"  {shlex.quote(written(part))}")
    if sheet:
        say(f"Saved {sheet}")


@app.command("list")
@grouped
def list_materials(name: Name, target: Target, as_json: Json = False) -> None:
    """List the saved materials, with their numbers of marks."""
    from emdex import operations as op

    with target.collection(name) as collection:
        from emdex import operations as op  # which `--help` must not wait for

        saved = collection._call(op.LIST_MATERIALS).materials
    rows = [(each.name, each.yes, each.no) for each in saved]
    print_rows(["material", "yes", "no"], rows, None, saved if as_json else None)


@app.command()
@grouped
def show(name: Name, material: Saved, target: Target, as_json: Json = False) -> None:
    """List a material's marks."""
    with target.collection(name) as collection:
        saved = collection.material(material)
    marks = [
        (f"{side}:{number}", part, "mask" if part.mask else "polygon" if part.polygon else "box")
        for side in ("yes", "no")
        for number, part in enumerate(getattr(saved, side), 1)
    ]
    rows = [(label, kind, written(part)) for label, part, kind in marks]
    objects = [
        {"mark": n, "kind": kind, "key": p.key, "page": p.page, "box": p.box}
        for n, p, kind in marks
    ]
    print_rows(["mark", "kind", "where"], rows, None, objects if as_json else None)


@app.command()
@grouped
def delete(name: Name, material: Saved, target: Target) -> None:
    """Delete a material."""
    with target.collection(name) as collection:
        collection.delete_material(material)
    print_line(f"Deleted {material}.")
