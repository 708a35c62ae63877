"""A job's record, and the names of what belongs to it."""

import math
import posixpath
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from emdex.errors import NotFound
from emdex.limits import MAX_EXTENSIONS, MAX_SKIPS_LISTED
from emdex.schema import jobs as schema
from emdex.schema.jobs import ENDED, JobKind, JobState
from emdex.stores.base import Store
from emdex.stores.format import Record
from emdex.stores.transaction import Transaction, read_record, sound_records

JOBS = "job/"
ACTIVE = "active/"  # the claims of jobs whose turn it is
COUNTS = ("done", *schema.COUNTS)
_PAGE = 500


class Counts(Record):
    done: int = 0
    added: int = 0
    updated: int = 0
    moved: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: int = 0
    failed: int = 0
    partly: float = 0  # what is done of the files that are shared out in pieces


class JobRecord(Counts):
    id: str
    kind: JobKind
    collection: str
    collection_id: str
    created: float
    state: JobState = "queued"
    keys: list[str] | None = None
    allow_removal: bool = False
    started: float | None = None
    planned: float | None = None  # from this time on, its batches may be claimed
    published: float = 0
    ended: float | None = None
    error: str | None = None
    notice: str | None = None
    total: int | None = None
    batches: int = 0  # not yet published
    items: int = 0  # failures or results
    skips: int = 0  # the skipped files that are listed
    extensions: dict[str, int] = {}  # of all skipped files
    owner: str | None = None  # of a query job; None if its caller may do everything
    allowance: int | None = None  # the bytes that all query jobs of that owner may hold
    freed: str | None = None  # why its results are gone

    @property
    def over(self) -> bool:
        return self.state in ENDED

    def plus(self, counts: Counts) -> "JobRecord":
        return self.replace(
            **{name: getattr(self, name) + getattr(counts, name) for name in Counts.model_fields}
        )


class Items(Record):
    items: list[dict[str, Any]]


def id_at(moment: float) -> str:
    """The start of the ids of that moment. Later ones sort first."""
    return f"{2**52 - int(moment * 1e6):013x}"


def new_id(moment: float) -> str:
    return id_at(moment) + secrets.token_hex(4)


def work_path(job_id: str) -> str:
    """Holds what the job needs only while it runs."""
    return f"work/{job_id}/"


def items_path(job_id: str) -> str:
    return f"items/{job_id}/"


def skips_path(job_id: str) -> str:
    return f"skips/{job_id}/"


def unknown_job(job_id: str) -> NotFound:
    return NotFound(f"there is no job {job_id!r}")


def read_job(store: Store, job_id: str) -> JobRecord:
    job = read_record(store, JOBS + job_id, JobRecord) if job_id.isascii() else None
    if job is None:
        raise unknown_job(job_id)
    return job


def all_jobs(store: Store, after: str | None = None) -> Iterator[JobRecord]:
    """Newest first, from the one that follows the id `after`."""
    last = JOBS + after if after else ""
    while names := store.names(JOBS, after=last, limit=200):
        yield from sound_records(store, names, JobRecord).values()
        last = names[-1]


def active_jobs(store: Store, kind: JobKind) -> list[JobRecord]:
    """Oldest first."""
    names = [JOBS + name.removeprefix(ACTIVE) for name in reversed(store.names(ACTIVE))]
    jobs = sound_records(store, names, JobRecord).values()
    return [job for job in jobs if job.kind == kind and not job.over]


def _append(transaction: Transaction, path: str, held: int, items: Sequence[dict[str, Any]]) -> int:
    """In pages named by where they end. Gives the new total."""
    for start in range(0, len(items), _PAGE):
        some = list(items[start : start + _PAGE])
        transaction.put(f"{path}{held + start + len(some):012}", Items(items=some))
    return held + len(items)


def save_job(
    transaction: Transaction, job: JobRecord, items: Sequence[dict[str, Any]] = ()
) -> JobRecord:
    """Save the job with more failures or results."""
    job = job.replace(items=_append(transaction, items_path(job.id), job.items, items))
    transaction.put(JOBS + job.id, job)
    return job


class Skips:
    """Skipped files: all are counted by extension, and the first of each are listed."""

    def __init__(self, counted: Mapping[str, int]) -> None:
        self.extensions, self.listed = Counter(counted), list[dict[str, Any]]()

    def add(self, key: str, reason: str | None) -> None:
        extension = posixpath.splitext(key)[1].lower()
        known = extension in self.extensions or len(self.extensions) < MAX_EXTENSIONS
        extension = (extension or "none") if known and len(extension) < 12 else "other"
        self.extensions[extension] += 1
        if self.extensions[extension] <= MAX_SKIPS_LISTED:
            self.listed.append({"key": key, "reason": reason or "the file is not a picture"})

    def noted(self, transaction: Transaction, job: JobRecord) -> JobRecord:
        skips = _append(transaction, skips_path(job.id), job.skips, self.listed)
        return job.replace(skips=skips, extensions=dict(self.extensions.most_common()))


def read_items(
    store: Store, path: str, offset: int, limit: int, room: float = math.inf
) -> list[dict[str, Any]]:
    """Up to `limit` of them, but no further stored page once `room` bytes have been read."""
    found: list[dict[str, Any]] = []
    for name in store.names(path, after=f"{path}{min(offset, 10**12 - 1):012}", limit=limit):
        if len(found) >= limit or room <= 0 or not (value := store.read([name])[0]):
            break
        room -= len(value)
        page = Items.from_bytes(value, name)
        found += page.items[offset + len(found) - int(name.removeprefix(path)) :]
    return found[:limit]
