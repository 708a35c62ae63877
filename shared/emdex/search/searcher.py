"""A query worker's side of a search, in either deployment."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import singledispatchmethod
from typing import Any

import numpy as np

from emdex.core.ranking import Candidates, nearest
from emdex.core.terms import EmdTerm
from emdex.errors import Conflict, Corrupt, NotFound
from emdex.index.collection import all_records, snapshot
from emdex.index.lookup import path_of
from emdex.schema.base import Nothing
from emdex.schema.collections import Thumbnail
from emdex.schema.search import ExplainReply
from emdex.search import tasks
from emdex.search.covering import estimator, hit_coverage
from emdex.search.describing import Describer
from emdex.search.partition import shares
from emdex.search.selecting import Selector, group_codes
from emdex.search.shelf import Shelf, load_tables
from emdex.settings import Settings
from emdex.sources import open_source
from emdex.stores.base import Store

_BORROW_SECONDS = 5.0  # how long a segment outside this worker's share stays after its last use


class Searcher:
    def __init__(self, store: Store, settings: Settings, threads: int) -> None:
        self._store, self._settings, self._threads = store, settings, threads
        self.shelf = Shelf(store)
        self._describer = Describer(self.shelf, settings)
        self._selector = Selector(store, self.shelf)

    def settle(self, name: str, workers: Sequence[str], *, preload: bool) -> None:
        """Drop what is not in the share of the worker called `name`, and perhaps load the rest."""
        own = set()
        for record in all_records(self._store):
            with suppress(NotFound, Corrupt, Conflict):  # searches report these
                found = snapshot(self._store, record.name)
                paths = [path_of(record.id, e) for e in shares(found, workers).get(name, [])]
                own.update(paths)
                recipe = found.manifest.live.recipe
                for method in map(recipe.method, recipe.methods if preload else ()):
                    for path in paths:
                        self.shelf.get(path).table(method)
        self.shelf.keep_only(own, _BORROW_SECONDS)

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
        column = self._selector.column(task.query, task.partition, field) if field else None
        groups = group_codes(column, [held for held, _ in segments]) if column else []
        methods = [task.query.recipe.method(term.method) for term in terms]
        for method in methods:
            load_tables([held for held, _ in segments], method, self._threads)
        candidates = [
            Candidates(
                {m.name: held.table(m) for m in methods}, allowed, groups[at] if groups else None
            )
            for at, (held, allowed) in enumerate(segments)
        ]
        limit = math.inf if task.max_distance is None else task.max_distance
        hits = []
        for distance, at, row in nearest(
            terms, candidates, task.k, max_distance=limit, threads=self._threads
        ):
            held = segments[at][0]
            group = column.texts[column.codes(held)[row]] if column else None
            hits.append((distance, held.keys[row], group, (held, row)))
        best = tasks.best_of_groups(hits)[: task.k]
        covered = hit_coverage(task.query, terms, best) if task.coverage else {}
        return tasks.Scored(hits=[(d, key, group, covered.get(key)) for d, key, group, _ in best])

    @_run.register
    def _cover(self, task: tasks.CoverTask) -> tasks.Covered:
        cover = estimator(task.query, self._describer.terms(task.query), task.tolerance)
        found: dict[str, float] = {}
        for held, allowed in self._selector.select(task.query, task.partition):
            rows = np.arange(len(held.keys)) if allowed is None else np.flatnonzero(allowed)
            covered = cover(held, rows)[:, 0]
            found.update(zip(map(held.keys.__getitem__, rows), covered.tolist(), strict=True))
        return tasks.Covered(shares=found)

    @_run.register
    def _explain(self, task: tasks.ExplainTask) -> ExplainReply:
        from emdex.search.explaining import explain

        (term,) = self._describer.terms(task.query)
        assert isinstance(term, EmdTerm)
        signature = self._describer.stored(task.query, task.image, term.method)
        picture = self._describer.picture(
            task.query, self._describer.stored_file(task.query, task.image)
        )
        return explain(task.query.recipe.method(term.method), picture, term, signature)

    @_run.register
    def _thumbnail(self, task: tasks.ThumbnailTask) -> Thumbnail:
        from emdex.images.thumbnail import MEDIA_TYPE, thumbnail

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
