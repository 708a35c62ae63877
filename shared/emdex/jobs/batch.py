"""One batch of files: read, decode and describe them, and leave the result for the committer."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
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
from emdex.index.manifest import Recipe
from emdex.index.recall import content_digest, stored_digests, stored_outcomes
from emdex.index.segment import Outcome, Segment
from emdex.jobs.lease import MAX_DEATHS, Claim, Lease
from emdex.jobs.record import JobRecord, Tally, read_job, work_path
from emdex.settings import Settings
from emdex.sources import open_source
from emdex.stores.format import Record
from emdex.stores.transaction import Transaction, read_record

STUCK_SECONDS = 900  # on one file
_STRIKES = 2  # deaths on one file before it counts as their cause
_KILLER = "reading it crashed or hung the worker each time"


class Wanted(NamedTuple):
    key: str
    token: str
    known: bool  # the live index has an image of this key


class Batch(Record):
    files: list[Wanted]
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
    known = [file.key for file in batch.files if file.known]
    describer = _Describer(lease, batch, settings, stored_digests(store, name, known))
    made = describer.outcomes()
    kept = stored_outcomes(store, name, describer.same)
    segment, tally = Segment.of(made + kept, batch.recipe), _tally(batch.files, made, len(kept))

    def finish(transaction: Transaction, job: JobRecord) -> None:
        segment.write(transaction, paths.output)
        transaction.put(paths.finished, tally)
        transaction.delete(paths.running, paths.files)

    lease.transact(finish, grows=True)


def _tally(files: Sequence[Wanted], outcomes: Sequence[Outcome], unchanged: int) -> Tally:
    known = {file.key for file in files if file.known}
    described = [outcome.key in known for outcome in outcomes if outcome.descriptions]
    failed = sum(outcome.reason is not None for outcome in outcomes)
    return Tally(
        done=len(files),
        added=described.count(False),
        updated=described.count(True),
        unchanged=unchanged,
        failed=failed,
        skipped=len(files) - len(described) - unchanged - failed,
    )


class _Describer:
    """Passes over the files whose bytes have their key's digest, and notes them in `same`."""

    def __init__(
        self, lease: Lease, batch: Batch, settings: Settings, digests: Mapping[str, str]
    ) -> None:
        self._lease, self._batch, self._digests = lease, batch, digests
        self.same: dict[str, str] = {}  # the new token, by key
        self._source = open_source(batch.source, settings)
        self._methods = [batch.recipe.method(name) for name in batch.recipe.methods]
        # After a death, each file is named in the claim before it is touched.
        self._wary = lease.claim.deaths > 0
        self._strikes = Counter(lease.claim.suspects.values())

    def outcomes(self) -> list[Outcome]:
        for method in self._methods:
            method.load()
        return [outcome for file in self._batch.files if (outcome := self._outcome(file))]

    def _outcome(self, file: Wanted) -> Outcome | None:
        from emdex.images.decoding import decode

        try:
            data = self._read(file.key)
            if (digest := content_digest(data)) == self._digests.get(file.key):
                self.same[file.key] = file.token
                return None
            picture = decode(data, self._batch.recipe.reading)
            del data  # a scan's bytes can outweigh all that describing takes
            made = {method.name: method.description(picture) for method in self._methods}
        except NotFound:  # gone since the listing; the next run will see whether for good
            return None
        except NotAPicture:
            return Outcome(file.key, file.token)
        # Mending either of the next two changes no token, so none is kept.
        except Withheld as error:
            return Outcome(file.key, "", reason=str(error))
        except MemoryError:
            return Outcome(file.key, "", reason="there is not enough memory to describe it")
        except BadImage as error:
            return Outcome(file.key, file.token, reason=str(error))
        return Outcome(file.key, file.token, made, digest)

    def _read(self, key: str) -> bytes:
        if self._strikes[key] >= _STRIKES:
            raise BadImage(_KILLER)
        if self._wary:
            self._suspect(key)
        self._lease.deadline = time.monotonic() + STUCK_SECONDS
        return self._lease.patiently(lambda: self._source.read(key), (Unavailable, BadSource))

    def _suspect(self, key: str) -> None:
        def note(transaction: Transaction, job: JobRecord) -> None:
            if claim := transaction.get(self._lease.name, Claim):
                suspects = {**claim.suspects, self._lease.holder: key}
                transaction.put(self._lease.name, claim.but(suspects=suspects))

        self._lease.transact(note)
