"""A search from start to end: describe the parts, scatter, gather, merge."""

import random
from collections.abc import Callable
from itertools import chain
from typing import TypeVar
from urllib.parse import quote

from emdex.errors import InvalidRequest
from emdex.executors.base import Executor
from emdex.index.collection import CollectionRecord, Snapshot
from emdex.index.lookup import on_newest
from emdex.index.metadata import fields_in_use, read_metadata
from emdex.operations import API_ROOT, THUMBNAIL
from emdex.schema import search as schema
from emdex.schema.base import Reply
from emdex.search.partition import shares
from emdex.search.query import indexed_method, make_query, scale, stored_image
from emdex.search.tasks import (
    CoverTask,
    DescribeTask,
    ExplainTask,
    Partition,
    Query,
    ScoreTask,
    StoredImage,
    Task,
    best_of_groups,
)
from emdex.stores.base import Store

A = TypeVar("A", bound=Reply)
T = TypeVar("T")


def thumbnail_url(record: CollectionRecord) -> Callable[[str], str]:
    path = API_ROOT + THUMBNAIL.path.format(collection=quote(record.name))
    return lambda key: f"{path}?key={quote(key)}"


class Coordinator:
    """Answers from one version of one collection."""

    def __init__(self, store: Store, executor: Executor, found: Snapshot) -> None:
        self._store, self._executor, self._found = store, executor, found

    def search(self, request: schema.SearchQuery) -> schema.SearchReply:
        record = self._found.record
        if request.group_by and request.group_by not in fields_in_use(record):
            raise InvalidRequest(
                f"no image has the metadata field {request.group_by!r} to group by"
            )
        query = self._query(request.parts, request.method, request)
        if request.coverage and not query.scales:
            raise InvalidRequest("coverage needs a method with clusters, such as texture")
        k = request.offset + request.k
        replies = self._scatter(
            query,
            request,
            lambda query, partition: ScoreTask(
                query=query,
                partition=partition,
                k=k,
                max_distance=request.max_distance,
                group_by=request.group_by,
                coverage=request.coverage,
            ),
        )
        best = best_of_groups(chain.from_iterable(reply.hits for reply in replies))
        best = best[request.offset : k]
        metadata = read_metadata(self._store, record, [key for _, key, _, _ in best])
        url = thumbnail_url(record)
        hits = [
            schema.HitData(
                key=key, distance=distance, coverage=coverage, metadata=fields, thumbnail=url(key)
            )
            for (distance, key, _, coverage), fields in zip(best, metadata, strict=True)
        ]
        return schema.SearchReply(hits=hits, version=self._found.manifest.version)

    def coverage(self, request: schema.Coverage) -> schema.CoverageReply:
        replies = self._scatter(
            self._emd_query([request.part], request.method, request),
            request,
            lambda query, partition: CoverTask(
                query=query, partition=partition, tolerance=request.tolerance
            ),
        )
        found = dict(sorted(chain.from_iterable(reply.shares.items() for reply in replies)))
        return schema.CoverageReply(shares=found, version=self._found.manifest.version)

    def explain(self, request: schema.Explain) -> schema.ExplainReply:
        query = self._emd_query(request.parts, request.method, request)
        image = stored_image(self._store, self._found, request.key)
        return self._ask(ExplainTask(query=query, image=image), image)

    def describe(self, request: schema.Describe) -> schema.SignatureData:
        query = self._query([request.part], request.method, schema.Matching())
        described = self._ask(DescribeTask(query=query), *query.stored)
        ((signature,),) = next(iter(described.versions.values()))
        return schema.SignatureData(
            centers=signature.centers.tolist(), weights=signature.weights.tolist()
        )

    def signature(self, request: schema.GetSignature) -> schema.SignatureData:
        part = schema.PartData(key=request.key)
        return self.describe(
            schema.Describe(collection=request.collection, method=request.method, part=part)
        )

    def scale(self, request: schema.OfMethod) -> schema.Scale:
        return schema.Scale(scale=scale(self._found, indexed_method(self._found, request.method)))

    def _query(
        self,
        parts: list[schema.PartData],
        method: str | dict[str, float] | None,
        matching: schema.Matching,
    ) -> Query:
        return make_query(self._store, self._found, parts, method, _only(schema.Matching, matching))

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
            for worker, share in shares(self._found, workers).items()
            if images and any(entry.id == images[0].segment.id for entry in share)
        )
        return self._executor.run([(next(holders, random.choice(workers)), task)])[0]

    def _scatter(
        self, query: Query, filters: schema.Filters, make: Callable[[Query, Partition], Task[A]]
    ) -> list[A]:
        record = self._found.record
        dealt = shares(self._found, self._executor.query_workers())
        # A lone worker describes and scores in one trip, and ready signatures need no describing.
        if len(dealt) != 1 and not all(part.signature for part in query.parts):
            described = self._ask(DescribeTask(query=query), *query.stored)
            query = query.model_copy(update={"described": described, "parts": [], "files": {}})
        tasks = []
        for worker, segments in dealt.items():
            partition = Partition(
                segments=segments,
                filters=_only(schema.Filters, filters),
                key_pattern=record.settings.key_pattern,
                metadata_version=record.metadata_version,
            )
            tasks.append((worker, make(query, partition)))
        return self._executor.run(tasks)


def _only(kind: type[A], request: A) -> A:
    """The fields of a request that its base class `kind` has."""
    return kind(**{name: getattr(request, name) for name in kind.model_fields})


def answer(store: Store, executor: Executor, name: str, ask: Callable[[Coordinator], T]) -> T:
    return on_newest(store, name, lambda found: ask(Coordinator(store, executor, found)))
