"""`index` and `schedule`: keeping a collection in line with its source."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from emdex.errors import Conflict, InvalidRequest
from emdex_services.cli.collections import all_collections
from emdex_services.cli.groups import grouped
from emdex_services.cli.jobs import show_ended, show_submitted
from emdex_services.cli.options import Json, Name, NoWait, Target
from emdex_services.cli.output import print_json, print_table, say
from emdex_services.cli.progress import check_no_wait, follow
from emdex_services.cli.settings import SettingOptions

if TYPE_CHECKING:
    from emdex.api.collection import Collection
    from emdex.api.library import Library


def _as_given(
    library: "Library", name: str, source: str | None, given: dict[str, Any], target: Target
) -> "Collection":
    """A new collection, or an old one that these options would not change."""
    if source is None and not given:
        return library.collection(name)
    if source is None:
        source = library.collection(name).info().settings.source
    try:
        return library.create_collection(name, source, exist_ok=True, **given)
    except Conflict as error:
        raise Conflict(
            f"{error} (see `{target.command('collections', 'update', name)} --help`)"
        ) from None


@grouped
def index(
    name: Name,
    settings: SettingOptions,
    target: Target,
    source: Annotated[
        str | None,
        Argument(metavar="SOURCE", help="A folder or s3://bucket/prefix; needed the first time."),
    ] = None,
    key: Annotated[
        list[str] | None,
        Option("--key", metavar="KEY", help="Look only at this file, without listing the source."),
    ] = None,
    allow_removal: Annotated[
        bool, Option("--allow-removal", help="Go ahead even if most images are gone.")
    ] = False,
    no_wait: NoWait = False,
    as_json: Json = False,
) -> None:
    """Create a collection, or bring it in line with its source.

    It changes no setting of a collection that exists: `emdex collections update` does.
    """
    check_no_wait(no_wait, target)
    given = settings.given()
    with target.open(create=source is not None) as library:
        collection = _as_given(library, name, source, given, target)
        running = collection.info().job
        job = collection.index(key or None, allow_removal=allow_removal)
        if no_wait:
            return show_submitted(job, target, as_json)
        ahead = library.job(running) if running and running != job.info.id else None
        if ahead:
            say(f"Job {running} is ahead of this one, and finishes first.")
        follow(job, target, ahead=ahead)
        return show_ended(job, target, as_json)


@grouped
def schedule(
    target: Target,
    name: Annotated[str | None, Argument(metavar="NAME", help="The collection.")] = None,
    cron: Annotated[
        str | None, Argument(metavar="CRON", help="In quotes: '0 3 * * *' is daily at 3:00.")
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="As in Europe/Paris; UTC unless it has another.")
    ] = None,
    clear: Annotated[bool, Option("--clear", help="Remove the collection's schedule.")] = False,
    as_json: Json = False,
) -> None:
    """List, set or clear the schedules of re-indexing.

    `emdex serve` fires them for a data folder, and `emdex scheduler` in a cluster.
    """
    from zoneinfo import ZoneInfo

    if (clear and (name is None or cron is not None)) or (timezone and cron is None):
        raise InvalidRequest("give NAME CRON, perhaps with --timezone, or NAME --clear")
    if name is None:
        infos = all_collections(target)
    else:
        with target.collection(name) as collection:
            if clear:
                collection.unschedule()
            elif cron is not None:
                before = collection.info().schedule
                collection.schedule(cron, timezone or (before.timezone if before else "UTC"))
            infos = [collection.info()]
    schedules = {info.name: info.schedule for info in infos if info.schedule}
    if as_json:
        print_json([{"collection": n, **s.model_dump(mode="json")} for n, s in schedules.items()])
    elif schedules:
        print_table(
            ["collection", "cron", "time zone", "next run there"],
            (
                [n, s.cron, s.timezone, f"{s.next_run.astimezone(ZoneInfo(s.timezone)):%a %F %R}"]
                for n, s in schedules.items()
            ),
        )
    else:
        say(f"{name} has no schedule." if name else "No schedules.")
    if cron and target.is_local:
        say(f"It fires while this runs: {target.command('serve')}")
