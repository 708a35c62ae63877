"""A query worker's side of a search, in either deployment."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import singledispatchmethod
from typing import Any

import numpy as np

from emdex.emd.ranking import Candidates, nearest
from emdex.emd.terms import EmdTerm
from emdex.errors import Conflict, Corrupt, NotFound
from emdex.index.collection import all_records, read_snapshot
from emdex.index.lookup import path_of
from emdex.schema.base import Nothing
from emdex.schema.collections import Thumbnail
from emdex.schema.search import ExplainReply
from emdex.search import tasks
from emdex.search.cache import SegmentCache, load_tables
from emdex.search.coverage import estimator, hit_coverage
from emdex.search.describer import Describer
from emdex.search.filters import Selector, group_codes
from emdex.search.partition import partitions
from emdex.settings import Settings
from emdex.sources import open_source
from emdex.stores.base import Store

_BORROW_SECONDS = 5.0  # how long a segment outside this worker's partition stays after its last use


class Searcher:
    def __init__(self, store: Store, settings: Settings, threads: int) -> None:
        self._store, self._settings, self._threads = store, settings, threads
        self.cache = SegmentCache(store)
        self._describer = Describer(self.cache, settings)
        self._selector = Selector(store, self.cache)

    def rebalance(self, name: str, workers: Sequence[str], *, preload: bool) -> None:
        """Drop what is not in the partition of the worker `name`, and perhaps load the rest."""
        own = set()
        for record in all_records(self._store):
            with suppress(NotFound, Corrupt, Conflict):  # searches report these
                snapshot = read_snapshot(self._store, record.name)
                paths = [path_of(record.id, e) for e in partitions(snapshot, workers).get(name, [])]
                own.update(paths)
                recipe = snapshot.manifest.live.recipe
                for method in map(recipe.method, recipe.methods if preload else ()):
                    for path in paths:
                        self.cache.get(path).table(method)
        self.cache.keep_only(own, _BORROW_SECONDS)

    def run(self, task: tasks.Task[tasks.A]) -> tasks.A:
        reply: tasks.A = self._run(task)
        return reply

    @singledispatchmethod
    def _run(self, task: object) -> Any:
        raise TypeError(type(task))

    @_run.register
    def _describe(self, task: tasks.DescribeTask) -> tasks.Described:
        return self._describer.describe(task.query)

    @_run.register
    def _score(self, task: tasks.ScoreTask) -> tasks.Scored:
        terms = self._describer.terms(task.query)
        segments = self._selector.select(task.query, task.partition)
        field = task.group_by
        field_index = (
            self._selector.field_index(task.query, task.partition, field) if field else None
        )
        groups = (
            group_codes(field_index, [segment for segment, _ in segments]) if field_index else []
        )
        methods = [task.query.recipe.method(term.method) for term in terms]
        for method in methods:
            load_tables([segment for segment, _ in segments], method, self._threads)
        candidates = [
            Candidates(
                {m.name: segment.table(m) for m in methods}, allowed, groups[at] if groups else None
            )
            for at, (segment, allowed) in enumerate(segments)
        ]
        limit = math.inf if task.max_distance is None else task.max_distance
        hits = []
        for distance, at, row in nearest(
            terms, candidates, task.k, max_distance=limit, threads=self._threads
        ):
            segment = segments[at][0]
            group = field_index.texts[field_index.codes(segment)[row]] if field_index else None
            hits.append((distance, segment.keys[row], group, (segment, row)))
        best = tasks.best_of_groups(hits)[: task.k]
        covered = hit_coverage(task.query, terms, best) if task.coverage else {}
        return tasks.Scored(hits=[(d, key, group, covered.get(key)) for d, key, group, _ in best])

    @_run.register
    def _cover(self, task: tasks.CoverTask) -> tasks.Covered:
        cover = estimator(task.query, self._describer.terms(task.query), task.tolerance)
        found: dict[str, float] = {}
        for segment, allowed in self._selector.select(task.query, task.partition):
            rows = np.arange(len(segment.keys)) if allowed is None else np.flatnonzero(allowed)
            covered = cover(segment, rows)[:, 0]
            found.update(zip(map(segment.keys.__getitem__, rows), covered.tolist(), strict=True))
        return tasks.Covered(shares=found)

    @_run.register
    def _explain(self, task: tasks.ExplainTask) -> ExplainReply:
        from emdex.search.explanation import explain

        (term,) = self._describer.terms(task.query)
        assert isinstance(term, EmdTerm)
        signature = self._describer.stored(task.query, task.image, term.method)
        picture = self._describer.picture(
            task.query, self._describer.stored_file(task.query, task.image)
        )
        return explain(task.query.recipe.method(term.method), picture, term, signature)

    @_run.register
    def _thumbnail(self, task: tasks.ThumbnailTask) -> Thumbnail:
        from emdex.images.decoding import MEDIA_TYPE, thumbnail

        data = task.picture or b""
        if task.stored:
            data = open_source(task.stored[0], self._settings).read(task.stored[1])
        content, (width, height) = thumbnail(data, task.reading, task.side)
        return Thumbnail(content=content, media_type=MEDIA_TYPE, width=width, height=height)

    @_run.register
    def _check_source(self, task: tasks.SourceTask) -> Nothing:
        source = open_source(task.source, self._settings)
        source.check()
        if task.key:
            source.read(task.key)
        return Nothing()
