"""Planning an index job: list the source, compare it with the index, and cut the rest into batches.

Planning removes nothing. It notes what has gone, and refuses at once what `removal` surely would.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from heapq import nsmallest
from itertools import compress, islice

import numpy as np
from xxhash import xxh3_64_intdigest

from emdex.errors import BadImage, BadSource, NotFound, Unavailable
from emdex.index import collection
from emdex.index.manifest import Generation, Manifest, Recipe
from emdex.index.metadata import fields_in_use, read_metadata
from emdex.jobs.batch import Batch, BatchFile, enqueue, sized_token
from emdex.jobs.diff import IndexDiff
from emdex.jobs.lease import Lease
from emdex.jobs.moves import read_arrivals
from emdex.jobs.record import Counts, JobRecord, Skips, save_job, work_path
from emdex.jobs.removal import REMEDY, RemovalRule, note_plan
from emdex.schema.collections import CollectionSettings
from emdex.settings import Settings
from emdex.sources import open_source
from emdex.stores.transaction import Transaction

BATCH_FILES = 64
_CHUNK = 8192  # listed files compared at once
_SAMPLE = 32  # files from which a range of values is chosen
_SIZE_FIELDS = "pixel size", "pixel_size"  # as a sheet's header gives it, and as a program does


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


def _shuffled(key: str) -> tuple[bool, int]:
    """JPEG files come last, since they have 8 bits."""
    return key.lower().endswith((".jpg", ".jpeg")), xxh3_64_intdigest(key.encode())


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
    while not lease.with_retries(lambda: _Plan(lease, job, settings).make(), (Unavailable,)):
        pass


class _Plan:
    def __init__(self, lease: Lease, job: JobRecord, settings: Settings) -> None:
        self._lease, self._job = lease, job
        snapshot = collection.read_snapshot(lease.store, job.collection)
        self._record = snapshot.record
        self._options, self._before = snapshot.record.settings, snapshot.manifest
        self._manifest = _aimed_at(Recipe.of(self._options), snapshot.manifest)
        self._source = open_source(self._options.source, settings)
        self._wants = key_filter(self._options)
        self._keys = None if self._manifest.rebuilt else job.keys  # a rebuild covers every file
        self._live = self._target = self._diff(self._manifest.live)
        if self._manifest.rebuilt:
            self._target = self._diff(self._manifest.rebuilt)
        self._files = self._included = self._wanted = self._batches = 0
        self._skips = Skips({})
        self._sample: list[str] = []  # of the files to read
        self._absent: list[str] = []
        self._excluded: list[str] = []

    def _diff(self, generation: Generation) -> IndexDiff:
        return IndexDiff(self._lease.store, self._job.collection_id, generation, self._keys)

    def make(self) -> bool:
        """False if it has changed the settings, so that planning starts again."""
        while stale := self._lease.store.names(work_path(self._job.id), limit=500):
            self._lease.transact(lambda transaction, job: transaction.delete(*stale))
        listing = iter(self._source.list() if self._keys is None else self._named(self._keys))
        while chunk := list(islice(listing, _CHUNK)):
            self._compare(chunk)
        if self._chose_value_range():
            return False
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
        return True

    def _chose_value_range(self) -> bool:
        """Where size is evidence so is brightness, so deep pictures share one black and white."""
        options, reading = self._options, self._manifest.target.recipe.reading
        if options.value_range or not options.keeps_scale or not self._sample:
            return False
        from emdex.images.depth import common_range
        from emdex.images.file import open_picture

        ranges = []
        for key in self._sample:
            with suppress(BadImage, NotFound, MemoryError), self._source.open(key) as file:
                ranges.append(open_picture(file, reading).value_range())
        if (chosen := common_range(ranges)) is None:
            return False

        def record(transaction: Transaction, job: JobRecord) -> None:
            found = collection.require(transaction, job.collection)
            if not found.settings.value_range:
                settings = found.settings.model_copy(update={"value_range": chosen})
                collection.save(transaction, found.replace(settings=settings))

        self._lease.transact(record)
        return True

    def _pixel_sizes(self, keys: Sequence[str]) -> dict[str, str]:
        if not self._options.pixel_size or {*_SIZE_FIELDS}.isdisjoint(fields_in_use(self._record)):
            return {}
        fields = zip(keys, read_metadata(self._lease.store, self._record, keys), strict=True)
        return {key: str(own[name]) for key, own in fields for name in _SIZE_FIELDS if name in own}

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
        for key, token in chunk if len(files) < len(chunk) else ():
            if token is None:
                self._skips.add(key, "it is hidden, or a system's or a program's own file")
        if self._wants:
            wanted = np.fromiter((self._wants(key) for key, _ in files), np.bool_, len(files))
            excluded = [files[at][0] for at in np.flatnonzero(~wanted)]
            self._excluded += compress(excluded, self._live.images_among(excluded, tick=False))
            files = [files[at] for at in np.flatnonzero(wanted)]
            for key in excluded:
                self._skips.add(key, "the collection's include or exclude patterns leave it out")
        self._included += len(files)
        if sizes := self._pixel_sizes([key for key, _ in files]):
            files = [(key, sized_token(token, sizes.get(key))) for key, token in files]
        if self._live is not self._target:
            self._live.images_among([key for key, _ in files])
        changed = dict(self._target.changed(files))
        known = self._live.images_among(list(changed)).tolist()
        if self._options.keeps_scale:  # by hash, which is the same in any order of listing
            self._sample = nsmallest(_SAMPLE, [*self._sample, *changed], key=_shuffled)
        found = zip(changed.items(), known, strict=True)
        self._enqueue([BatchFile(key, token, old, sizes.get(key)) for (key, token), old in found])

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

        if batches:
            self._lease.transact(lambda t, job: enqueue(t, job.id, batches), grows=True)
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
        unchanged, rejects = self._target.unchanged()
        failures = [{"key": key, "reason": reason} for key, reason, _ in rejects if reason]
        skips = copy.deepcopy(self._skips)  # this step may run again
        for key, reason, kind in rejects:
            if reason is None:
                skips.add(key, kind)
        indexed = self._live.images_among(self._absent, tick=False)
        failures += [
            {"key": key, "reason": "neither the source nor the index has this key"}
            for key, known in zip(self._absent, indexed, strict=True)
            if not known
        ]
        counts = Counts(unchanged=unchanged, skipped=skips.extensions.total(), failed=len(failures))
        now = transaction.store.now()
        job = job.replace(
            planned=now, published=now, total=self._wanted, batches=self._batches, keys=None
        )
        save_job(transaction, skips.noted(transaction, job.plus(counts)), failures)
