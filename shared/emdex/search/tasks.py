"""What is asked of a query worker. A task holds all it needs, so any worker can run it."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
from pydantic import ConfigDict, PlainSerializer, PlainValidator

from emdex.emd.signature import Floats, Signature
from emdex.images.picture import Reading
from emdex.index.collection import MaterialEntry
from emdex.index.manifest import Recipe, SegmentEntry
from emdex.schema.base import Box, Nothing, Reply
from emdex.schema.collections import PageList, Thumbnail
from emdex.schema.filters import Filters
from emdex.schema.jobs import JobKind
from emdex.schema.materials import MaskFile, MaskReply, ReviewReply
from emdex.schema.search import ExplainReply, FeatureCollection, Matching, OutlinedHit, Polygon
from emdex.schema.system import WorkerInfo


def _write_array(array: Floats) -> tuple[tuple[int, ...], str]:
    """As raw bytes, which are far quicker than digits and keep every bit."""
    return array.shape, b64encode(np.asarray(array, "<f8").tobytes()).decode()


def _read_array(value: Any) -> Floats:
    if isinstance(value, np.ndarray):
        return value
    return np.frombuffer(b64decode(value[1]), "<f8").reshape(value[0]).copy()


Array = Annotated[Floats, PlainValidator(_read_array), PlainSerializer(_write_array)]


class Message(Reply):
    """No manual shows these, and reading their fields' docstrings would slow every start."""

    model_config = ConfigDict(use_attribute_docstrings=False)


class Version(Message):
    centers: Array
    weights: Array

    @classmethod
    def of(cls, signature: Signature) -> "Version":
        return cls(centers=signature.centers, weights=signature.weights)

    def signature(self) -> Signature:
        return Signature(self.centers, self.weights)


class ClassifierFields(Message):
    """The fields of a classifier."""

    supports: Array
    coefficients: Array
    gains: Array
    bias: float


class StoredImage(Message):
    key: str
    segment: SegmentEntry
    number: int  # among the segment's images


class DescribedParts(Message):
    parts: dict[str, list[list[Version] | ClassifierFields]]  # by method, then by part


class QueryRegion(Message):
    """`image` and `mask` name entries of the query's `files`, or copies that `saved` keeps."""

    image: str | None = None
    stored: StoredImage | None = None
    page: int = 0
    pixel_size: float | None = None  # in metres
    box: Box | None = None
    mask: str | None = None
    polygon: Polygon | None = None
    saved: MaterialEntry | None = None


class QueryMark(QueryRegion):
    yes: bool
    key: str | None
    name: str  # for errors


class QueryPart(QueryRegion):
    signature: Version | None = None
    marks: list[QueryMark] | None = None


class Query(Message):
    collection_id: str
    source: str
    recipe: Recipe
    matching: Matching
    weights: dict[str, float]  # by method, already divided by its spread
    scales: dict[str, float]  # D, by EMD method
    fractions: list[float]
    parts: list[QueryPart]
    files: dict[str, bytes]  # by digest, so that several boxes on one picture carry it once
    described: DescribedParts | None = None  # once set, it stands for the parts and files

    @property
    def stored(self) -> list[StoredImage]:
        regions = [*self.parts, *(mark for part in self.parts for mark in part.marks or ())]
        return [region.stored for region in regions if region.stored]


A = TypeVar("A", bound=Reply)


class Task(Message, Generic[A]):
    # pydantic would search every loaded module for the source of each `Task[...]`.
    model_config = ConfigDict(use_attribute_docstrings=False)
    reply: ClassVar[type[Any]]


class DescribeTask(Task[DescribedParts]):
    reply = DescribedParts
    query: Query


class Partition(Message):
    """Some of a collection's segments, and which of their images count."""

    segments: list[SegmentEntry]
    filters: Filters
    key_pattern: str | None
    metadata_version: int


class RankedImage(NamedTuple):
    """These sort as hits do."""

    distance: float
    key: str
    page: int
    box: tuple[int, ...]  # empty for a whole page
    group: str | None
    coverage: list[float] | None = None


def best_of_groups(hits: Iterable[RankedImage]) -> list[RankedImage]:
    """Nearest first, ties by key, and only the first of each group. None is no group."""
    best: dict[object, RankedImage] = {}
    for hit in sorted(hits):
        best.setdefault(hit[1:4] if hit.group is None else hit.group, hit)
    return list(best.values())


class Ranked(Message):
    hits: list[RankedImage]


class RankTask(Task[Ranked]):
    reply = Ranked
    query: Query
    partition: Partition
    k: int
    places: int
    max_distance: float | None
    group_by: str | None
    coverage: bool
    tolerance: float | None


class Covered(Message):
    keys: list[str]
    shares: Array
    areas: Array  # in square metres; NaN if unknown
    groups: list[str | None]  # by key, if they were asked for


class CoverTask(Task[Covered]):
    reply = Covered
    query: Query
    partition: Partition
    tolerance: float | None
    group_by: str | None


class MaskTask(Task[MaskReply]):
    reply = MaskReply
    query: Query
    target: QueryRegion
    wanted: MaskFile


class SaveTask(Task[Nothing]):
    """Learn the query's material, so that its faults show now, and keep it."""

    reply = Nothing
    query: Query
    collection: str
    name: str
    entry: MaterialEntry


class Doubt(Message):
    """A stored cluster that a material is unsure of."""

    worth: float
    image: StoredImage
    page: int
    box: Box | None
    center: Array


class Doubts(Message):
    doubts: list[Doubt]


class DoubtTask(Task[Doubts]):
    reply = Doubts
    query: Query
    partition: Partition
    count: int


class ReviewTask(Task[ReviewReply]):
    reply = ReviewReply
    query: Query
    doubts: list[Doubt]
    suggestions: int


class ExplainTask(Task[ExplainReply]):
    reply = ExplainReply
    query: Query
    image: StoredImage
    page: int | None
    box: Box | None


class PagesTask(Task[PageList]):
    """The query's one part is the image."""

    reply = PageList
    query: Query


class OutlineTask(Task[FeatureCollection]):
    """The query's parts are the images that the hits name."""

    reply = FeatureCollection
    query: Query
    hits: list[OutlinedHit]
    in_pixels: bool


class ThumbnailTask(Task[Thumbnail]):
    reply = Thumbnail
    picture: bytes | None = None
    stored: tuple[str, str] | None = None  # source and key
    reading: Reading
    side: int
    page: int = 0
    box: Box | None = None


class SourceTask(Task[Nothing]):
    reply = Nothing
    source: str
    key: str | None  # a file to read, besides listing


TASKS: dict[str, type[Task[Any]]] = {
    task.__name__: task
    for task in (
        *(DescribeTask, RankTask, CoverTask, ExplainTask, ThumbnailTask, SourceTask),
        *(MaskTask, SaveTask, DoubtTask, ReviewTask, PagesTask, OutlineTask),
    )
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
