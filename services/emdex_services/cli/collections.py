"""`collections`, `export` and `import`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from emdex.errors import Corrupt, InvalidRequest
from emdex_services.cli.groups import grouped, listing_group
from emdex_services.cli.options import Json, Name, Target
from emdex_services.cli.output import (
    counted,
    print_fields,
    print_json,
    print_line,
    print_table,
    say,
)
from emdex_services.cli.settings import SettingOptions

if TYPE_CHECKING:
    from emdex.api.library import Library
    from emdex.schema.collections import CollectionInfo


def all_collections(target: Target) -> list["CollectionInfo"]:
    from emdex.operations import LIST_COLLECTIONS
    from emdex.schema.base import Nothing

    def sound(library: "Library") -> list["CollectionInfo"]:
        listed = library.backend.call(LIST_COLLECTIONS, Nothing())
        for name, fault in listed.damaged.items():
            say(f"{name} is damaged: {fault}")
        return listed.collections

    return target.listed(sound)


def _state(info: "CollectionInfo") -> object:
    if info.job:
        return f"job {info.job} has not ended"
    return "before its settings changed" if info.needs_rebuild else info.last_indexed or "never"


def _setting(value: object) -> object:
    if isinstance(value, dict):
        value = [f"{method}.{name}={v}" for method in value for name, v in value[method].items()]
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else value


def _show(info: "CollectionInfo", as_json: bool) -> None:
    if as_json:
        return print_json(info)
    return print_fields(
        [
            ("name", info.name),
            ("images", f"{info.images:,}"),
            ("indexed", _state(info)),
            *((name.replace("_", "-"), _setting(value)) for name, value in info.settings),
            ("metadata", ", ".join(info.fields)),
            ("schedule", info.schedule and f"{info.schedule.cron} ({info.schedule.timezone})"),
        ]
    )


@grouped
def _list(target: Target, as_json: Json = False) -> None:
    """List the collections."""
    infos = all_collections(target)
    if as_json:
        print_json(infos)
    elif infos:
        print_table(
            ["name", "images", "methods", "indexed", "source"],
            (
                [
                    i.name,
                    f"{i.images:,}",
                    ",".join(i.settings.methods),
                    _state(i),
                    i.settings.source,
                ]
                for i in infos
            ),
        )
    else:
        say(f"No collections. To make one: {target.command('index', 'NAME', 'SOURCE')}")


app = listing_group(_list, "List, change and delete collections.")


@app.command()
@grouped
def show(name: Name, target: Target, as_json: Json = False) -> None:
    """Show a collection's settings and state."""
    with target.collection(name) as collection:
        _show(collection.info(), as_json)


@app.command()
@grouped
def update(
    name: Name,
    settings: SettingOptions,
    target: Target,
    source: Annotated[
        str | None, Option("--source", metavar="SOURCE", help="Where the pictures are now.")
    ] = None,
    reset: Annotated[
        list[str] | None,
        Option(metavar="SETTING", help="Back to its default, as in --reset exclude."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Change settings or the source.

    Each option that is given replaces that setting. The next `emdex index` applies them, and
    until it has ended searches use the index as it is.
    """
    from emdex.schema.collections import CollectionOptions

    defaults = {key.replace("_", "-"): (key, value) for key, value in CollectionOptions()}
    reset = [setting.replace("_", "-") for setting in reset or ()]
    if unknown := set(reset) - defaults.keys():
        raise InvalidRequest(f"--reset takes one of {', '.join(defaults)}, not {min(unknown)!r}")
    changes = dict(defaults[setting] for setting in reset) | settings.given()
    if source is not None:
        changes["source"] = source
    if not changes:
        raise InvalidRequest("name a setting to change; --help lists them")
    with target.collection(name) as collection:
        _show(collection.update(**changes).info(), as_json)
    say(f"To apply the change: {target.command('index', name)}")


@app.command()
@grouped
def delete(
    name: Name,
    target: Target,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Drop an index with its metadata and schedule. The pictures stay."""
    with target.collection(name) as collection:
        try:
            size = counted(len(collection), "image")
        except Corrupt:
            size = "damaged"
        what = f"the index of {name} ({size}) and its metadata"
        if not yes and not sys.stdin.isatty():
            raise InvalidRequest(f"give --yes to delete {what}")
        if not yes:
            typer.confirm(f"Delete {what}?", abort=True, err=True)
        collection.delete()
    say(f"Deleted {what}.")


@app.command()
@grouped
def verify(name: Name, target: Target, as_json: Json = False) -> None:
    """Check the stored index against its checksums."""
    with target.collection(name) as collection:
        faults = collection.verify()
    if as_json:
        print_json(faults)
    else:
        for line in faults or [f"{name} is sound."]:
            print_line(line)
    if faults:
        raise typer.Exit(1)


@grouped
def export(
    name: Name,
    file: Annotated[Path, Argument(metavar="FILE", help="The archive to write.")],
    target: Target,
) -> None:
    """Save a collection's index, settings and metadata to a file."""
    with target.collection(name) as collection:
        collection.export(file)
    say(f"Saved {file}")


@grouped
def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="What `emdex export` wrote.")],
    target: Target,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Another name.")] = None,
    source: Annotated[
        str | None, Option("--source", metavar="SOURCE", help="Where the pictures are now.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Add an exported collection, without indexing again."""
    with target.open(create=True) as library:
        _show(library.import_collection(file, name=name, source=source).info(), as_json)
