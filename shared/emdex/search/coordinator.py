"""A search from start to end: check the request, describe the parts, scatter, gather, merge."""

import random
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import TypeVar
from urllib.parse import quote

import numpy as np

from emdex.emd.signature import Signature
from emdex.errors import InvalidRequest, NotFound
from emdex.index.collection import CollectionRecord, Snapshot
from emdex.index.lookup import locate, on_newest
from emdex.index.metadata import fields_in_use, read_metadata
from emdex.limits import MIN_FRACTION
from emdex.methods import get_method
from emdex.methods.base import EmdMethod, Method, VectorMethod
from emdex.operations import API_ROOT, THUMBNAIL
from emdex.schema import search as schema
from emdex.schema.base import Reply
from emdex.schema.search import Matching, PartData, SignatureData
from emdex.search.partition import partitions
from emdex.search.tasks import (
    CoverTask,
    DescribeTask,
    Executor,
    ExplainTask,
    Partition,
    Query,
    QueryPart,
    ScoreTask,
    StoredImage,
    Task,
    best_of_groups,
    upload_digest,
)
from emdex.stores.base import Store

_ROUNDING = 1e-9


def fractions(parts: Sequence[PartData]) -> list[float]:
    """Parts without a fraction share what is left equally."""
    given = sum(part.fraction or 0 for part in parts)
    if given > 1 + _ROUNDING:
        raise InvalidRequest(f"the fractions add up to {given:g}, more than a whole image")
    free = sum(part.fraction is None for part in parts)
    if free and (1 - given) / free < MIN_FRACTION:
        raise InvalidRequest("the fractions leave nothing for the parts that have none")
    return [part.fraction or (1 - given) / free for part in parts]


def indexed_methods(snapshot: Snapshot) -> list[str]:
    """In the order of the settings, so that the first is the default."""
    indexed = snapshot.manifest.live.recipe.methods
    return [
        name
        for name in {**dict.fromkeys(snapshot.record.settings.methods), **indexed}
        if name in indexed
    ]


def indexed_method(snapshot: Snapshot, name: str | None) -> Method:
    names = indexed_methods(snapshot)
    if name is not None and name not in names:
        get_method(name)
        remedy = (
            "index it again" if name in snapshot.record.settings.methods else "add it and index"
        )
        raise InvalidRequest(
            f"{snapshot.record.name!r} is indexed with {', '.join(names)}, not {name}: {remedy}"
        )
    return snapshot.manifest.live.recipe.method(name or names[0])


def scale(snapshot: Snapshot, method: Method) -> float:
    if isinstance(method, VectorMethod):
        return method.spread
    assert isinstance(method, EmdMethod)
    live = snapshot.manifest.live
    return method.scale(live.sums.get(method.name) or [0] * method.sum_count, live.images)


def stored_image(store: Store, snapshot: Snapshot, key: str) -> StoredImage:
    for entry, _, (row,) in locate(
        store, snapshot.record.id, snapshot.manifest.live.segments, [key]
    ):
        if row < entry.images:
            return StoredImage(key=key, segment=entry, row=int(row))
    raise NotFound(f"{snapshot.record.name!r} has no image with the key {key!r}")


def _weighted(snapshot: Snapshot, choice: str | Mapping[str, float] | None) -> dict[Method, float]:
    if choice is None or isinstance(choice, str):
        return {indexed_method(snapshot, choice): 1.0}
    # In order of name, so that the sum rounds alike however the caller wrote it.
    weights = {indexed_method(snapshot, name): choice[name] for name in sorted(choice)}
    if not any(weights.values()):
        raise InvalidRequest("method needs at least one weight above 0")
    return {
        method: weight / method.spread if isinstance(method, VectorMethod) else weight
        for method, weight in weights.items()
        if weight
    }


def _check(methods: Sequence[Method], parts: Sequence[PartData], matching: Matching) -> None:
    vectors = [method.name for method in methods if isinstance(method, VectorMethod)]
    if vectors and (len(parts) > 1 or parts[0].fraction not in (None, 1)):
        raise InvalidRequest(
            f"{vectors[0]} describes a picture by one vector, so it takes one part and no fraction"
        )
    if len(vectors) == len(methods) and (matching.any_rotation or matching.any_scale):
        raise InvalidRequest(f"{vectors[0]} takes neither any_rotation nor any_scale")
    for signature in filter(None, (part.signature for part in parts)):
        if len(methods) > 1 or matching.any_scale:
            raise InvalidRequest(
                "a signature belongs to one method and size: for several, give a picture or a key"
            )
        if (size := len(signature.centers[0])) != methods[0].dimensions:
            raise InvalidRequest(
                f"the signature has {size} dimensions, but {methods[0].name} has "
                f"{methods[0].dimensions}"
            )
        if vectors and len(signature.centers) > 1:
            raise InvalidRequest(f"a signature of {vectors[0]} has one centre")


def _normalised(data: SignatureData) -> Signature:
    return Signature(np.array(data.centers), np.array(data.weights) / sum(data.weights))


def make_query(
    store: Store,
    snapshot: Snapshot,
    parts: Sequence[PartData],
    method: str | Mapping[str, float] | None,
    matching: Matching,
) -> Query:
    weights = _weighted(snapshot, method)
    _check(list(weights), parts, matching)
    files: dict[str, bytes] = {}

    def attach(data: bytes | None) -> str | None:
        if data is None:
            return None
        files[name := upload_digest(data)] = data
        return name

    located = [
        QueryPart(
            image=attach(part.image),
            mask=attach(part.mask),
            stored=stored_image(store, snapshot, part.key) if part.key else None,
            signature=_normalised(part.signature) if part.signature else None,
            box=part.box,
        )
        for part in parts
    ]
    return Query(
        collection_id=snapshot.record.id,
        source=snapshot.record.settings.source,
        recipe=snapshot.manifest.live.recipe,
        matching=matching,
        weights={method.name: weight for method, weight in weights.items()},
        scales={m.name: scale(snapshot, m) for m in weights if isinstance(m, EmdMethod)},
        fractions=fractions(parts),
        parts=located,
        files=files,
    )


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
        return schema.SearchReply(hits=hits, version=self._snapshot.manifest.version)

    def coverage(self, request: schema.Coverage) -> schema.CoverageReply:
        replies = self._scatter(
            self._emd_query([request.part], request.method, request),
            request,
            lambda query, partition: CoverTask(
                query=query, partition=partition, tolerance=request.tolerance
            ),
        )
        found = dict(sorted(chain.from_iterable(reply.shares.items() for reply in replies)))
        return schema.CoverageReply(shares=found, version=self._snapshot.manifest.version)

    def explain(self, request: schema.Explain) -> schema.ExplainReply:
        query = self._emd_query(request.parts, request.method, request)
        image = stored_image(self._store, self._snapshot, request.key)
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

    def _scatter(
        self, query: Query, filters: schema.Filters, make: Callable[[Query, Partition], Task[A]]
    ) -> list[A]:
        record = self._snapshot.record
        assigned = partitions(self._snapshot, self._executor.query_workers())
        # A lone worker describes and scores in one trip, and ready signatures need no describing.
        if len(assigned) != 1 and not all(part.signature for part in query.parts):
            described = self._ask(DescribeTask(query=query), *query.stored)
            query = query.model_copy(update={"described": described, "parts": [], "files": {}})
        tasks = []
        for worker, segments in assigned.items():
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
    return on_newest(store, name, lambda snapshot: ask(Coordinator(store, executor, snapshot)))
