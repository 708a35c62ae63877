"""Which images count: conditions on keys and on metadata."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, model_validator

from emdex.errors import InvalidRequest
from emdex.limits import MAX_CHOICES, MAX_FIELDS
from emdex.schema.base import FieldName, Request
from emdex.schema.collections import Text, Value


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


class Filters(Request):
    prefix: Text = ""
    """Only keys that start with this."""
    where: dict[FieldName, Condition] = Field({}, max_length=MAX_FIELDS)
    """By metadata field: a value, a list of values, or `{"min": ..., "max": ...}`."""


def field_named(name: str, fields: Sequence[str]) -> str:
    """The field of that name, in whatever letter case."""
    alike = [field for field in fields if field.casefold() == name.casefold()]
    if name in fields or len(alike) == 1:
        return name if name in fields else alike[0]
    hint = f"the fields are {', '.join(fields)}" if fields else "it has no metadata yet"
    if nearest := alike or get_close_matches(name.lower(), fields, 1):
        hint = f"did you mean {nearest[0]!r}?"
    raise InvalidRequest(f"the collection has no metadata field {name!r}: {hint}")
