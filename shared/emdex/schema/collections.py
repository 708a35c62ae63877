"""Collections, their settings, schedules, images and metadata."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    WithJsonSchema,
    model_validator,
)

from emdex.limits import MAX_PATTERNS, MAX_TEXT
from emdex.schema.base import (
    Box,
    FieldName,
    Key,
    MethodName,
    Name,
    OfCollection,
    PageNumber,
    Reply,
    Request,
)
from emdex.schema.lengths import PixelSize

Text = Annotated[str, Field(max_length=MAX_TEXT, strict=True)]
Value = Text | StrictBool | StrictInt | StrictFloat
Fields = dict[FieldName, Value]
Location = Annotated[
    str, Field(min_length=1, max_length=MAX_TEXT, description="A folder or `s3://bucket/prefix`")
]
Methods = Annotated[list[MethodName], Field(min_length=1, max_length=10)]
MethodParameters = dict[MethodName, dict[FieldName, Text | int | float]]
Patterns = Annotated[list[Annotated[str, Field(max_length=200)]], Field(max_length=MAX_PATTERNS)]
LongestSide = Annotated[int, Field(ge=32, le=4096)]
Reduction = Annotated[float, Field(ge=1, le=256)]
Background = Literal["ignore", "keep"]
Tile = Annotated[int, Field(ge=64, le=4096)]
Channel = Annotated[StrictInt, Field(ge=0)] | Annotated[str, Field(min_length=1, max_length=200)]
Inset = Annotated[int, Field(ge=0, le=100_000)]


class CollectionOptions(Request):
    methods: Methods = ["texture"]
    """The first is what a search uses unless it names another."""
    parameters: MethodParameters = {}
    """By method, as in `{"moments": {"space": "rgb"}}`."""
    longest_side: LongestSide | None = None
    """Larger pictures shrink to this many pixels; 768 unless given."""
    reduction: Reduction | None = None
    """In place of a longest side, shrink every picture by this factor."""
    pixel_size: PixelSize | None = None
    """In place of either, bring every picture to this size of pixel. Units: nm, um, mm, m."""
    tile: Tile | None = None
    """A picture larger than this many working pixels is indexed as places of that side.
    Pictures then keep their size, unless one of the three settings above is given."""
    background: Background | None = None
    """Whether a plain backdrop or border counts as texture. Unless given, it is ignored where
    pictures shrink to a longest side, and kept where area is evidence."""
    channels: list[Channel] | None = None
    """The one or three channels that make the picture, by name or by number from 0."""
    margin: tuple[Inset, Inset, Inset, Inset] | None = None
    """Pixels at the top, right, bottom and left that are not texture, such as a data bar."""
    value_range: tuple[float, float] | None = None
    """The values that are black and white in 16-bit and floating-point pictures."""
    include: Patterns = []
    """If any are given, only keys that match one are indexed. Written as in .gitignore."""
    exclude: Patterns = []
    """Keys that match one are not indexed."""
    key_pattern: Annotated[str, Field(max_length=200)] | None = None
    """Takes metadata from keys, as in `{sku}/{view}.jpg`."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.longest_side and self.reduction:
            raise ValueError("give longest_side or reduction, not both")
        if self.pixel_size and (self.longest_side or self.reduction):
            raise ValueError("give pixel_size in place of longest_side or reduction, not with one")
        if self.channels is not None and len(self.channels) not in (1, 3):
            raise ValueError(f"channels names one channel or three, not {len(self.channels)}")
        if self.value_range and self.value_range[0] >= self.value_range[1]:
            raise ValueError("value_range runs from black to a greater value for white")
        return self

    @property
    def keeps_scale(self) -> bool:
        """Whether a picture's size has no say in how much it shrinks."""
        return bool(self.reduction or self.pixel_size or (self.tile and not self.longest_side))


class CollectionSettings(CollectionOptions):
    source: Location
    background: Background = "keep"  # which is what release 0.1.0 did, and did not record
    """Whether a plain backdrop or border counts as texture."""


class CreateCollection(CollectionOptions):
    source: Location
    name: Name
    exist_ok: bool = False
    """Answer with the collection if it exists and has the settings given here."""


class UpdateCollection(OfCollection, CollectionOptions):
    """Only the fields that are given change. The next index run applies them."""

    source: Location | None = None


class ImportCollection(Request):
    name: Name | None = None
    """The exported name unless given."""
    source: Location | None = None
    """Where the pictures are now, if they have moved."""


class SetSchedule(OfCollection):
    cron: str = Field(max_length=200, examples=["0 3 * * *"])
    timezone: str = Field("UTC", max_length=100, examples=["Europe/Paris"])


class Schedule(Reply):
    cron: str
    timezone: str
    next_run: datetime


class CollectionInfo(Reply):
    name: str
    settings: CollectionSettings
    images: int
    version: int
    """Rises whenever the index changes."""
    indexed_methods: list[str]
    """What can be searched now."""
    needs_rebuild: bool
    """The index was made with other settings or method versions than the present ones."""
    fields: list[str]
    """The metadata fields in use."""
    schedule: Schedule | None
    job: str | None
    """The index job that is running or next to run."""
    last_indexed: datetime | None
    """When an index job last succeeded."""


class CollectionList(Reply):
    collections: list[CollectionInfo]
    damaged: dict[str, str] = {}
    """The fault of each collection that cannot be opened, by name. It can still be deleted."""


class ImageEntry(Reply):
    key: str
    metadata: Fields
    thumbnail: str
    """URL of a small picture, relative to the gateway."""


class OfImage(OfCollection):
    key: Key


def _numbers(box: object) -> object:
    return [each.strip() for each in box.strip("()[] ").split(",")] if isinstance(box, str) else box


class GetThumbnail(OfImage):
    side: int = Field(320, ge=16, le=2048)
    """The longest side at most."""
    page: PageNumber = 0
    box: Annotated[Box, BeforeValidator(_numbers), WithJsonSchema({"type": "string"})] | None = None
    """Only this area: X,Y,W,H in pixels of the upright original."""


class PageInfo(Reply):
    width: int
    """Of the upright original."""
    height: int
    pixel_size: float | None
    """In metres, across, if the file or its metadata states one."""
    tiled: bool
    """Whether it is indexed as places."""
    working_width: int | None = None
    """If it is, its width in working pixels, which is what a mask costs."""
    georeferenced: bool


class PageList(Reply):
    pages: list[PageInfo]


class Preview(OfCollection):
    image: bytes
    side: int = Field(1024, ge=16, le=2048)
    page: PageNumber = 0


class Thumbnail(Reply):
    content: bytes
    media_type: str
    width: int
    """Of the upright original, to which boxes refer."""
    height: int


class MetadataReport(Reply):
    updated: int
    unknown: list[str]
    """Keys, or joined values, that no indexed image has. Their metadata is kept until one does."""
