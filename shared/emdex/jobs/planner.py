"""Planning an index job: list the source, compare it with the index, and cut the rest into batches.

Planning removes nothing. It notes what has gone, and refuses at once what `removal` surely would.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress, islice

import numpy as np

from emdex.errors import BadSource, Unavailable
from emdex.index import collection
from emdex.index.manifest import Generation, Manifest, Recipe
from emdex.jobs.batch import Batch, BatchFile, BatchPaths
from emdex.jobs.diff import IndexDiff
from emdex.jobs.lease import Claim, Lease
from emdex.jobs.moves import read_arrivals
from emdex.jobs.record import Counts, JobRecord, save_job, work_path
from emdex.jobs.removal import REMEDY, RemovalRule, note_plan
from emdex.schema.collections import CollectionSettings
from emdex.settings import Settings
from emdex.sources import open_source
from emdex.stores.transaction import Transaction

BATCH_FILES = 64
_CHUNK = 8192  # listed files compared at once


def key_filter(options: CollectionSettings) -> Callable[[str], bool] | None:
    """Whether a key is to be indexed; None if all are. Letter case does not count."""
    if not options.include and not options.exclude:
        return None
    from pathspec import GitIgnoreSpec

    include, exclude = (
        GitIgnoreSpec.from_lines(pattern.lower() for pattern in patterns)
        for patterns in (options.include or ["*"], options.exclude)
    )
    return lambda key: include.match_file(key.lower()) and not exclude.match_file(key.lower())


def _aimed_at(recipe: Recipe, manifest: Manifest) -> Manifest:
    """The manifest with a target made by `recipe`. A rebuild that was stopped goes on."""
    if manifest.live.recipe == recipe:
        return manifest.replace(rebuilt=None)
    if manifest.target.recipe == recipe:
        return manifest
    return manifest.replace(rebuilt=Generation(recipe=recipe))


def plan(lease: Lease, settings: Settings) -> None:
    def begin(transaction: Transaction, job: JobRecord) -> JobRecord:
        started = job.started or lease.store.now()
        return save_job(transaction, job.replace(state="running", started=started))

    job = lease.transact(begin)
    lease.with_retries(lambda: _Plan(lease, job, settings).make(), (Unavailable,))


class _Plan:
    def __init__(self, lease: Lease, job: JobRecord, settings: Settings) -> None:
        self._lease, self._job = lease, job
        snapshot = collection.read_snapshot(lease.store, job.collection)
        self._options, self._before = snapshot.record.settings, snapshot.manifest
        self._manifest = _aimed_at(Recipe.of(self._options), snapshot.manifest)
        self._source = open_source(self._options.source, settings)
        self._wants = key_filter(self._options)
        self._keys = None if self._manifest.rebuilt else job.keys  # a rebuild covers every file
        self._live = self._target = self._diff(self._manifest.live)
        if self._manifest.rebuilt:
            self._target = self._diff(self._manifest.rebuilt)
        self._files = self._included = self._skipped = self._wanted = self._batches = 0
        self._absent: list[str] = []
        self._excluded: list[str] = []

    def _diff(self, generation: Generation) -> IndexDiff:
        return IndexDiff(self._lease.store, self._job.collection_id, generation, self._keys)

    def make(self) -> None:
        while stale := self._lease.store.names(work_path(self._job.id), limit=500):
            self._lease.transact(lambda transaction, job: transaction.delete(*stale))
        listing = iter(self._source.list() if self._keys is None else self._named(self._keys))
        while chunk := list(islice(listing, _CHUNK)):
            self._compare(chunk)
        gone = dict(self._live.unlisted())
        if self._target is not self._live:
            gone = dict.fromkeys(key for key, _ in self._target.unlisted()) | gone
        rule = RemovalRule(
            source=self._options.source,
            images=self._before.live.images,
            named=self._job.keys,
            allow_removal=self._job.allow_removal,
        )
        self._check(rule, [key for key, digest in gone.items() if digest])
        for key in self._excluded:
            gone.pop(key, None)
        note_plan(self._lease, rule, gone, self._excluded)
        self._lease.transact(self._commit)

    def _named(self, keys: Sequence[str]) -> Iterable[tuple[str, str | None]]:
        self._source.check()
        for key in keys:
            if token := self._source.token(key):
                yield key, token
            else:
                self._absent.append(key)

    def _compare(self, chunk: Sequence[tuple[str, str | None]]) -> None:
        files = [(key, token) for key, token in chunk if token is not None]
        self._files += len(files)
        if self._wants:
            wanted = np.fromiter((self._wants(key) for key, _ in files), np.bool_, len(files))
            excluded = [files[at][0] for at in np.flatnonzero(~wanted)]
            self._excluded += compress(excluded, self._live.images_among(excluded, tick=False))
            files = [files[at] for at in np.flatnonzero(wanted)]
        self._included += len(files)
        self._skipped += len(chunk) - len(files)
        if self._live is not self._target:
            self._live.images_among([key for key, _ in files])
        changed = dict(self._target.changed(files))
        known = self._live.images_among(list(changed)).tolist()
        self._enqueue(
            [BatchFile(*file, old) for file, old in zip(changed.items(), known, strict=True)]
        )

    def _enqueue(self, files: Sequence[BatchFile]) -> None:
        batches: dict[str, Batch] = {}
        start = 0
        while start < len(files):
            # Small at first and last, so that a short job and a long one's end use every core.
            left = len(files) - start if len(files) < _CHUNK else _CHUNK
            size = min(BATCH_FILES, 1 + (self._wanted + start) // 2, 1 + left // 8)
            batches[f"{self._batches + len(batches):09}"] = Batch(
                files=list(files[start : start + size]),
                source=self._options.source,
                recipe=self._manifest.target.recipe,
            )
            start += size

        def write(transaction: Transaction, job: JobRecord) -> None:
            for number, batch in batches.items():
                paths = BatchPaths.of(job.id, number)
                transaction.put(paths.files, batch)
                transaction.put(paths.waiting, Claim())

        if batches:
            self._lease.transact(write, grows=True)
        self._wanted += len(files)
        self._batches += len(batches)

    def _check(self, rule: RemovalRule, lost: list[str]) -> None:
        if self._keys is None:
            empty = not self._files
        else:
            empty = bool(lost) and not any(token for _, token in self._source.list())
        if empty and not rule.allow_removal:
            remedy = f"; {REMEDY}" if rule.images else ""
            raise BadSource(f"{rule.source} holds no files{remedy}")
        if refusal := rule.refusal(lost, self._excluded):
            # Each new key may turn out to be a moved file. Until that is known, all that the job
            # does is kept beside the live index, as in a rebuild.
            earlier = read_arrivals(self._lease.store, self._job.collection_id).values()
            new = self._included - self._live.listed_images() + sum(len(a.keys) for a in earlier)
            if rule.refusal(lost, self._excluded, spared=new):
                raise BadSource(refusal)
            self._manifest = self._manifest.replace(rebuilt=self._manifest.target)

    def _commit(self, transaction: Transaction, job: JobRecord) -> None:
        collection.save_manifest(transaction, job.collection_id, self._before, self._manifest)
        unchanged, no_pictures, failures = self._target.unchanged()
        indexed = self._live.images_among(self._absent, tick=False)
        failures += [
            {"key": key, "reason": "neither the source nor the index has this key"}
            for key, known in zip(self._absent, indexed, strict=True)
            if not known
        ]
        counts = Counts(
            unchanged=unchanged, skipped=self._skipped + no_pictures, failed=len(failures)
        )
        now = transaction.store.now()
        job = job.replace(
            planned=now, published=now, total=self._wanted, batches=self._batches, keys=None
        )
        save_job(transaction, job.plus(counts), failures)
