"""Searches and what follows from them."""

from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, model_validator

from emdex.limits import (
    MAX_CHOICES,
    MAX_CLUSTERS,
    MAX_FIELDS,
    MAX_K,
    MAX_OFFSET,
    MAX_PARTS,
    MIN_FRACTION,
)
from emdex.schema.base import FieldName, Key, MethodName, OfCollection, Reply, Request
from emdex.schema.collections import ImageEntry, OfImage, Text, Value

Coordinate = Annotated[float, Field(ge=-1e30, le=1e30)]
Weight = Annotated[float, Field(ge=0, le=1e6)]
Tolerance = Annotated[float, Field(ge=0, le=1)]


class SignatureData(Request):
    centers: list[list[Coordinate]] = Field(min_length=1, max_length=MAX_CLUSTERS)
    weights: list[Annotated[Coordinate, Field(ge=0)]] = Field(max_length=MAX_CLUSTERS)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.weights) != len(self.centers) or len({len(c) for c in self.centers}) != 1:
            raise ValueError("a signature has one weight for each centre, and centres of one size")
        if sum(self.weights) <= 0:
            raise ValueError("a signature needs a weight above 0")
        return self


class PartData(Request):
    """One wanted texture, from exactly one of `image`, `key` and `signature`."""

    image: bytes | None = None
    """A picture file, in base64."""
    key: Key | None = None
    signature: SignatureData | None = None
    box: tuple[Coordinate, Coordinate, Coordinate, Coordinate] | None = None
    """x, y, width and height, in pixels of the upright original."""
    mask: bytes | None = None
    """In place of a box: a picture file of the same shape, in base64, non-zero where wanted."""
    fraction: float | None = Field(None, ge=MIN_FRACTION, le=1)
    """The share of an image that should show it. Parts without one share what is left."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if [self.image, self.key, self.signature].count(None) != 2:
            raise ValueError("a part takes exactly one of image, key and signature")
        if self.box and self.mask is not None:
            raise ValueError("a part takes a box or a mask, not both")
        if self.signature and self.has_region:
            raise ValueError("a signature has no pixels, so it takes no box or mask")
        return self

    @property
    def has_region(self) -> bool:
        return self.box is not None or self.mask is not None


class Range(Request):
    """Both ends count. Numbers compare as numbers, text as text."""

    min: float | Text | None = None
    max: float | Text | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len({type(end) for end in (self.min, self.max) if end is not None}) != 1:
            raise ValueError("a range has min, max or both, and they are both numbers or both text")
        return self


def _kind(condition: Any) -> str:
    if isinstance(condition, dict | Range):
        return "[range]"
    return "[choice]" if isinstance(condition, list | tuple | set | frozenset) else "[value]"


Condition = Annotated[
    Annotated[Value, Tag("[value]")]
    | Annotated[list[Value], Field(max_length=MAX_CHOICES), Tag("[choice]")]
    | Annotated[Range, Tag("[range]")],
    Discriminator(_kind),
]


class Matching(Request):
    """How parts are compared with images."""

    colour: float = Field(1, ge=0, le=100)
    """The weight of colour: 0 ignores it."""
    any_rotation: bool = False
    any_scale: bool = False
    any_camera: bool = False
    """Discount brightness, colour cast and sharpness."""


class Filters(Request):
    prefix: Text = ""
    """Only keys that start with this."""
    where: dict[FieldName, Condition] = Field({}, max_length=MAX_FIELDS)
    """By metadata field: a value, a list of values, or `{"min": ..., "max": ...}`."""


class SearchQuery(Matching, Filters):
    parts: list[PartData] = Field(min_length=1, max_length=MAX_PARTS)
    k: int = Field(10, ge=1, le=MAX_K)
    offset: int = Field(0, ge=0, le=MAX_OFFSET)
    """How many of the nearest hits to pass over."""
    method: MethodName | Annotated[dict[MethodName, Weight], Field(max_length=10)] | None = None
    """A name, or a weight for each of several; the collection's first unless given."""
    max_distance: float | None = Field(None, ge=0)
    group_by: FieldName | None = None
    """Only the best image for each value of this metadata field."""
    coverage: bool = False
    """Give each hit the estimated share of it that shows each part."""


class Search(OfCollection, SearchQuery):
    pass


class HitData(ImageEntry):
    distance: float
    coverage: list[float] | None = None


class SearchReply(Reply):
    hits: list[HitData]
    version: int
    """The version of the index that answered."""


class OfMethod(OfCollection):
    method: MethodName | None = None


class GetSignature(OfImage, OfMethod):
    pass


class Describe(OfMethod):
    part: PartData


class Scale(Reply):
    scale: float


class Explain(OfImage, OfMethod, Matching):
    parts: list[PartData] = Field(min_length=1, max_length=MAX_PARTS)


class ExplainReply(Reply):
    distance: float
    maps: list[list[list[float]]]
    """For each part, rows of cells over the image: the mass that went to each cell."""
    step: int
    """The side of a cell in pixels; those of the last row and column may be cut short."""
    width: int
    """Of the picture at the collection's working size."""
    height: int


class Coverage(OfMethod, Matching, Filters):
    part: PartData
    tolerance: Tolerance | None = None
    """The greatest ground distance that counts as the same texture."""


class CoverageReply(Reply):
    shares: dict[str, float]
    version: int
