"""Searches and what follows from them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from emdex.limits import (
    MAX_CLUSTERS,
    MAX_CORNERS,
    MAX_K,
    MAX_MARKS,
    MAX_OFFSET,
    MAX_PARTS,
    MAX_PLACES_A_FILE,
    MAX_RINGS,
    MIN_FRACTION,
)
from emdex.schema.base import (
    Box,
    Coordinate,
    FieldName,
    Key,
    MethodName,
    Name,
    OfCollection,
    PageNumber,
    Reply,
    Request,
)
from emdex.schema.collections import Fields, ImageEntry, OfImage
from emdex.schema.filters import Filters
from emdex.schema.lengths import PixelSize, Unit

Weight = Annotated[float, Field(ge=0, le=1e6)]
Tolerance = Annotated[float, Field(ge=0, le=1)]
Ring = Annotated[
    tuple[tuple[Coordinate, Coordinate], ...], Field(min_length=3, max_length=MAX_CORNERS)
]
Polygon = Annotated[tuple[Ring, ...], Field(min_length=1, max_length=MAX_RINGS)]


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


class Region(Request):
    """A picture, or some of it."""

    image: bytes | None = None
    """A picture file, in base64."""
    key: Key | None = None
    page: PageNumber = 0
    pixel_size: PixelSize | None = None
    """The picture's, where the collection has one and the file states none."""
    box: Box | None = None
    """x, y, width and height, in pixels of the upright original."""
    mask: bytes | None = None
    """In place of a box: a picture file of the same shape, in base64, non-zero where wanted."""
    polygon: Polygon | None = None
    """In place of a box: rings of [x, y]. A ring inside another is a hole."""

    @model_validator(mode="after")
    def _one_region(self) -> Self:
        if self.box and self.mask is not None:
            raise ValueError("a part takes a box or a mask, not both")
        if self.polygon and (self.box or self.mask is not None):
            raise ValueError("a polygon takes the place of a box or a mask")
        return self

    @property
    def has_region(self) -> bool:
        return (self.box, self.mask, self.polygon) != (None, None, None)


class MarkData(Region):
    """An area of exactly one of `image`, `key` and `picture`."""

    picture: int | None = Field(None, ge=0)
    """Which of the material's `pictures`, from 0."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if [self.image, self.key, self.picture].count(None) != 2:
            raise ValueError("a mark takes exactly one of image, key and picture")
        return self


class MaterialData(Request):
    """What a material looks like, and what it does not."""

    yes: list[MarkData] = Field(max_length=MAX_MARKS)
    no: list[MarkData] = Field(max_length=MAX_MARKS)
    pictures: list[bytes] = Field([], max_length=MAX_MARKS)
    """Picture files in base64, so that one with many marks travels once."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.yes) + len(self.no) > MAX_MARKS:
            raise ValueError(f"a material has at most {MAX_MARKS:,} marks")
        for side, marks in (("yes", self.yes), ("no", self.no)):
            if not marks:
                raise ValueError(
                    f"there is no {side} mark: a material needs one of yes and one of no"
                )
            for number, mark in enumerate(marks, 1):
                if (mark.picture or 0) >= len(self.pictures) and mark.picture is not None:
                    raise ValueError(f"{side} mark {number} names a picture that is not given")
        return self


AnyMaterial = Annotated[
    Annotated[Name, Tag("[name]")] | Annotated[MaterialData, Tag("[marks]")],
    Discriminator(lambda value: "[name]" if isinstance(value, str) else "[marks]"),
]


class PartData(Region):
    """One wanted texture, from exactly one of `image`, `key`, `signature` and `material`."""

    signature: SignatureData | None = None
    material: AnyMaterial | None = None
    """The name of a saved material, or its marks."""
    fraction: float | None = Field(None, ge=MIN_FRACTION, le=1)
    """The share of an image that should show it. Parts without one share what is left."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if [self.image, self.key, self.signature, self.material].count(None) != 3:
            raise ValueError("a part takes exactly one of image, key, signature and material")
        if (self.has_region or self.page or self.pixel_size) and (self.signature or self.material):
            kind = "signature" if self.signature else "material"
            raise ValueError(
                f"a {kind} has no pixels, so it takes no box, mask, page or pixel size"
            )
        return self


class Matching(Request):
    """How parts are compared with images."""

    colour: float = Field(1, ge=0, le=100)
    """The weight of colour: 0 ignores it."""
    any_rotation: bool = False
    any_scale: bool = False
    any_camera: bool = False
    """Discount brightness, colour cast and sharpness."""
    phone_photo: bool = False
    """The parts were photographed elsewhere: turn on the `any_` options that suit the method."""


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
    places: int = Field(1, ge=1, le=MAX_PLACES_A_FILE)
    """The most hits that one file may give, from its pages and places. They do not overlap."""
    coverage: bool = False
    """Give each hit the share of it that shows each part. A plain part needs `tolerance`."""
    tolerance: Tolerance | None = None
    """For the coverage of plain parts: the greatest ground distance that counts."""


class Search(OfCollection, SearchQuery):
    pass


class HitData(ImageEntry):
    distance: float
    coverage: list[float] | None = None
    page: int = 0
    box: tuple[int, int, int, int] | None = None
    """The place: x, y, width and height in the upright original. Null for a whole page."""


class SearchReply(Reply):
    hits: list[HitData]
    version: int
    """The version of the index that answered."""


class OfMethod(OfCollection):
    method: MethodName | None = None


class GetSignature(OfImage, OfMethod):
    page: PageNumber = 0


class Describe(OfMethod):
    part: PartData


class Scale(Reply):
    scale: float


class Explain(OfImage, OfMethod, Matching):
    parts: list[PartData] = Field(min_length=1, max_length=MAX_PARTS)
    page: PageNumber | None = None
    """With neither this nor `box`, the image's nearest page and place."""
    box: Box | None = None


class ExplainReply(Reply):
    distance: float
    maps: list[list[list[float]]]
    """For each part, rows of cells over the image: the mass that went to each cell."""
    step: int
    """The side of a cell in pixels; those of the last row and column may be cut short."""
    width: int
    """Of the picture at the collection's working size."""
    height: int
    page: int = 0
    box: Box | None = None
    """What the maps cover of the upright original. Null for the whole page."""


class Coverage(OfMethod, Matching, Filters):
    part: PartData
    tolerance: Tolerance | None = None
    """For a plain part, which needs it: the greatest ground distance that counts."""
    group_by: FieldName | None = None
    """Also give the mean share for each value of this metadata field."""
    unit: Unit | None = None
    """Also give areas, in this unit squared."""


class GroupShare(Reply):
    """The mean share of the images that have one value of a field."""

    value: str | None
    """None for the images without the field."""
    images: int
    mean: float
    low: float | None
    """With `high`, a 95% interval for the mean, by Student's t. One image gives none."""
    high: float | None


class CoverageReply(Reply):
    shares: dict[str, float]
    areas: dict[str, float] = {}
    """Of the images whose pixel size is known."""
    groups: list[GroupShare] = []
    version: int


class OutlinedHit(Reply):
    """As a search gave it."""

    key: Key
    page: PageNumber = 0
    box: Box | None = None
    distance: float | None = None
    coverage: list[float] | None = None
    metadata: Fields = {}


class Outline(OfCollection):
    hits: list[OutlinedHit] = Field(max_length=MAX_K)
    in_pixels: bool = False
    """In pixels, as QuPath wants them, even where a file says where on Earth it lies."""


class FeatureCollection(Reply):
    type: Literal["FeatureCollection"]
    features: list[dict[str, Any]]
