"""Listing images, and their metadata."""

from typing import Annotated

from pydantic import Field

from emdex.limits import MAX_FIELDS, MAX_KEY_PAGE
from emdex.schema.base import FieldName, Key, OfCollection, Paged, Reply
from emdex.schema.collections import ImageEntry, Text, Value


class ListImages(OfCollection, Paged):
    prefix: Text = ""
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


class SetMetadata(OfCollection):
    metadata: dict[Key, Annotated[dict[FieldName, Value | None], Field(max_length=MAX_FIELDS)]]
    """By key. Fields that are not named stay; null removes one."""


class ListValues(OfCollection, Paged):
    field: FieldName
    limit: int = Field(100, ge=1, le=MAX_KEY_PAGE)


class ValueCount(Reply):
    value: Value
    images: int


class ValuePage(Reply):
    values: list[ValueCount]
    """The commonest first."""
    total: int
