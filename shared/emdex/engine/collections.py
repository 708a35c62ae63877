"""Creating, changing, importing and deleting collections."""

import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import IO, Any

from emdex.engine.context import Deployment
from emdex.errors import Conflict, Corrupt, InvalidRequest, NotFound
from emdex.index import collection
from emdex.index.collection import TRASH, CollectionRecord, Snapshot, Trash, read_snapshot
from emdex.index.integrity import check_segment
from emdex.index.key_pattern import key_pattern
from emdex.index.manifest import Generation, Manifest, Recipe
from emdex.index.materials import check_material
from emdex.index.metadata import Shard, fields_in_use, shards_path
from emdex.index.segment import MissingSegment
from emdex.jobs import lifecycle, query_jobs
from emdex.jobs.planner import key_filter
from emdex.jobs.record import JOBS, JobRecord
from emdex.jobs.schedule import new_schedule, schedule_after
from emdex.methods import get_method
from emdex.schema import collections as schema
from emdex.schema.base import Nothing, OfCollection
from emdex.schema.collections import CollectionInfo, CollectionSettings
from emdex.schema.system import Damage
from emdex.search.query import indexed_methods
from emdex.sources import normalise, open_source
from emdex.stores.transaction import Transaction, read_record, transact


def _info(snapshot: Snapshot) -> CollectionInfo:
    record, live = snapshot.record, snapshot.manifest.live
    indexed = record.last_indexed
    return CollectionInfo(
        name=record.name,
        settings=record.settings,
        images=live.images,
        version=snapshot.manifest.version,
        indexed_methods=indexed_methods(snapshot),
        needs_rebuild=live.recipe != Recipe.of(record.settings),
        fields=fields_in_use(record),
        schedule=record.schedule,
        job=record.jobs[0] if record.jobs else None,
        last_indexed=datetime.fromtimestamp(indexed, UTC) if indexed else None,
    )


def _given(request: schema.CollectionOptions) -> dict[str, Any]:
    """The settings that the caller named, in their stored form."""
    names = request.model_fields_set & CollectionSettings.model_fields.keys()
    given = {name: getattr(request, name) for name in names}
    if given.get("source"):
        given["source"] = normalise(given["source"])
    if "methods" in given:
        given["methods"] = list(dict.fromkeys(request.methods))
    return given


def _checked(fields: dict[str, Any]) -> CollectionSettings:
    options = CollectionSettings.checked(
        **{**fields, "background": fields.get("background") or "keep"}
    )
    if not (fields.get("background") or options.keeps_scale):
        options = options.model_copy(update={"background": "ignore"})
    for name, parameters in options.parameters.items():
        get_method(name, parameters)
    for name in options.methods:
        get_method(name)
    if options.key_pattern:
        key_pattern(options.key_pattern)
    try:
        key_filter(options)
    except (ValueError, re.error) as error:
        raise InvalidRequest(f"an include or exclude pattern is malformed: {error}") from None
    return options


def get(deployment: Deployment, request: OfCollection) -> CollectionInfo:
    return _info(read_snapshot(deployment.store, request.collection))


def list_all(deployment: Deployment, request: Nothing) -> schema.CollectionList:
    infos, damaged = [], {}
    for name in collection.all_names(deployment.store):
        try:
            infos.append(_info(read_snapshot(deployment.store, name)))
        except Corrupt as error:
            damaged[name] = str(error)
        except NotFound:  # deleted meanwhile
            continue
    return schema.CollectionList(collections=infos, damaged=damaged)


def create(deployment: Deployment, request: schema.CreateCollection) -> CollectionInfo:
    given = _given(request)
    options = _checked(given)

    def add(transaction: Transaction) -> None:
        existing = transaction.get(collection.record_name(request.name), CollectionRecord)
        if existing is None:
            open_source(options.source, deployment.settings).check()
            record = CollectionRecord(name=request.name, id=secrets.token_hex(8), settings=options)
            collection.save(transaction, record)
            manifest = Manifest(live=Generation(recipe=Recipe.of(options)))
            transaction.put(collection.manifest_name(record.id), manifest)
            return
        if not request.exist_ok:
            raise Conflict(f"a collection called {request.name!r} already exists")
        for name, value in sorted(given.items()):
            held = getattr(existing.settings, name)
            if held != value and not (value is None and name in ("background", "value_range")):
                raise Conflict(
                    f"{request.name!r} exists with {name} {held!r}, not {value!r}: update it, "
                    "or choose another name"
                )

    transact(deployment.store, add)
    return _info(read_snapshot(deployment.store, request.name))


def update(deployment: Deployment, request: schema.UpdateCollection) -> CollectionInfo:
    given = _given(request)
    sizes = "longest_side", "reduction", "pixel_size"
    if any(map(given.get, sizes)):  # one replaces the others
        given = {**dict.fromkeys(sizes), **given}

    def change(transaction: Transaction) -> None:
        record = collection.require(transaction, request.collection)
        options = _checked({**dict(record.settings), **given})
        if options.source != record.settings.source:
            open_source(options.source, deployment.settings).check()
        collection.save(transaction, record.replace(settings=options))

    transact(deployment.store, change)
    return get(deployment, request)


def delete(deployment: Deployment, request: OfCollection) -> Nothing:
    store, name = deployment.store, request.collection

    def remove(transaction: Transaction) -> CollectionRecord | None:
        transaction.watch([collection.record_name(name)])
        record = None
        with suppress(Corrupt):
            record = collection.require(transaction, name)
        if record:
            for job_id in reversed(record.jobs):
                with suppress(Corrupt):
                    if job := transaction.get(JOBS + job_id, JobRecord):
                        lifecycle.end(transaction, job, "cancelled")
            transaction.delete(collection.manifest_name(record.id))
            transaction.put(TRASH + record.id, Trash(after=0))
        transaction.delete(collection.record_name(name), collection.turn_name(name))
        return record

    if record := transact(store, remove):
        query_jobs.drop_query_jobs(store, record.id)
    else:  # damaged, so that its id and its jobs are unknown
        lifecycle.cancel_by_name(store, name)
        collection.trash_ownerless(store)
    lifecycle.sweep(store)
    return Nothing()


def _set_schedule(deployment: Deployment, name: str, schedule: schema.Schedule | None) -> None:
    def change(transaction: Transaction) -> None:
        collection.save(
            transaction, collection.require(transaction, name).replace(schedule=schedule)
        )

    transact(deployment.store, change)


def set_schedule(deployment: Deployment, request: schema.SetSchedule) -> schema.Schedule:
    schedule = new_schedule(request.cron, request.timezone, deployment.store.now())
    _set_schedule(deployment, request.collection, schedule)
    return schedule


def clear_schedule(deployment: Deployment, request: OfCollection) -> Nothing:
    _set_schedule(deployment, request.collection, None)
    return Nothing()


def restore(
    deployment: Deployment,
    request: schema.ImportCollection,
    archive: IO[bytes],
    check_source: Callable[[str], None],
) -> CollectionInfo:
    from emdex.index.archive import restore

    def adapt(record: CollectionRecord) -> CollectionRecord:
        source = normalise(request.source or record.settings.source)
        check_source(source)
        if schedule := record.schedule:
            schedule = schedule_after(schedule.cron, schedule.timezone, deployment.store.now())
        return record.replace(
            name=OfCollection.checked(collection=request.name or record.name).collection,
            settings=_checked({**dict(record.settings), "source": source}),
            schedule=schedule,
        )

    return _info(read_snapshot(deployment.store, restore(deployment.store, archive, adapt)))


def verify(deployment: Deployment, request: OfCollection) -> Damage:
    store = deployment.store.uncached()
    try:
        snapshot = read_snapshot(store, request.collection)
    except Corrupt as error:
        return Damage(faults=[str(error)], checked=1)
    live, record = snapshot.manifest.live, snapshot.record
    checks: list[Callable[[], object]] = [
        *(partial(check_segment, store, record.id, live, entry) for entry in live.segments),
        *(partial(check_material, store, record.id, each) for each in record.materials.values()),
        *(partial(read_record, store, n, Shard) for n in store.names(shards_path(record.id))),
    ]
    faults = []
    for run in checks:
        try:
            run()
        except MissingSegment as error:  # compaction may have replaced it since
            if read_snapshot(store, record.name).names_the_same(snapshot):
                faults.append(str(error))
        except Corrupt as error:
            faults.append(str(error))
    return Damage(faults=faults, checked=len(checks))
