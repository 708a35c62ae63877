"""A query worker's side of a search, in either deployment."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import singledispatchmethod
from itertools import compress, repeat
from typing import Any

import numpy as np

from emdex.emd.terms import EmdTerm, TaughtPart
from emdex.errors import Conflict, Corrupt, NotFound
from emdex.images.decoding import MEDIA_TYPE, thumbnail
from emdex.images.file import open_picture
from emdex.index.collection import all_records, read_snapshot
from emdex.index.lookup import path_of
from emdex.schema.base import Nothing
from emdex.schema.collections import PageList, Thumbnail
from emdex.schema.materials import MaskReply, ReviewReply
from emdex.schema.search import ExplainReply, FeatureCollection
from emdex.search import tasks
from emdex.search.cache import SegmentCache, load_tables
from emdex.search.coverage import estimator, hit_coverage, image_shares
from emdex.search.describer import Describer
from emdex.search.filters import Selector, group_codes
from emdex.search.hits import (
    RankedRow,
    SelectedSegment,
    nearest_images,
    nearest_places,
    with_more_places,
)
from emdex.search.material_tasks import MaterialTasks, doubts
from emdex.search.outlines import outlines, pages
from emdex.search.partition import partitions
from emdex.search.pictures import Pictures
from emdex.search.teacher import Teacher
from emdex.settings import Settings
from emdex.sources import open_source
from emdex.stores.base import Store

_BORROW_SECONDS = 5.0  # how long a segment outside this worker's partition stays after its last use


class Searcher:
    def __init__(self, store: Store, settings: Settings, threads: int) -> None:
        self._store, self._settings, self._threads = store, settings, threads
        self.cache = SegmentCache(store)
        self._dealt: tuple[object, set[str]] = None, set()
        self._pictures = Pictures(store, self.cache, settings)
        self._teacher = Teacher(self._pictures)
        self._describer = Describer(self._pictures, self._teacher)
        self._materials = MaterialTasks(store, self._pictures, self._teacher)
        self._selector = Selector(store, self.cache)

    def rebalance(self, name: str, workers: Sequence[str], *, preload: bool) -> None:
        """Drop what is not in the partition of the worker `name`, and perhaps load the rest."""
        if (state := (self._store.mark(), *workers)) != self._dealt[0]:
            self._dealt = state, self._partition(name, workers, preload)
        self.cache.keep_only(self._dealt[1], _BORROW_SECONDS)

    def _partition(self, name: str, workers: Sequence[str], preload: bool) -> set[str]:
        own = set()
        for record in all_records(self._store):
            with suppress(NotFound, Corrupt, Conflict):  # searches report these
                snapshot = read_snapshot(self._store, record.name)
                paths = [path_of(record.id, e) for e in partitions(snapshot, workers).get(name, [])]
                own.update(paths)
                recipe = snapshot.manifest.live.recipe
                for method in map(recipe.method, recipe.methods if preload else ()):
                    for path in paths:
                        self.cache.get(path).preload(method)
        return own

    def run(self, task: tasks.Task[tasks.A]) -> tasks.A:
        reply: tasks.A = self._run(task)
        return reply

    @singledispatchmethod
    def _run(self, task: object) -> Any:
        raise TypeError(type(task))

    @_run.register
    def _describe(self, task: tasks.DescribeTask) -> tasks.DescribedParts:
        return self._describer.describe(task.query)

    def _select(self, query: tasks.Query, partition: tasks.Partition) -> list[SelectedSegment]:
        segments = self._selector.select(query, partition)
        methods = list(map(query.recipe.method, query.weights))
        for method in methods:
            load_tables([segment for segment, _ in segments], method, self._threads)
        return [
            SelectedSegment(
                segment, {method.name: segment.table(method) for method in methods}, allowed
            )
            for segment, allowed in segments
        ]

    @_run.register
    def _rank(self, task: tasks.RankTask) -> tasks.Ranked:
        terms, selected = (
            self._describer.terms(task.query),
            self._select(task.query, task.partition),
        )
        index = None
        if task.group_by:
            index = self._selector.field_index(task.query, task.partition, task.group_by)
            groups = group_codes(index, [each.segment for each in selected])
            selected = [s._replace(groups=codes) for s, codes in zip(selected, groups, strict=True)]
        limit = math.inf if task.max_distance is None else task.max_distance
        best = nearest_images(terms, selected, task.k, limit, self._threads)
        found = [hit for hit, _ in best]
        if task.places > 1:
            found = with_more_places(terms, best, task.places, task.k, limit)

        def ranked(hit: RankedRow) -> tasks.RankedImage:
            segment, image, place = hit.segment, hit.image, hit.segment.place(hit.row)
            group = index.texts[index.codes(segment)[image]] if index else None
            box = tuple(map(int, place.box or ()))
            return tasks.RankedImage(hit.distance, segment.keys[image], int(place.page), box, group)

        rows = {ranked(hit): hit for hit in found}
        hits = tasks.best_of_groups(rows)[: task.k]
        if task.coverage:
            cover = estimator(task.query, terms, task.tolerance)
            shares = hit_coverage(cover, [rows[hit] for hit in hits])
            hits = [hit._replace(coverage=own) for hit, own in zip(hits, shares, strict=True)]
        return tasks.Ranked(hits=hits)

    @_run.register
    def _cover(self, task: tasks.CoverTask) -> tasks.Covered:
        cover = estimator(task.query, self._describer.terms(task.query), task.tolerance)
        selected = self._select(task.query, task.partition)
        with ThreadPoolExecutor(self._threads) as pool:
            found = list(pool.map(lambda s: image_shares(cover, s.segment, s.allowed), selected))
        shares, areas = np.concatenate([np.empty((2, 0)), *found], axis=1)
        keys, groups = list[str](), list[str | None]()
        for segment, _, allowed, _ in selected:
            chosen = repeat(True) if allowed is None else allowed.tolist()
            keys += compress(segment.keys, chosen)
            if task.group_by:
                index = self._selector.field_index(task.query, task.partition, task.group_by)
                groups += (index.texts[code] for code in compress(index.codes(segment), chosen))
        return tasks.Covered(keys=keys, shares=shares, areas=areas, groups=groups)

    @_run.register
    def _explain(self, task: tasks.ExplainTask) -> ExplainReply:
        from emdex.search.explanation import explain

        query, (term,) = task.query, self._describer.terms(task.query)
        assert isinstance(term, EmdTerm)
        method, page, box = query.recipe.method(term.method), task.page, task.box
        segment = self._pictures.segment(query, task.image)
        if box is None and segment.has_places:
            within = SelectedSegment(segment, {method.name: segment.table(method)}, None)
            for best in nearest_places([term], within, task.image.number, 1, page=page):
                page, box = int(segment.place(best.row).page), segment.place(best.row).box
        part = tasks.QueryRegion(stored=task.image, page=page or 0, box=box)
        with self._pictures.file(query, part) as file:
            picture = file.read(part.page, box)
        signature = self._pictures.signature(query, part, method.name)
        return explain(
            method, picture, term, signature or method.describe(picture.trimmed()), part.page
        )

    @_run.register
    def _mask(self, task: tasks.MaskTask) -> MaskReply:
        return self._materials.mask(task)

    @_run.register
    def _save(self, task: tasks.SaveTask) -> Nothing:
        self._materials.save(task)
        return Nothing()

    @_run.register
    def _doubt(self, task: tasks.DoubtTask) -> tasks.Doubts:
        (term,) = self._describer.terms(task.query)
        assert isinstance(term, EmdTerm)
        (part,) = (part for part in term.parts if isinstance(part, TaughtPart))
        entries = {path_of(task.query.collection_id, e): e for e in task.partition.segments}
        selected = self._select(task.query, task.partition)
        return tasks.Doubts(doubts=doubts(part.classifier, selected, entries, task.count))

    @_run.register
    def _review(self, task: tasks.ReviewTask) -> ReviewReply:
        return self._materials.review(task)

    @_run.register
    def _pages(self, task: tasks.PagesTask) -> PageList:
        return pages(self._pictures, task.query)

    @_run.register
    def _outline(self, task: tasks.OutlineTask) -> FeatureCollection:
        return outlines(self._pictures, task)

    @_run.register
    def _thumbnail(self, task: tasks.ThumbnailTask) -> Thumbnail:
        with ExitStack() as stack:
            if task.stored:
                source, key = open_source(task.stored[0], self._settings), task.stored[1]
                content = stack.enter_context(source.open(key))
                name = task.stored, task.reading.tile and source.token(key)
                file = stack.enter_context(self._pictures.opened(name, content, task.reading))
            else:
                file = open_picture(task.picture or b"", task.reading)
            small, (width, height) = thumbnail(file, task.side, task.page, task.box)
        return Thumbnail(content=small, media_type=MEDIA_TYPE, width=width, height=height)

    @_run.register
    def _check_source(self, task: tasks.SourceTask) -> Nothing:
        source = open_source(task.source, self._settings)
        source.check()
        if task.key:
            with source.open(task.key) as file:
                file.read(1)
        return Nothing()
