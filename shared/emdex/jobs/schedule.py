"""Scheduled indexing. A run is claimed and its job submitted in one step, so it fires once."""

import logging
from datetime import UTC, datetime
from functools import partial
from zoneinfo import ZoneInfo

from cachetools.func import ttl_cache
from cronsim import CronSim, CronSimError

from emdex.errors import EmdexError, InvalidRequest, Unavailable
from emdex.index import collection
from emdex.index.collection import CollectionRecord
from emdex.jobs.lifecycle import submit_index
from emdex.jobs.record import JobRecord
from emdex.schema.collections import Schedule
from emdex.stores.base import Store
from emdex.stores.transaction import Transaction, transact

log = logging.getLogger(__name__)

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def new_schedule(cron: str, timezone: str, moment: float) -> Schedule:
    """A schedule that a caller asks for, with its first run after `moment`."""
    if len(cron.split()) == 6:  # some programs put seconds first, and others the year last
        raise _not_cron(cron, "it has six fields, and neither seconds nor years are taken")
    return schedule_after(cron, timezone, moment)


def schedule_after(cron: str, timezone: str, moment: float) -> Schedule:
    """Also takes a field for seconds, which a stored schedule may have."""
    try:
        zone = ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        raise InvalidRequest(
            f"{timezone!r} is not an IANA time zone, such as 'Europe/Paris'"
        ) from None
    try:
        # In an hour that the clocks repeat, the first time offered may be the one already past.
        runs = CronSim(_spelled_out(cron), datetime.fromtimestamp(moment, zone))
        run = next(run for run in runs if run.timestamp() > moment)
    except (CronSimError, StopIteration, ValueError) as error:
        raise _not_cron(cron, str(error).lower() or "it never comes due") from None
    return Schedule(cron=cron, timezone=timezone, next_run=run.astimezone(UTC))


def _spelled_out(cron: str) -> str:
    """The five fields, written so that chosen hours follow the clock on the wall.

    cronsim, like Debian's cron, ignores a change of the clocks whenever the minute or the hour
    starts with `*`. That suits only a schedule of every hour.
    """
    nickname = cron.strip().lower()
    if nickname.startswith("@") and nickname not in _NICKNAMES:
        raise _not_cron(cron, f"the names are {', '.join(_NICKNAMES)}")
    fields = _NICKNAMES.get(nickname, cron).split()
    if len(fields) == 5 and fields[1] not in ("*", "*/1"):
        fields[:2] = fields[0].replace("*", "0-59"), fields[1].replace("*", "0-23")
    return " ".join(fields)


def _not_cron(cron: str, reason: str) -> InvalidRequest:
    return InvalidRequest(f"{cron!r} is not a cron expression like '0 3 * * *': {reason}")


def fire_due(store: Store, now: float) -> list[JobRecord]:
    """Submit a job for each schedule that is due. However many runs it missed, it gets one."""

    def due(record: CollectionRecord | None) -> Schedule | None:
        schedule = record.schedule if record else None
        return schedule if schedule and schedule.next_run.timestamp() <= now else None

    def fire(name: str, transaction: Transaction) -> JobRecord | None:
        record = transaction.get(collection.record_name(name), CollectionRecord)
        if record is None or (schedule := due(record)) is None:
            return None
        following = schedule_after(schedule.cron, schedule.timezone, now)
        collection.save(transaction, record.replace(schedule=following))
        return submit_index(transaction, name)

    jobs = []
    for record in filter(due, collection.all_records(store)):
        try:
            if job := transact(store, partial(fire, record.name)):
                jobs.append(job)
        except Unavailable:  # the store's trouble, not this collection's
            raise
        except EmdexError as error:
            _report(record.name, str(error))
    return jobs


@ttl_cache(maxsize=1024, ttl=600)  # it stays due, and is tried again every second
def _report(name: str, reason: str) -> None:
    log.warning("a scheduled run cannot start: %s", reason, extra={"collection": name})
