"""What leaves an index. Nothing does before a job's last step, where one rule decides.

Without permission, no job loses more than half of the images that it began with, whatever
took them: a listing that lacks them, files that no longer decode, or a rebuild that missed them.
"""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, islice

from cachetools import LRUCache, cached

from emdex.errors import BadSource
from emdex.index import collection
from emdex.index.editing import add_segments, delete_files
from emdex.index.lookup import path_of, stored_files
from emdex.index.manifest import Generation, Manifest
from emdex.index.metadata import move_metadata
from emdex.index.segment import FileOutcome, Segment, read_catalog
from emdex.jobs import moves
from emdex.jobs.diff import IndexDiff
from emdex.jobs.lease import Lease
from emdex.jobs.record import Counts, JobRecord, work_path
from emdex.stores.base import Store
from emdex.stores.format import Record
from emdex.stores.transaction import Transaction, read_record, read_records

REMEDY = "nothing was removed; if that is as intended, index with allow_removal (--allow-removal)"
_PAGE = 20_000


class RemovalRule(Record):
    """What a job began with, and what it may remove."""

    source: str
    images: int
    named: list[str] | None = None
    allow_removal: bool = False

    def unpermitted(self, keys: Collection[str]) -> set[str]:
        if self.allow_removal and self.named is None:
            return set()
        return set(keys).difference(self.named or () if self.allow_removal else ())

    def refusal(self, lost: Collection[str], excluded: Collection[str], spared: int = 0) -> str:
        """Why the job may not lose these images, if it may not, though `spared` of them stay.

        The collection's own patterns may drop any share of its images, but not all.
        """
        unpermitted = self.unpermitted(lost)
        dropped = len(unpermitted.intersection(excluded))
        missing = max(len(unpermitted) - dropped - spared, 0)
        if dropped == self.images > 0:
            return f"include and exclude leave none of the {dropped} images; {REMEDY}"
        if 2 * missing > self.images - dropped - (len(lost) - len(unpermitted)):
            where = f"are gone from {self.source} or can no longer be read"
            return f"{missing} of the {self.images} images {where}; {REMEDY}"
        return ""


class Departures(Record):
    """A page of the files that the job's last step deletes."""

    gone: dict[str, str | None] = {}  # not in the listing, each with its image's digest
    excluded: list[str] = []  # images that the patterns drop
    spoiled: list[tuple[str, str, str | None]] = []  # images that now fail: key, token, reason


def _rule_name(job_id: str) -> str:
    return work_path(job_id) + "rule"


def _departures_path(job_id: str) -> str:
    return work_path(job_id) + "departures/"


def note_plan(
    lease: Lease, rule: RemovalRule, gone: Mapping[str, str | None], excluded: Sequence[str]
) -> None:
    def put(name: str, record: Record) -> None:
        lease.transact(lambda transaction, job: transaction.put(name, record))

    put(_rule_name(lease.job_id), rule)
    items = iter(gone.items())
    for start in range(0, max(len(gone), len(excluded)), _PAGE):
        page = Departures(gone=dict(islice(items, _PAGE)), excluded=excluded[start : start + _PAGE])
        put(f"{_departures_path(lease.job_id)}listing-{start}", page)


def note_spoiled(transaction: Transaction, job: JobRecord, rejects: Sequence[FileOutcome]) -> None:
    if spoiled := [(reject.key, reject.token, reject.reason) for reject in rejects]:
        name = f"{_departures_path(job.id)}done-{job.done}"
        transaction.put(name, Departures(spoiled=spoiled))


def _departures(store: Store, job_id: str) -> Departures:
    pages = read_records(store, store.names(_departures_path(job_id)), Departures).values()
    return Departures.model_construct(
        gone={key: digest for page in pages for key, digest in page.gone.items()},
        excluded=[key for page in pages for key in page.excluded],
        spoiled=[reject for page in pages for reject in page.spoiled],
    )


@cached(LRUCache(maxsize=2), key=lambda store, job_id: job_id, lock=threading.Lock())
def gone_digests(store: Store, job_id: str) -> set[str]:
    """Of a job that has been planned."""
    return set(filter(None, _departures(store, job_id).gone.values()))


def _only_in(store: Store, collection_id: str, one: Generation, other: Generation) -> list[str]:
    """The keys of one generation that have no image in the other."""
    stored = IndexDiff(store, collection_id, one, None)
    for entry in other.segments:
        keys = read_catalog(store, path_of(collection_id, entry)).keys
        stored.images_among(list(compress(keys, entry.live()[: entry.images].tolist())))
    return [key for key, _ in stored.unlisted()]


@dataclass(frozen=True)
class Removal:
    """A job's last step, worked out and allowed. Doing it again removes nothing more."""

    before: Manifest
    target: Generation
    spoiled: list[FileOutcome]
    renamed: dict[str, str]
    waiting: list[str]  # arrivals that a later job may match
    counts: Counts
    named: bool

    @classmethod
    def of(cls, store: Store, job: JobRecord) -> "Removal":
        """Raises BadSource if the rule forbids it."""
        snapshot, owner = collection.read_snapshot(store, job.collection), job.collection_id
        before, departures = snapshot.manifest, _departures(store, job.id)
        noted = read_record(store, _rule_name(job.id), RemovalRule)  # not if 0.1.0 planned the job
        rule = noted or RemovalRule(
            source=snapshot.record.settings.source,
            images=before.live.images,
            allow_removal=job.allow_removal,
        )
        spoiled = {
            key: FileOutcome(key, token, reason=why) for key, token, why in departures.spoiled
        }
        leaving: Collection[str] = {*departures.gone, *departures.excluded, *spoiled}
        files = stored_files(store, owner, before.target, leaving).values()
        target = delete_files(store, owner, before.target, files)
        if before.rebuilt:
            leaving = _only_in(store, owner, before.live, target)
        lost = _digests(store, owner, before.live, leaving)

        records = moves.read_arrivals(store, owner)
        own = moves.arrivals_path(owner) + job.id
        earlier = {key for name, r in records.items() if not name.startswith(own) for key in r.keys}
        arrived = {key for record in records.values() for key in record.keys}
        gone = {key: digest for key, digest in lost.items() if key in departures.gone}
        if before.rebuilt and gone:
            arrived.update(_only_in(store, owner, target, before.live))
        pairs, renamed = moves.match(gone, _digests(store, owner, target, arrived))
        for old, _ in pairs:
            del lost[old]
        if refusal := rule.refusal(lost, departures.excluded):
            raise BadSource(refusal)
        failed = stored_files(store, owner, target, lost)
        if withheld := rule.unpermitted([key for key, file in failed.items() if not file.token]):
            raise BadSource(
                f"the rebuild cannot read {len(withheld)} of the indexed images for now, such as "
                f"{min(withheld)!r}, and goes on at the next run; {REMEDY}"
            )

        # The new keys were counted before they were known to be moves.
        named, paired = rule.named is not None, {new for _, new in pairs}
        added = min(len(paired - earlier), job.added)
        counts = Counts(
            moved=len(pairs),
            added=-added,
            unchanged=0 if named else -min(len(pairs) - added, job.unchanged),
            removed=len(lost.keys() - failed.keys() - spoiled.keys()),
        )
        # A job of named keys has not looked for the old keys of earlier arrivals.
        waiting = sorted(earlier - paired) if named else []
        return cls(before, target, list(spoiled.values()), renamed, waiting, counts, named)

    def commit(self, transaction: Transaction, job: JobRecord) -> Generation:
        """Gives the new live generation."""
        rejects = [Segment.of(self.spoiled, self.target.recipe)] if self.spoiled else []
        live = add_segments(transaction, job.collection_id, self.target, rejects)
        after = self.before.replace(live=live, rebuilt=None)
        collection.save_manifest(transaction, job.collection_id, self.before, after)
        arrivals, names = moves.arrivals_path(job.collection_id), transaction.store.names
        transaction.delete(*names(_departures_path(job.id)), *names(arrivals))
        if self.waiting:
            transaction.put(arrivals + "earlier", moves.Arrivals(keys=self.waiting))
        move_metadata(transaction, job.collection, self.renamed)
        return live


def _digests(
    store: Store, collection_id: str, generation: Generation, keys: Collection[str]
) -> dict[str, str]:
    """Of those keys that are images."""
    files = stored_files(store, collection_id, generation, keys)
    return {key: file.digest for key, file in files.items() if file.digest}
