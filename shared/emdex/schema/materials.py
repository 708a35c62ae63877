"""Saved materials, their masks and their reviews."""

from typing import Literal

from pydantic import Field

from emdex.schema.base import Box, Name, OfCollection, PageNumber, Reply, Request
from emdex.schema.collections import OfImage
from emdex.schema.filters import Filters
from emdex.schema.search import AnyMaterial, Matching, MaterialData, OfMethod


class OfMaterial(OfCollection):
    name: Name


class SaveMaterial(OfMaterial):
    material: MaterialData


class MaterialInfo(Reply):
    name: str
    yes: int
    """The number of marks."""
    no: int


class MaterialList(Reply):
    materials: list[MaterialInfo]


class MaskFile(Request):
    file: Literal["png", "tiff", "geojson"] | None = None
    """Also give it as such a file, for other tools. A picture has the size of the original."""
    soft: bool = False
    """Keep the greys between black and white in that file."""
    in_pixels: bool = False
    """Leave out where on Earth it lies."""


class GetMask(OfImage, OfMethod, Matching, MaskFile):
    page: PageNumber = 0
    material: AnyMaterial
    """The name of a saved material, or its marks."""
    box: Box | None = None
    """Only this area: x, y, width and height, in pixels of the upright original."""


class MaskReply(Reply):
    png: bytes
    """A grey picture at the working size, in base64: 255 is surely the material, 0 surely not."""
    share: float
    """Its mean over the pixels that show something, from 0 to 1."""
    box: Box
    """What it covers of the upright original."""
    file: bytes | None = None


class ReviewMaterial(OfMethod, Matching, Filters):
    material: AnyMaterial
    """The name of a saved material, or its marks."""
    suggestions: int = Field(6, ge=0, le=50)
    """How many parts to suggest, among the images that pass the filters."""


class DoubtfulMark(Reply):
    side: Literal["yes", "no"]
    number: int
    """Its place in that list, from 0."""
    agreement: float
    """The part of it that the other marks put on its side."""


class Suggestion(Reply):
    key: str
    page: int
    box: tuple[int, int, int, int]


class ReviewReply(Reply):
    accuracy: float | None
    """On marks that were held out, with both sides counting alike. Null if a side has one mark."""
    drift: float | None
    """The mean change in a marked picture's share when its own marks are held out."""
    held_out: Literal["pictures", "marks"] | None
    """What was held out at a time. Marks on one picture are alike, so `marks` flatters."""
    advice: str
    """Whether to trust it yet, in a sentence or two."""
    doubtful: list[DoubtfulMark]
    """The marks that the others contradict, the worst first."""
    suggested: list[Suggestion]
    """The parts most worth marking next."""
