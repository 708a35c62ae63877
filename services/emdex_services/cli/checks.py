"""Checks of a library or a cluster. Each finding that is not ok says what to do."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Literal

from emdex.api.collection import Collection
from emdex.api.library import Library
from emdex.engine.engine import Engine
from emdex.errors import BadImage, Corrupt, EmdexError, Forbidden, NotFound
from emdex.schema.collections import CollectionInfo
from emdex.schema.system import Status
from emdex.settings import Settings
from emdex.sources import open_source

if TYPE_CHECKING:
    import redis

OVERDUE = timedelta(minutes=2)
_NEARLY = 0.85  # of the memory at which indexing stops

State = Literal["ok", "unchecked", "warning", "fault"]


@dataclass(frozen=True)
class Finding:
    check: str
    state: State
    detail: str
    fix: str | None = None


def examine(library: Library) -> Iterator[Finding]:
    engine = library.backend if isinstance(library.backend, Engine) else None
    try:
        status = library.status()
        yield Finding("library", "ok", f"emdex {status.release}, {status.deployment}")
        if status.deployment == "cluster":
            yield from _redis(engine)
            yield from _workers(status)
        for source in status.sources if engine else ():
            yield _listable("EMDEX_SOURCES", source, engine)
        for collection in library.collections():
            try:
                yield from _collection(library, collection, status, engine)
            except Corrupt as error:
                fix = "delete it, and import its export or index it anew"
                yield Finding(collection.name, "fault", str(error), fix)
    except Corrupt as error:
        yield Finding("library", "fault", str(error), "restore the store, or import your exports")
    except EmdexError as error:
        fix = "see that the server runs, and that its address and its key or password are right"
        yield Finding("library", "fault", str(error), fix)


def _redis(engine: Engine | None) -> Iterator[Finding]:
    if engine is None:
        fix = "run `emdex doctor` with the cluster's EMDEX_REDIS_URL in place of its URL"
        yield Finding("redis", "unchecked", "a gateway does not show Redis's settings", fix)
        return
    yield from examine_redis(engine.settings)
    if engine.settings.index_url:
        yield _bucket(engine.settings)


def _bucket(settings: Settings) -> Finding:
    from emdex_workers.bucket import ClusterStore

    check = "EMDEX_INDEX_URL"
    with closing(ClusterStore(settings)) as store:
        try:
            store.check_bucket()
        except EmdexError as error:
            return Finding(check, "fault", str(error), "make the bucket, or mend the S3 settings")
        if strays := store.strays():
            fix = "give every process this setting, and leave an index worker to move them"
            return Finding(check, "warning", f"{len(strays):,} blobs are not there yet", fix)
    return Finding(check, "ok", f"all blobs are in {store.home}")


def examine_redis(settings: Settings) -> list[Finding]:
    from emdex.stores.redis import redis_errors
    from emdex_workers.connection import connect

    with redis_errors(), connect(settings) as client:
        return [_durability(client), _eviction(client), _memory(client)]


def _durability(client: "redis.Redis") -> Finding:
    from redis import ResponseError

    from emdex.stores.redis import reported

    check, state = "redis durability", reported(client, "persistence")
    fix = "set `appendonly yes` and `appendfsync always` in Redis"
    if "aof_enabled" not in state:
        return Finding(check, "unchecked", "this Redis does not show appendonly", fix)
    if not state["aof_enabled"]:
        return Finding(check, "fault", "no append-only file: a restart loses recent work", fix)
    if state.get("aof_last_write_status", "ok") != "ok":
        return Finding(check, "fault", "Redis cannot write its file", "make room on its disk")
    try:
        fsync = client.config_get("appendfsync")["appendfsync"]
    except (ResponseError, KeyError):
        return Finding(check, "unchecked", "this Redis does not show appendfsync", fix)
    if fsync != "always":
        detail = f"appendfsync is {fsync}: a power cut loses the last writes"
        return Finding(check, "warning", detail, fix)
    return Finding(check, "ok", "every write reaches the disk")


def _eviction(client: "redis.Redis") -> Finding:
    from emdex.stores.redis import reported

    check, policy = "redis eviction", reported(client, "memory").get("maxmemory_policy")
    fix = "set `maxmemory-policy noeviction` in Redis"
    if policy is None:
        return Finding(check, "unchecked", "this Redis does not show its policy", fix)
    if policy == "noeviction":
        return Finding(check, "ok", "nothing is evicted")
    detail = f"the policy is {policy}: a full Redis drops data"
    state: State = "fault" if policy.startswith("allkeys") else "warning"  # signatures never expire
    return Finding(check, state, detail, fix)


def _memory(client: "redis.Redis") -> Finding:
    from emdex.stores.redis import FULL_AT, megabytes, memory_use

    check, memory = "redis memory", memory_use(client)
    if memory is None:
        fix = "watch its memory yourself: indexing stops only when Redis is all but full"
        return Finding(check, "unchecked", "this Redis does not show maxmemory", fix)
    used, limit = memory
    if not limit:
        detail = f"{megabytes(used)} used, with no limit"
        fix = "set `maxmemory`, so that indexing stops before the system kills Redis"
        return Finding(check, "warning", detail, fix)
    detail, share = f"{megabytes(used)} of {megabytes(limit)} used", used / limit
    if share < _NEARLY * FULL_AT:
        return Finding(check, "ok", detail)
    return Finding(
        check,
        "warning" if share < FULL_AT else "fault",
        f"{detail}; indexing stops at {FULL_AT:.0%}",
        "raise `maxmemory`, set EMDEX_INDEX_URL, or delete a collection",
    )


def _workers(status: Status) -> Iterator[Finding]:
    for role in ("index", "query"):
        if count := sum(worker.role == role for worker in status.workers):
            yield Finding(f"{role} workers", "ok", f"{count} running")
        else:
            fix = f"start one with `emdex worker --role {role}`"
            yield Finding(f"{role} workers", "fault", "none is running", fix)


def _collection(
    library: Library, collection: Collection, status: Status, engine: Engine | None
) -> Iterator[Finding]:
    info = collection.info()
    yield (checksums := _checksums(collection))
    if checksums.state != "fault" and any(w.role == "query" for w in status.workers):
        yield _readable(collection, info)
    else:
        yield _listable(f"{info.name}: source", info.settings.source, engine)
    yield _freshness(library, info)
    if info.schedule:
        check, due = f"{info.name}: schedule", f"{info.schedule.next_run:%Y-%m-%d %H:%M %Z}"
        if datetime.now(UTC) - info.schedule.next_run < OVERDUE:
            yield Finding(check, "ok", f"next run at {due}")
        else:
            firing = "scheduler" if status.deployment == "cluster" else "serve"
            yield Finding(check, "fault", f"overdue since {due}", f"keep `emdex {firing}` running")


def _checksums(collection: Collection) -> Finding:
    check = f"{collection.name}: checksums"
    try:
        faults = collection.verify()
    except Forbidden as error:
        return Finding(check, "unchecked", str(error))
    if not faults:
        return Finding(check, "ok", "all match")
    fix = "delete the collection, then import an export of it or index it anew"
    return Finding(check, "fault", f"{len(faults)} damaged; {faults[0]}", fix)


_MEND_SOURCE = "mount it, or mend its address or the S3 settings, wherever a worker runs"


def _listable(check: str, source: str, engine: Engine | None) -> Finding:
    if engine is None:
        return Finding(check, "unchecked", "it takes a sound index and a query worker to tell")
    try:
        open_source(source, engine.settings).check()
    except EmdexError as error:
        return Finding(check, "fault", str(error), _MEND_SOURCE)
    return Finding(check, "ok", f"{source} can be listed")


def _readable(collection: Collection, info: CollectionInfo) -> Finding:
    """Through the workers, since this machine need not see what they do."""
    check = f"{info.name}: source"
    try:
        collection.check_source()
    except (NotFound, BadImage) as error:
        return Finding(check, "warning", str(error), f'run `emdex index "{info.name}"`')
    except EmdexError as error:
        return Finding(check, "fault", str(error), _MEND_SOURCE)
    return Finding(check, "ok", f"{info.settings.source} can be read")


def _freshness(library: Library, info: CollectionInfo) -> Finding:
    check, fix = f"{info.name}: index", f'run `emdex index "{info.name}"`'
    if info.job:
        return Finding(check, "ok", f"job {info.job} is under way")
    last = next((job for job in library.jobs(info.name) if job.kind == "index"), None)
    if last and last.state == "failed":
        return Finding(check, "fault", f"the last job failed: {last.error}", f"mend that and {fix}")
    if info.needs_rebuild:
        return Finding(check, "warning", "it was made with other settings or method versions", fix)
    if info.last_indexed is None:
        return Finding(check, "warning", "it has never been indexed", fix)
    return Finding(
        check, "ok", f"{info.images:,} images as of {info.last_indexed:%Y-%m-%d %H:%M %Z}"
    )
