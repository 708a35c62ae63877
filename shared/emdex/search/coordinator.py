"""A search from start to end: describe the parts, scatter to the workers, gather and merge."""

import random
import secrets
from collections.abc import Callable, Sequence
from itertools import chain
from typing import TypeVar
from urllib.parse import quote

import numpy as np

from emdex.errors import InvalidRequest
from emdex.index.collection import CollectionRecord, MaterialEntry, Snapshot
from emdex.index.lookup import on_newest
from emdex.index.metadata import checked_filters, group_field, read_metadata
from emdex.methods.base import EmdMethod
from emdex.operations import API_ROOT, THUMBNAIL
from emdex.schema import materials
from emdex.schema import search as schema
from emdex.schema.base import Reply
from emdex.schema.collections import OfImage, PageList
from emdex.schema.filters import Filters
from emdex.schema.lengths import UNITS
from emdex.search import tasks
from emdex.search.groups import group_shares
from emdex.search.partition import by_preference, partitions
from emdex.search.query import (
    files_query,
    indexed_method,
    indexed_methods,
    make_query,
    scale,
    stored_image,
)
from emdex.search.tasks import Executor, Partition, Query, StoredImage, Task, best_of_groups
from emdex.stores.base import Store

_QUICK_BYTES = 128 << 10
_DOUBTS = 256  # stored clusters among which suggestions are chosen

A = TypeVar("A", bound=Reply)
T = TypeVar("T")


def thumbnail_url(record: CollectionRecord) -> Callable[[str], str]:
    path = API_ROOT + THUMBNAIL.path.format(collection=quote(record.name))
    return lambda key: f"{path}?key={quote(key)}"


class Coordinator:
    """Answers from one version of one collection."""

    def __init__(self, store: Store, executor: Executor, snapshot: Snapshot) -> None:
        self._store, self._executor, self._snapshot = store, executor, snapshot

    def search(self, request: schema.SearchQuery) -> schema.SearchReply:
        record = self._snapshot.record
        group_by = group_field(self._snapshot.record, request.group_by)
        query = self._query(request.parts, request.method, request)
        if request.coverage and not query.scales:
            raise InvalidRequest("coverage needs a method with clusters, such as texture")
        if request.coverage:
            _check_tolerance(request.parts, request.tolerance)
        elif request.tolerance is not None:
            raise InvalidRequest("tolerance says how coverage is counted: ask for coverage too")
        if group_by and request.places > 1:
            raise InvalidRequest("group_by gives one hit for each value, so it takes no places")
        k = request.offset + request.k
        replies = self._scatter(
            query,
            request,
            lambda query, partition: tasks.RankTask(
                query=query,
                partition=partition,
                k=k,
                places=request.places,
                max_distance=request.max_distance,
                group_by=group_by,
                coverage=request.coverage,
                tolerance=request.tolerance,
            ),
        )
        best = best_of_groups(chain.from_iterable(reply.hits for reply in replies))
        best = best[request.offset : k]
        metadata = read_metadata(self._store, record, [hit.key for hit in best])
        url = thumbnail_url(record)
        hits = [
            schema.HitData(
                **hit._asdict() | {"box": hit.box or None},
                metadata=fields,
                thumbnail=url(hit.key)
                + f"&page={hit.page}" * bool(hit.page)
                + f"&box={','.join(map(str, hit.box))}" * bool(hit.box),
            )
            for hit, fields in zip(best, metadata, strict=True)
        ]
        return schema.SearchReply(hits=hits, version=self._snapshot.manifest.version)

    def coverage(self, request: schema.Coverage) -> schema.CoverageReply:
        group_by = group_field(self._snapshot.record, request.group_by)
        query = self._emd_query([request.part], request.method, request)
        _check_tolerance([request.part], request.tolerance)
        replies = self._scatter(
            query,
            request,
            lambda query, partition: tasks.CoverTask(
                query=query,
                partition=partition,
                tolerance=request.tolerance,
                group_by=group_by,
            ),
        )
        keys = list(chain.from_iterable(reply.keys for reply in replies))
        shares = np.concatenate([[], *(reply.shares for reply in replies)]).tolist()
        groups = chain.from_iterable(reply.groups for reply in replies)
        order = sorted(range(len(keys)), key=keys.__getitem__)
        areas = {}
        if request.unit:
            known = (
                np.concatenate([[], *(reply.areas for reply in replies)]) / UNITS[request.unit] ** 2
            )
            areas = {keys[at]: float(known[at]) for at in order if np.isfinite(known[at])}
            if keys and not areas:
                raise InvalidRequest(
                    "none of these images states a pixel size, so they have no areas"
                )
        return schema.CoverageReply.model_construct(
            areas=areas,
            shares={keys[at]: shares[at] for at in order},
            groups=group_shares(groups, shares) if request.group_by else [],
            version=self._snapshot.manifest.version,
        )

    def mask(self, request: materials.GetMask) -> materials.MaskReply:
        query = self._query([schema.PartData(material=request.material)], request.method, request)
        image = stored_image(self._store, self._snapshot, request.key)
        target = tasks.QueryRegion(stored=image, page=request.page, box=request.box)
        wanted = _only(materials.MaskFile, request)
        return self._teacher(tasks.MaskTask(query=query, target=target, wanted=wanted))

    def review(self, request: materials.ReviewMaterial) -> materials.ReviewReply:
        query = self._query([schema.PartData(material=request.material)], request.method, request)
        doubts, count = [], _DOUBTS if request.suggestions else 0
        if count:
            replies = self._scatter(
                query,
                request,
                lambda query, partition: tasks.DoubtTask(
                    query=query, partition=partition, count=count
                ),
            )
            doubts = [doubt for reply in replies for doubt in reply.doubts]
            doubts.sort(
                key=lambda doubt: (-doubt.worth, doubt.image.key, doubt.page, doubt.box or ())
            )
        task = tasks.ReviewTask(query=query, doubts=doubts[:count], suggestions=request.suggestions)
        return self._teacher(task)

    def save_material(self, request: materials.SaveMaterial) -> materials.MaterialInfo:
        snapshot, material = self._snapshot, request.material
        methods = (indexed_method(snapshot, name) for name in indexed_methods(snapshot))
        method = next((method.name for method in methods if isinstance(method, EmdMethod)), None)
        query = self._query([schema.PartData(material=material)], method, schema.Matching())
        entry = MaterialEntry(id=secrets.token_hex(8), yes=len(material.yes), no=len(material.no))
        self._teacher(
            tasks.SaveTask(
                query=query, collection=request.collection, name=request.name, entry=entry
            )
        )
        return materials.MaterialInfo(name=request.name, yes=entry.yes, no=entry.no)

    def explain(self, request: schema.Explain) -> schema.ExplainReply:
        query = self._emd_query(request.parts, request.method, request)
        image = stored_image(self._store, self._snapshot, request.key)
        task = tasks.ExplainTask(query=query, image=image, page=request.page, box=request.box)
        return self._ask(task, image)

    def pages(self, request: OfImage) -> PageList:
        query = files_query(self._store, self._snapshot, [request.key])
        return self._ask(tasks.PagesTask(query=query), *query.stored)

    def geojson(self, request: schema.Outline) -> schema.FeatureCollection:
        keys = dict.fromkeys(hit.key for hit in request.hits)
        query = files_query(self._store, self._snapshot, list(keys))
        task = tasks.OutlineTask(query=query, hits=request.hits, in_pixels=request.in_pixels)
        return self._ask(task, *query.stored)

    def describe(self, request: schema.Describe) -> schema.SignatureData:
        if request.part.material:
            raise InvalidRequest("a material is a learned distance, and has no signature")
        query = self._query([request.part], request.method, schema.Matching())
        described = self._ask(tasks.DescribeTask(query=query), *query.stored)
        (versions,) = next(iter(described.parts.values()))
        assert isinstance(versions, list)
        (signature,) = versions
        return schema.SignatureData(
            centers=signature.centers.tolist(), weights=signature.weights.tolist()
        )

    def signature(self, request: schema.GetSignature) -> schema.SignatureData:
        part = schema.PartData(key=request.key, page=request.page)
        return self.describe(
            schema.Describe(collection=request.collection, method=request.method, part=part)
        )

    def scale(self, request: schema.OfMethod) -> schema.Scale:
        return schema.Scale(
            scale=scale(self._snapshot, indexed_method(self._snapshot, request.method))
        )

    def _query(
        self,
        parts: list[schema.PartData],
        method: str | dict[str, float] | None,
        matching: schema.Matching,
    ) -> Query:
        return make_query(
            self._store, self._snapshot, parts, method, _only(schema.Matching, matching)
        )

    def _emd_query(
        self, parts: list[schema.PartData], method: str | None, matching: schema.Matching
    ) -> Query:
        query = self._query(parts, method, matching)
        if not query.scales:
            name = next(iter(query.weights))
            raise InvalidRequest(f"{name} has no clusters to tell where or how much; use texture")
        return query

    def _ask(self, task: Task[A], *images: StoredImage) -> A:
        """Run it on the worker that holds the first of `images`, or else on any."""
        workers = self._executor.query_workers()
        holders = (
            worker
            for worker, segments in partitions(self._snapshot, workers).items()
            if images and any(entry.id == images[0].segment.id for entry in segments)
        )
        return self._executor.run([(next(holders, random.choice(workers)), task)])[0]

    def _teacher(self, task: Task[A]) -> A:
        """Run it on the one worker that learns this collection's materials, and so has their
        marks in memory."""
        worker = by_preference(self._snapshot.record.id, self._executor.query_workers())[0]
        return self._executor.run([(worker, task)])[0]

    def _scatter(
        self, query: Query, filters: Filters, make: Callable[[Query, Partition], Task[A]]
    ) -> list[A]:
        record = self._snapshot.record
        filters = checked_filters(record, filters)
        assigned = partitions(self._snapshot, self._executor.query_workers())
        # A lone worker describes and scores in one trip, and ready signatures need no describing.
        alone = len(assigned) == 1 or (len(assigned) == 2 and _is_quick_to_describe(query))
        if not alone and not all(part.signature for part in query.parts):
            task, taught = tasks.DescribeTask(query=query), any(p.marks for p in query.parts)
            described = self._teacher(task) if taught else self._ask(task, *query.stored)
            query = query.model_copy(update={"described": described, "parts": [], "files": {}})
        sent = []
        for worker, segments in assigned.items():
            partition = Partition(
                segments=segments,
                filters=filters,
                key_pattern=record.settings.key_pattern,
                metadata_version=record.metadata_version,
            )
            sent.append((worker, make(query, partition)))
        return self._executor.run(sent)


def _is_quick_to_describe(query: Query) -> bool:
    """Then it costs a second worker less to describe it too than to wait for a trip."""
    return (
        not (query.stored or query.matching.any_scale or "learned" in query.weights)
        and not any(part.marks for part in query.parts)
        and sum(map(len, query.files.values())) <= _QUICK_BYTES
    )


def _check_tolerance(parts: Sequence[schema.PartData], tolerance: float | None) -> None:
    plain = any(part.material is None for part in parts)
    if plain and tolerance is None:
        raise InvalidRequest(
            "one example cannot say where its texture ends, so it has no share of its own: teach a "
            "material, by marking what is and what is not that texture, or give a tolerance (such "
            "as 0.7) to count the weight within that ground distance"
        )
    if tolerance is not None and not plain:
        raise InvalidRequest("a material takes no tolerance: its marks say where it ends")


def _only(kind: type[A], request: A) -> A:
    """The fields of a request that its base class `kind` has."""
    return kind(**{name: getattr(request, name) for name in kind.model_fields})


def answer(store: Store, executor: Executor, name: str, ask: Callable[[Coordinator], T]) -> T:
    return on_newest(store, name, lambda snapshot: ask(Coordinator(store, executor, snapshot)))
