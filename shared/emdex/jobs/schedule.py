"""Scheduled indexing. A run is claimed and its job submitted in one step, so it fires once."""

from datetime import UTC, datetime
from functools import partial
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from emdex.errors import InvalidRequest
from emdex.index import collection
from emdex.index.collection import CollectionRecord
from emdex.jobs.lifecycle import submit_index
from emdex.jobs.record import JobRecord
from emdex.schema.collections import Schedule
from emdex.stores.base import Store
from emdex.stores.transaction import Transaction, transact


def schedule_after(cron: str, timezone: str, moment: float) -> Schedule:
    try:
        zone = ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        raise InvalidRequest(
            f"{timezone!r} is not an IANA time zone, such as 'Europe/Paris'"
        ) from None
    try:
        # In an hour that the clocks repeat, the first time offered may be the one already past.
        runs = CronSim(cron, datetime.fromtimestamp(moment, zone))
        run = next(run for run in runs if run.timestamp() > moment)
    except (CronSimError, StopIteration, ValueError) as error:
        reason = str(error).lower() or "it never comes due"
        raise InvalidRequest(
            f"{cron!r} is not a cron expression like '0 3 * * *': {reason}"
        ) from None
    return Schedule(cron=cron, timezone=timezone, next_run=run.astimezone(UTC))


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
        collection.save(transaction, record.but(schedule=following))
        return submit_index(transaction, name)

    names = [record.name for record in collection.all_records(store) if due(record)]
    return [job for name in names if (job := transact(store, partial(fire, name)))]
