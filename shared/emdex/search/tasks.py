"""What is asked of a query worker. A task holds all it needs, so any worker can run it."""

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, ClassVar, Generic, Literal, Protocol, TypeVar

import numpy as np
from pydantic import ConfigDict, PlainSerializer, PlainValidator

from emdex.emd.signature import Signature
from emdex.images.picture import Reading
from emdex.index.manifest import Recipe, SegmentEntry
from emdex.schema.base import Nothing, Reply
from emdex.schema.collections import Thumbnail
from emdex.schema.jobs import JobKind
from emdex.schema.search import ExplainReply, Filters, Matching
from emdex.schema.system import WorkerInfo


def _write_signature(signature: Signature) -> tuple[str, str]:
    """As raw bytes, which are far quicker than digits and keep every bit."""
    centers, weights = (
        np.asarray(a, "<f8").tobytes() for a in (signature.centers, signature.weights)
    )
    return b64encode(centers).decode(), b64encode(weights).decode()


def _read_signature(value: Any) -> Signature:
    if isinstance(value, Signature):
        return value
    centers, weights = (np.frombuffer(b64decode(text), "<f8").copy() for text in value)
    return Signature(centers.reshape(len(weights), -1), weights)


Portable = Annotated[Signature, PlainValidator(_read_signature), PlainSerializer(_write_signature)]


def upload_digest(data: bytes) -> str:
    """Cryptographic, since workers remember pictures by it on behalf of all callers."""
    return hashlib.sha256(data).hexdigest()


class StoredImage(Reply):
    key: str
    segment: SegmentEntry
    row: int


class Described(Reply):
    versions: dict[str, list[list[Portable]]]  # by method, then by part


class QueryPart(Reply):
    """`image` and `mask` name entries of the query's `files`."""

    image: str | None
    mask: str | None
    stored: StoredImage | None
    signature: Portable | None
    box: tuple[float, float, float, float] | None


class Query(Reply):
    collection_id: str
    source: str
    recipe: Recipe
    matching: Matching
    weights: dict[str, float]  # by method, already divided by its spread
    scales: dict[str, float]  # D, by EMD method
    fractions: list[float]
    parts: list[QueryPart]
    files: dict[str, bytes]  # by digest, so that several boxes on one picture carry it once
    described: Described | None = None  # once set, it stands for the parts and files

    @property
    def stored(self) -> list[StoredImage]:
        return [part.stored for part in self.parts if part.stored]


A = TypeVar("A", bound=Reply)


class Task(Reply, Generic[A]):
    # pydantic would search every loaded module for the source of each `Task[...]`.
    model_config = ConfigDict(use_attribute_docstrings=False)
    reply: ClassVar[type[Any]]


class DescribeTask(Task[Described]):
    reply = Described
    query: Query


class Partition(Reply):
    """Some of a collection's segments, and which of their images count."""

    segments: list[SegmentEntry]
    filters: Filters
    key_pattern: str | None
    metadata_version: int


ScoredImage = tuple[float, str, str | None, list[float] | None]  # distance, key, group and coverage
F = TypeVar("F", bound=tuple[float, str, str | None, Any])


def best_of_groups(hits: Iterable[F]) -> list[F]:
    """Nearest first, ties by key, and only the first of each group. None is no group."""
    best: dict[object, F] = {}
    for hit in sorted(hits):
        best.setdefault((hit[1],) if hit[2] is None else hit[2], hit)
    return list(best.values())


class Scored(Reply):
    hits: list[ScoredImage]


class ScoreTask(Task[Scored]):
    reply = Scored
    query: Query
    partition: Partition
    k: int
    max_distance: float | None
    group_by: str | None
    coverage: bool


class Covered(Reply):
    shares: dict[str, float]


class CoverTask(Task[Covered]):
    reply = Covered
    query: Query
    partition: Partition
    tolerance: float | None


class ExplainTask(Task[ExplainReply]):
    reply = ExplainReply
    query: Query
    image: StoredImage


class ThumbnailTask(Task[Thumbnail]):
    reply = Thumbnail
    picture: bytes | None = None
    stored: tuple[str, str] | None = None  # source and key
    reading: Reading
    side: int


class SourceTask(Task[Nothing]):
    reply = Nothing
    source: str
    key: str | None  # a file to read, besides listing


TASKS: dict[str, type[Task[Any]]] = {
    task.__name__: task
    for task in (DescribeTask, ScoreTask, CoverTask, ExplainTask, ThumbnailTask, SourceTask)
}


class Executor(Protocol):
    @property
    def deployment(self) -> Literal["embedded", "cluster"]: ...

    def wake(self, kind: JobKind) -> None:
        """Say that jobs of this kind have work in the store. A lost call only delays them."""

    def workers(self) -> list[WorkerInfo]:
        """The live ones."""

    def query_workers(self) -> Sequence[str]:
        """The names of the live query workers, in order. Raises Unavailable if there are none."""

    def run(self, tasks: Sequence[tuple[str, Task[A]]]) -> list[A]:
        """Every task's reply, or an error. Each runs on the worker named, or on another if that
        one is lost."""

    def close(self) -> None: ...
