"""One batch of files: read, decode and describe them, and leave the result for the committer."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from emdex.errors import (
    BadImage,
    BadSource,
    EmdexError,
    NotAPicture,
    NotFound,
    Unavailable,
    Withheld,
)
from emdex.index.collection import Snapshot
from emdex.index.lookup import StoredFile, on_newest, stored_files
from emdex.index.manifest import Recipe
from emdex.index.reuse import content_digest, digest_test, stored_descriptions
from emdex.index.segment import FileOutcome, Segment
from emdex.jobs.lease import MAX_DEATHS, Claim, Lease
from emdex.jobs.record import Counts, JobRecord, read_job, work_path
from emdex.settings import Settings
from emdex.sources import open_source
from emdex.stores.format import Record
from emdex.stores.transaction import Transaction, read_record

STUCK_SECONDS = 900  # on one file
_STRIKES = 2  # deaths on one file before it counts as their cause
_KILLER = "reading it crashed or hung the worker each time"


class BatchFile(NamedTuple):
    key: str
    token: str
    known: bool  # the live index has an image of this key


class Batch(Record):
    files: list[BatchFile]
    source: str
    recipe: Recipe


class BatchPaths(NamedTuple):
    """A batch's claim moves from `waiting` to `running`; its tally then appears in `finished`."""

    files: str
    waiting: str
    running: str
    finished: str
    output: str

    @classmethod
    def of(cls, job_id: str, number: str = "") -> "BatchPaths":
        """Without a number, the prefixes."""
        *records, output = (f"{work_path(job_id)}{part}/{number}" for part in cls._fields)
        return cls._make([*records, output + "/"])


def run_batch(lease: Lease, number: str, settings: Settings) -> None:
    paths = BatchPaths.of(lease.job_id, number)
    batch = read_record(lease.store, paths.files, Batch)
    if batch is None:  # the job has just ended
        return
    if lease.claim.deaths - len(lease.claim.suspects) >= MAX_DEATHS:
        raise EmdexError("workers keep dying before they read a file; they may lack memory")
    store, name = lease.store, read_job(lease.store, lease.job_id).collection
    known = {file.key for file in batch.files if file.known}

    def stored(snapshot: Snapshot) -> dict[str, StoredFile]:
        return stored_files(store, snapshot.record.id, snapshot.manifest.target, known)

    outcomes = _BatchRunner(lease, batch, settings).outcomes(name)
    counts = _counts(batch.files, outcomes, on_newest(store, name, stored) if known else {})
    segment = Segment.of(outcomes, batch.recipe)

    def finish(transaction: Transaction, job: JobRecord) -> None:
        segment.write(transaction, paths.output)
        transaction.put(paths.finished, counts)
        transaction.delete(paths.running, paths.files)

    lease.transact(finish, grows=True)


def _counts(
    files: Sequence[BatchFile], outcomes: Sequence[FileOutcome], stored: Mapping[str, StoredFile]
) -> Counts:
    known = {file.key for file in files if file.known}
    images = [outcome for outcome in outcomes if outcome.descriptions]
    added = sum(image.key not in known for image in images)
    unchanged = sum(stored[i.key].digest == i.digest for i in images if i.key in stored)
    failed = sum(outcome.reason is not None for outcome in outcomes)
    return Counts(
        done=len(files),
        added=added,
        updated=len(images) - added - unchanged,
        unchanged=unchanged,
        failed=failed,
        skipped=len(files) - len(images) - failed,
    )


class _BatchRunner:
    def __init__(self, lease: Lease, batch: Batch, settings: Settings) -> None:
        self._lease, self._batch = lease, batch
        self._source = open_source(batch.source, settings)
        self._methods = [batch.recipe.method(name) for name in batch.recipe.methods]
        # After a death, each file is named in the claim before it is touched.
        self._wary = lease.claim.deaths > 0
        self._strikes = Counter(lease.claim.suspects.values())

    def outcomes(self, collection: str) -> list[FileOutcome]:
        for method in self._methods:
            method.load()
        store, files = self._lease.store, self._batch.files
        indexed = digest_test(store, collection, self._lease.job_id)
        outcomes = [self._outcome(file, indexed) for file in files]
        copies = {at: o for at, o in enumerate(outcomes) if o and o.digest and not o.descriptions}
        stored = stored_descriptions(store, collection, [copy.digest for copy in copies.values()])
        for at, copy in copies.items():
            if copy.digest in stored:
                outcomes[at] = replace(copy, descriptions=stored[copy.digest])
            else:  # compaction has just dropped its twin
                outcomes[at] = self._outcome(files[at], lambda digest: False)
        return list(filter(None, outcomes))

    def _outcome(self, file: BatchFile, indexed: Callable[[str], bool]) -> FileOutcome | None:
        """A file whose digest is `indexed` is not described."""
        from emdex.images.decoding import decode

        try:
            data = self._read(file.key)
            if indexed(digest := content_digest(data)):
                return FileOutcome(file.key, file.token, digest=digest)
            picture = decode(data, self._batch.recipe.reading).trimmed()
            del data  # a scan's bytes can outweigh all that describing takes
            made = {method.name: method.description(picture) for method in self._methods}
        except NotFound:  # gone since the listing; the next run will see whether for good
            return None
        except NotAPicture:
            return FileOutcome(file.key, file.token)
        except Withheld as error:
            return FileOutcome(file.key, "", reason=str(error))
        except MemoryError:
            return FileOutcome(file.key, "", reason="there is not enough memory to describe it")
        except BadImage as error:
            return FileOutcome(file.key, file.token, reason=str(error))
        return FileOutcome(file.key, file.token, made, digest)

    def _read(self, key: str) -> bytes:
        if self._strikes[key] >= _STRIKES:
            raise BadImage(_KILLER)
        if self._wary:
            self._suspect(key)
        self._lease.deadline = time.monotonic() + STUCK_SECONDS
        return self._lease.with_retries(lambda: self._source.read(key), (Unavailable, BadSource))

    def _suspect(self, key: str) -> None:
        def note(transaction: Transaction, job: JobRecord) -> None:
            if claim := transaction.get(self._lease.name, Claim):
                suspects = {**claim.suspects, self._lease.holder: key}
                transaction.put(self._lease.name, claim.replace(suspects=suspects))

        self._lease.transact(note)
