"""Listing images, and their metadata."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator
from pydantic_core import from_json

from emdex.limits import MAX_FIELDS, MAX_KEY_PAGE
from emdex.schema.base import FieldName, Key, OfCollection, Paged, Reply
from emdex.schema.collections import ImageEntry, Text, Value
from emdex.schema.filters import Filters

Decimal = Literal["point", "comma"]
Dates = Literal["day-first", "month-first"]
Notation = Literal[Decimal, Dates]
FieldType = Literal["number", "date", "truth", "text"]


class Listing(OfCollection, Filters, Paged):
    contains: Text = ""
    """Only keys that have this in them, in any letter case or Unicode form."""

    @field_validator("where", mode="before")
    @classmethod
    def _from_url(cls, where: Any) -> Any:
        try:
            return from_json(where or "{}") if isinstance(where, str) else where
        except ValueError as error:
            raise ValueError(f"it is not valid JSON: {error}") from None


class ListImages(Listing):
    after: Text = ""
    """The last key of the page before. Unlike an offset, it skips nothing if the index changes."""


class ImagePage(Reply):
    images: list[ImageEntry]
    total: int


class ListKeys(ListImages):
    limit: int = Field(1000, ge=1, le=MAX_KEY_PAGE)


class KeyPage(Reply):
    keys: list[str]
    total: int


class ListValues(Listing):
    field: FieldName
    matching: Text = ""
    """Only values that have this in them, in any letter case or Unicode form."""
    limit: int = Field(100, ge=1, le=MAX_KEY_PAGE)


class ValueCount(Reply):
    value: Value
    images: int


class ValuePage(Reply):
    field: str
    type: FieldType
    """By which a condition's text is read."""
    values: list[ValueCount]
    """The commonest first."""
    total: int
    """How many different values there are."""
    missing: int
    """How many images lack the field."""


class SetMetadata(OfCollection):
    metadata: dict[Key, Annotated[dict[FieldName, Value | None], Field(max_length=MAX_FIELDS)]]
    """By key. Fields that are not named stay; null removes one."""
    join: FieldName | None = None
    """`metadata` is by this field's values, and applies to every image that has or gets one."""
    typed: bool = False
    """Read text by each field's type, as a condition's is, so that `"24,50"` may be 24.5."""
    notation: dict[FieldName, Notation] = Field({}, max_length=MAX_FIELDS)
    """By field, how its source wrote numbers or dates. It settles `1,234` in a condition."""
