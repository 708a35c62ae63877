"""A query worker's side of a search, in either deployment."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import singledispatchmethod
from itertools import islice
from typing import Any

import numpy as np

from emdex.emd.ranking import Candidates, nearest
from emdex.emd.terms import EmdTerm, TaughtPart
from emdex.errors import BadImage, Conflict, Corrupt, NotFound
from emdex.index.collection import all_records, read_snapshot
from emdex.index.lookup import path_of
from emdex.index.materials import save_material
from emdex.methods.clustered import ClusteredMethod
from emdex.schema.base import Nothing
from emdex.schema.collections import Thumbnail
from emdex.schema.materials import MaskReply, ReviewReply, Suggestion
from emdex.schema.search import ExplainReply
from emdex.search import tasks
from emdex.search.cache import SegmentCache, load_tables
from emdex.search.coverage import estimator, hit_coverage
from emdex.search.describer import Describer
from emdex.search.filters import Selector, group_codes
from emdex.search.masks import mask_reply
from emdex.search.partition import partitions
from emdex.search.pictures import Pictures
from emdex.search.review import box_of, most_doubted, review, unlike
from emdex.search.teacher import Lesson, Teacher
from emdex.settings import Settings
from emdex.sources import open_source
from emdex.stores.base import Store

_BORROW_SECONDS = 5.0  # how long a segment outside this worker's partition stays after its last use


class Searcher:
    def __init__(self, store: Store, settings: Settings, threads: int) -> None:
        self._store, self._settings, self._threads = store, settings, threads
        self.cache = SegmentCache(store)
        self._pictures = Pictures(store, self.cache, settings)
        self._teacher = Teacher(self._pictures)
        self._describer = Describer(self._pictures, self._teacher)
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
        covered = {}
        if task.coverage:
            covered = hit_coverage(estimator(task.query, terms, task.tolerance), best)
        return tasks.Scored(hits=[(d, key, group, covered.get(key)) for d, key, group, _ in best])

    @_run.register
    def _cover(self, task: tasks.CoverTask) -> tasks.Covered:
        cover = estimator(task.query, self._describer.terms(task.query), task.tolerance)
        segments = self._selector.select(task.query, task.partition)
        chosen = [
            (segment, np.arange(len(segment.keys)) if allowed is None else np.flatnonzero(allowed))
            for segment, allowed in segments
        ]
        with ThreadPoolExecutor(self._threads) as pool:
            shares = list(pool.map(lambda each: cover(*each)[:, 0], chosen))
        groups: list[str | None] = []
        if task.group_by:
            index = self._selector.field_index(task.query, task.partition, task.group_by)
            groups = [index.texts[code] for s, rows in chosen for code in index.codes(s)[rows]]
        keys = [segment.keys[row] for segment, rows in chosen for row in rows.tolist()]
        return tasks.Covered(keys=keys, shares=np.concatenate([[], *shares]), groups=groups)

    @_run.register
    def _explain(self, task: tasks.ExplainTask) -> ExplainReply:
        from emdex.search.explanation import explain

        (term,) = self._describer.terms(task.query)
        assert isinstance(term, EmdTerm)
        signature = self._pictures.signature(task.query, task.image, term.method)
        picture = self._pictures.current(task.query, tasks.QueryRegion(stored=task.image))
        return explain(task.query.recipe.method(term.method), picture, term, signature)

    def _lesson(self, query: tasks.Query) -> tuple[Lesson, ClusteredMethod]:
        """Of a query that is one material, by one method."""
        (part,), (method,) = query.parts, map(query.recipe.method, query.weights)
        assert isinstance(method, ClusteredMethod)
        return self._teacher.lesson(query, part.marks or (), method), method

    @_run.register
    def _mask(self, task: tasks.MaskTask) -> MaskReply:
        (lesson, method), part = self._lesson(task.query), tasks.QueryRegion(stored=task.image)
        picture = self._pictures.current(task.query, part)
        feature_map = self._teacher.feature_map(task.query, part, method)
        return mask_reply(lesson.classifier, feature_map, picture, task.box)

    @_run.register
    def _save(self, task: tasks.SaveTask) -> Nothing:
        self._lesson(task.query)
        marks, files = self._pictures.copies(task.query, task.query.parts[0].marks or ())
        owner = task.collection, task.query.collection_id
        save_material(self._store, owner, task.name, task.entry, marks, files)
        return Nothing()

    @_run.register
    def _doubt(self, task: tasks.DoubtTask) -> tasks.Doubts:
        (term,) = self._describer.terms(task.query)
        assert isinstance(term, EmdTerm)
        (part,) = (part for part in term.parts if isinstance(part, TaughtPart))
        entries = {path_of(task.query.collection_id, e): e for e in task.partition.segments}
        found = []
        for segment, allowed in self._selector.select(task.query, task.partition):
            table = segment.table(task.query.recipe.method(term.method))
            worth, clusters = most_doubted(table, part.classifier)
            rows = np.arange(len(worth)) if allowed is None else np.flatnonzero(allowed)
            for row in rows[np.argsort(-worth[rows], kind="stable")[: task.count]].tolist():
                found.append((-worth[row], segment.keys[row], row, segment, table, clusters[row]))
        return tasks.Doubts(
            doubts=[
                tasks.Doubt(
                    worth=-worth,
                    image=tasks.StoredImage(key=key, segment=entries[segment.path], row=row),
                    center=table.table.centers[cluster] * float(table.table.grid or 1),
                )
                for worth, key, row, segment, table, cluster in sorted(found)[: task.count]
            ]
        )

    @_run.register
    def _review(self, task: tasks.ReviewTask) -> ReviewReply:
        query, (lesson, method) = task.query, self._lesson(task.query)

        def suggestions() -> Iterator[Suggestion]:
            for doubt in unlike(task.doubts, lesson.classifier):
                part = tasks.QueryRegion(stored=doubt.image)
                with suppress(Conflict, BadImage):  # a file that has gone is not worth marking
                    picture = self._pictures.current(query, part)
                    found = self._teacher.feature_map(query, part, method)
                    yield box_of(doubt, lesson.classifier.gains, found, picture)

        return review(lesson, list(islice(suggestions(), task.suggestions)))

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
