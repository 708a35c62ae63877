"""One batch of files: read, decode and describe them, and leave the result for the committer.

A file with much work in it is split into pieces, each a batch of its own. The worker that ends the
last piece adds one more batch, which joins them, so the file reaches the index whole.
"""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from emdex.errors import (
    BadImage,
    BadSource,
    EmdexError,
    InvalidRequest,
    NotAPicture,
    NotFound,
    Unavailable,
    Withheld,
)
from emdex.index.collection import Snapshot
from emdex.index.lookup import StoredFile, on_newest, stored_files
from emdex.index.manifest import Recipe, segment_blobs
from emdex.index.reuse import bytes_if_small, content_digest, digest_test, stored_rows
from emdex.index.segment import FileOutcome, Rows, Segment
from emdex.jobs.lease import MAX_DEATHS, Claim, Lease
from emdex.jobs.record import JOBS, Counts, JobRecord, read_job, work_path
from emdex.schema.lengths import metres
from emdex.settings import Settings
from emdex.sources import open_source
from emdex.stores.format import Record
from emdex.stores.transaction import Transaction, read_record

STUCK_SECONDS = 900  # on one file
_STRIKES = 2  # deaths on one file before it counts as their cause
_KILLER = "reading it crashed or hung the worker each time"
_EMPTY = "the picture is wholly transparent"
_OUTAGES = Unavailable, BadSource
_READ_WHOLE = 32 << 20  # bytes; a larger file is hashed as a stream, and then read where needed


class BatchFile(NamedTuple):
    key: str
    token: str  # with `pixel_size`, so that a change to that counts as one to the file
    known: bool  # the live index has an image of this key
    pixel_size: str | None = None  # from its metadata

    def listed_as(self, token: str | None) -> bool:
        return self.token == sized_token(token or "", self.pixel_size)


def sized_token(token: str, pixel_size: str | None) -> str:
    return token if pixel_size is None else f"{token} {pixel_size}"


class Piece(Record):
    """Of the batch's one file. The batch whose `number` is `count` joins the others."""

    split: str  # the number of the batch that split the file, and the file's place in that
    number: int
    count: int
    digest: str


class Batch(Record):
    files: list[BatchFile]
    source: str
    recipe: Recipe
    piece: Piece | None = None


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


def enqueue(transaction: Transaction, job_id: str, batches: Mapping[str, Batch]) -> None:
    for number, batch in batches.items():
        paths = BatchPaths.of(job_id, number)
        transaction.put(paths.files, batch)
        transaction.put(paths.waiting, Claim())


def _piece_batch(batch: Batch, file: BatchFile, piece: Piece) -> dict[str, Batch]:
    return {f"{piece.split}.{piece.number:06}": batch.replace(files=[file], piece=piece)}


def _piece_path(job_id: str, piece: Piece, number: int) -> str:
    return f"{work_path(job_id)}pieces/{piece.split}/{number}/"


def run_batch(lease: Lease, number: str, settings: Settings) -> None:
    paths = BatchPaths.of(lease.job_id, number)
    batch = read_record(lease.store, paths.files, Batch)
    if batch is None:  # the job has just ended
        return
    if lease.claim.deaths - len(lease.claim.suspects) >= MAX_DEATHS:
        raise EmdexError("workers keep dying before they read a file; they may lack memory")
    store, name = lease.store, read_job(lease.store, lease.job_id).collection
    runner = _BatchRunner(lease, batch, number, settings)
    if batch.piece and batch.piece.number < batch.piece.count:
        segment = Segment.of([runner.piece(batch.piece)], batch.recipe)
        lease.transact(partial(_finish_piece, batch, batch.piece, paths, segment), grows=True)
        return
    outcomes = [runner.joined(batch.piece)] if batch.piece else runner.outcomes(name)
    split = {each.files[0].key for each in runner.pieces.values()}
    files = [file for file in batch.files if file.key not in split]
    known = {file.key for file in files if file.known}

    def stored(snapshot: Snapshot) -> dict[str, StoredFile]:
        return stored_files(store, snapshot.record.id, snapshot.manifest.target, known)

    counts = _counts(files, outcomes, on_newest(store, name, stored) if known else {})
    segment = Segment.of(outcomes, batch.recipe)

    def finish(transaction: Transaction, job: JobRecord) -> None:
        segment.write(transaction, paths.output)
        transaction.put(paths.finished, counts.replace(partly=-float(bool(batch.piece))))
        transaction.delete(paths.running, paths.files)
        if runner.pieces:
            enqueue(transaction, job.id, runner.pieces)
            transaction.put(JOBS + job.id, job.replace(batches=job.batches + len(runner.pieces)))
        for at in range(batch.piece.count) if batch.piece else ():
            assert batch.piece
            transaction.delete(*segment_blobs(_piece_path(job.id, batch.piece, at), batch.recipe))

    lease.transact(finish, grows=True)


def _finish_piece(
    batch: Batch,
    piece: Piece,
    paths: "BatchPaths",
    segment: Segment,
    transaction: Transaction,
    job: JobRecord,
) -> None:
    """There is nothing to publish yet, so the batch is over at once."""
    segment.write(transaction, _piece_path(job.id, piece, piece.number))
    transaction.delete(paths.running, paths.files)
    tally = _piece_path(job.id, piece, piece.count)
    done = (transaction.get(tally, Counts) or Counts()).done + 1
    transaction.put(tally, Counts(done=done))
    if last := done == piece.count:
        joining = piece.replace(number=piece.count)
        enqueue(transaction, job.id, _piece_batch(batch, batch.files[0], joining))
    job = job.plus(Counts(partly=1 / piece.count))
    transaction.put(JOBS + job.id, job.replace(batches=job.batches - (not last)))


def _counts(
    files: Sequence[BatchFile], outcomes: Sequence[FileOutcome], stored: Mapping[str, StoredFile]
) -> Counts:
    known = {file.key for file in files if file.known}
    images = [outcome for outcome in outcomes if outcome.rows]
    added = sum(image.key not in known for image in images)
    sized = {file.key for file in files if file.pixel_size}  # which may be all that has changed
    unchanged = sum(
        stored[i.key].digest == i.digest for i in images if i.key in stored and i.key not in sized
    )
    failed = sum(outcome.reason is not None for outcome in outcomes)
    return Counts(
        done=len(files),
        added=added,
        updated=len(images) - added - unchanged,
        unchanged=unchanged,
        failed=failed,
        skipped=len(files) - len(images) - failed,
    )


def _pixel_size(file: BatchFile) -> float | None:
    try:
        return None if file.pixel_size is None else metres(file.pixel_size)
    except InvalidRequest as error:
        raise BadImage(f"in its metadata, {error}") from None


class _BatchRunner:
    def __init__(self, lease: Lease, batch: Batch, number: str, settings: Settings) -> None:
        self._lease, self._batch, self._number = lease, batch, number
        self._source = open_source(batch.source, settings)
        self.pieces: dict[str, Batch] = {}  # of the files that it splits
        # After a death, each file is named in the claim before it is touched.
        self._wary = lease.claim.deaths > 0
        self._strikes = Counter(lease.claim.suspects.values())
        for name in batch.recipe.methods:
            batch.recipe.method(name).load()

    def outcomes(self, collection: str) -> list[FileOutcome]:
        store, files = self._lease.store, self._batch.files
        indexed = digest_test(store, collection, self._lease.job_id)
        outcomes = [self._guarded(file, partial(self._outcome, file, indexed)) for file in files]
        copies = {at: o for at, o in enumerate(outcomes) if o and o.digest and not o.rows}
        stored = stored_rows(store, collection, [copy.digest for copy in copies.values()])
        for at, copy in copies.items():
            if copy.digest in stored:
                outcomes[at] = replace(copy, rows=stored[copy.digest])
            else:  # compaction has just dropped its twin
                anew = partial(self._outcome, files[at], lambda digest: False)
                outcomes[at] = self._guarded(files[at], anew)
        return list(filter(None, outcomes))

    def piece(self, piece: Piece) -> FileOutcome:
        """Without rows or a reason if nothing shows in it."""
        from emdex.images.file import open_picture
        from emdex.jobs.describing import describe, pieces

        (file,), recipe = self._batch.files, self._batch.recipe
        changed = FileOutcome(file.key, "", reason="it changed while it was read")

        def described() -> FileOutcome:
            size = _pixel_size(file)
            with self._source.open(file.key) as opened:
                picture = open_picture(opened, recipe.reading, size)
                units = pieces(picture, recipe.reading.tile)
                if len(units) != piece.count:
                    return changed
                return FileOutcome(
                    file.key, file.token, describe(picture, units[piece.number], recipe, size)
                )

        outcome = self._guarded(file, described)
        token = self._lease.with_retries(partial(self._source.token, file.key), _OUTAGES)
        return outcome if outcome and file.listed_as(token) else changed

    def joined(self, piece: Piece) -> FileOutcome:
        (file,), recipe, rows = self._batch.files, self._batch.recipe, []
        for number in range(piece.count):
            path = _piece_path(self._lease.job_id, piece, number)
            segment = Segment.read(self._lease.store, path, recipe)
            for reject in segment.catalog.rejects():
                if reject.reason:
                    return reject
            rows += [segment.rows] * segment.catalog.images
        if not rows:
            return FileOutcome(file.key, file.token, reason=_EMPTY)
        return FileOutcome(
            file.key, file.token, Rows.join(recipe, rows).as_one_image(), piece.digest
        )

    def _outcome(self, file: BatchFile, indexed: Callable[[str], bool]) -> FileOutcome | None:
        """A file whose digest is `indexed` is not described. None for one that is split."""
        from emdex.images.file import open_picture
        from emdex.jobs.describing import describe, pieces

        recipe, size = self._batch.recipe, _pixel_size(file)
        with self._source.open(file.key) as opened:
            content = bytes_if_small(opened, _READ_WHOLE)
            if content is opened:  # one that is past the limits is not read to its end
                pieces(open_picture(opened, recipe.reading, size), recipe.reading.tile)
            if indexed(digest := content_digest(content)) and size is None:
                return FileOutcome(file.key, file.token, digest=digest)
            picture = open_picture(content, recipe.reading, size)
            first, *others = pieces(picture, recipe.reading.tile)
            if not others:
                if rows := describe(picture, first, recipe, size):
                    return FileOutcome(file.key, file.token, rows, digest)
                raise BadImage(_EMPTY)
        split, count = f"{self._number}.{self._batch.files.index(file):02}", 1 + len(others)
        for number in range(count):
            piece = Piece(split=split, number=number, count=count, digest=digest)
            self.pieces |= _piece_batch(self._batch, file, piece)
        return None

    def _guarded(
        self, file: BatchFile, read: Callable[[], FileOutcome | None]
    ) -> FileOutcome | None:
        """What goes wrong with one file is its outcome."""
        if self._strikes[file.key] >= _STRIKES:
            return FileOutcome(file.key, file.token, reason=_KILLER)
        if self._wary:
            self._suspect(file.key)
        self._lease.deadline = time.monotonic() + STUCK_SECONDS
        try:
            return self._lease.with_retries(read, _OUTAGES)
        except NotFound:  # gone since the listing; the next run will see whether for good
            return None
        except NotAPicture as error:
            return FileOutcome(file.key, file.token, kind=str(error))
        except Withheld as error:
            return FileOutcome(file.key, "", reason=str(error))
        except MemoryError:
            return FileOutcome(file.key, "", reason="there is not enough memory to describe it")
        except BadImage as error:
            return FileOutcome(file.key, file.token, reason=str(error))

    def _suspect(self, key: str) -> None:
        def note(transaction: Transaction, job: JobRecord) -> None:
            if claim := transaction.get(self._lease.name, Claim):
                suspects = {**claim.suspects, self._lease.holder: key}
                transaction.put(self._lease.name, claim.replace(suspects=suspects))

        self._lease.transact(note)
