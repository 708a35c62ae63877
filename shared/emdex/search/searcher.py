"""A query worker's side of a search, in either deployment."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, singledispatchmethod
from typing import Any

import numpy as np

from emdex.core.coverage import coverage
from emdex.core.ranking import Candidates, nearest
from emdex.core.signature import Floats, Mask
from emdex.core.terms import EmdTerm, Term
from emdex.errors import Conflict, NotFound
from emdex.index.collection import all_records, snapshot
from emdex.index.lookup import Rows, path_of, starting_with
from emdex.index.segment import MissingSegment
from emdex.methods.base import EmdMethod
from emdex.schema.base import Nothing
from emdex.schema.collections import Thumbnail
from emdex.schema.search import ExplainReply
from emdex.search import tasks
from emdex.search.columns import UNSET, Codes, Column
from emdex.search.describing import Describer
from emdex.search.partition import shares
from emdex.search.shelf import Held, Shelf, load_tables
from emdex.settings import Settings
from emdex.sources import open_source
from emdex.stores.base import Store

_BORROW_SECONDS = 5.0  # how long a segment outside this worker's share stays after its last use


class Searcher:
    def __init__(self, store: Store, settings: Settings, threads: int) -> None:
        self._store, self._settings, self._threads = store, settings, threads
        self.shelf = Shelf(store)
        self._describer = Describer(self.shelf, settings)
        self._columns = lru_cache(maxsize=16)(
            lambda collection_id, field, pattern, _: Column(store, collection_id, field, pattern)
        )
        self._reading_column = threading.Lock()

    def settle(self, name: str, workers: Sequence[str], *, preload: bool) -> None:
        """Drop what is not in the share of the worker called `name`, and perhaps load the rest."""
        own = set()
        for record in all_records(self._store):
            with suppress(NotFound, MissingSegment, Conflict):  # searches report these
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
        segments = self._select(task.query, task.partition)
        column = self._column(task.query, task.partition, task.group_by) if task.group_by else None
        groups = _groups(column, [held for held, _ in segments]) if column else []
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
        covered = _hit_coverage(task.query, terms, best) if task.coverage else {}
        return tasks.Scored(hits=[(d, key, group, covered.get(key)) for d, key, group, _ in best])

    @_run.register
    def _cover(self, task: tasks.CoverTask) -> tasks.Covered:
        cover = _coverage(task.query, self._describer.terms(task.query), task.tolerance)
        found: dict[str, float] = {}
        for held, allowed in self._select(task.query, task.partition):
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
        source = open_source(task.query.source, self._settings)
        return explain(self._store, source, task, term, signature)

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

    def _column(self, query: tasks.Query, partition: tasks.Partition, field: str) -> Column:
        with self._reading_column:
            return self._columns(
                query.collection_id, field, partition.key_pattern, partition.metadata_version
            )

    def _select(
        self, query: tasks.Query, partition: tasks.Partition
    ) -> list[tuple[Held, Mask | None]]:
        """Each segment, with its images that are live and pass the filters; None for all."""
        # Smallest first: those are the ones that compaction may replace while the rest load.
        entries = partition.segments[::-1]
        segments = [self.shelf.get(path_of(query.collection_id, entry)) for entry in entries]
        masks = [held.live(entry) for held, entry in zip(segments, entries, strict=True)]
        if prefix := partition.filters.prefix:
            masks = list(map(_both, masks, (_starting(held.keys, prefix) for held in segments)))
        for field, condition in partition.filters.where.items():
            column = self._column(query, partition, field)
            codes = [column.codes(held) for held in segments]
            masks = list(map(_both, masks, map(column.accepted(condition).take, codes)))
        return [
            (held, mask)
            for held, mask in zip(segments, masks, strict=True)
            if mask is None or mask.any()
        ]


def _both(mask: Mask | None, other: Mask) -> Mask | None:
    return other if mask is None else mask & other


def _starting(keys: list[str], prefix: str) -> Mask:
    mask, span = np.zeros(len(keys), np.bool_), starting_with(keys, prefix)
    mask[span.start : span.stop] = True
    return mask


def _groups(column: Column, segments: Sequence[Held]) -> list[Codes]:
    """An image without the field is a group of its own."""
    groups = [column.codes(held).copy() for held in segments]
    free = len(column.texts)
    for codes in groups:
        alone = np.flatnonzero(codes == UNSET)
        codes[alone] = np.arange(free, free := free + len(alone))
    return groups


def _coverage(
    query: tasks.Query, terms: Sequence[Term], tolerance: float | None
) -> Callable[[Held, Rows], Floats]:
    """What estimates the shares of a segment's rows, by the EMD method of greatest weight."""
    term = max((t for t in terms if isinstance(t, EmdTerm)), key=lambda term: term.weight)
    method = query.recipe.method(term.method)
    assert isinstance(method, EmdMethod)
    reach = method.tolerance if tolerance is None else tolerance
    parts = tuple(replace(p, versions=tuple(map(method.regions, p.versions))) for p in term.parts)
    regions = replace(term, parts=parts)
    return lambda held, rows: np.minimum(
        coverage(regions, held.table(method), reach, rows) / method.region_share, 1
    )


def _hit_coverage(
    query: tasks.Query,
    terms: Sequence[Term],
    hits: Sequence[tuple[float, str, str | None, tuple[Held, int]]],
) -> dict[str, list[float]]:
    cover, by_segment = _coverage(query, terms, None), defaultdict(list)
    for *_, (held, row) in hits:
        by_segment[held].append(row)
    return {
        held.keys[row]: covered.tolist()
        for held, rows in by_segment.items()
        for row, covered in zip(rows, cover(held, np.array(rows)), strict=True)
    }
