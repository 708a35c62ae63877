"""Which images count: conditions on keys and on metadata."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Discriminator, Field, Tag, model_validator

from emdex.errors import InvalidRequest
from emdex.limits import MAX_CHOICES, MAX_FIELDS
from emdex.schema.base import FieldName, Request
from emdex.schema.collections import Text, Value


def _kind(condition: Any) -> str:
    if isinstance(condition, dict | Request):
        return "[tests]"
    return "[choice]" if isinstance(condition, list | tuple | set | frozenset) else "[value]"


One = Annotated[Value, Tag("[value]")]
Several = Annotated[list[Value], Field(max_length=MAX_CHOICES), Tag("[choice]")]


class Range(Request):
    """All that is given must hold. Text is read by the field's type."""

    min: float | Text | None = None
    """This end counts too, as does `max`."""
    max: float | Text | None = None
    any: (
        Annotated[
            One | Several, Discriminator(lambda value: _kind(value).replace("tests", "value"))
        ]
        | None
    ) = None
    """Choices as people type them: `"3, 4"`, `"10..20"`, or a list of such."""

    @property
    def typed(self) -> list[Value]:
        return [] if self.any is None else self.any if isinstance(self.any, list) else [self.any]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if all(value is None for _, value in self):
            raise ValueError("a condition has at least one of min, max, any and not")
        if sum(str(text).count(",") + 1 for text in self.typed) > MAX_CHOICES:
            raise ValueError(f"a condition has at most {MAX_CHOICES:,} choices")
        return self


class Tests(Range):
    """All that is given must hold. Text is read by the field's type."""

    model_config = ConfigDict(serialize_by_alias=True)

    but: (
        Annotated[One | Several | Annotated[Range, Tag("[tests]")], Discriminator(_kind)] | None
    ) = Field(None, alias="not")
    """Anything but this. An image without the field passes."""


Condition = Annotated[One | Several | Annotated[Tests, Tag("[tests]")], Discriminator(_kind)]
Where = Annotated[dict[FieldName, Condition], Field(max_length=MAX_FIELDS)]


class Filters(Request):
    prefix: Text = ""
    """Only keys that start with this."""
    where: Where = {}
    """By metadata field: a value, a list of values, or an object with `min`, `max`, `not`."""


def field_named(name: str, fields: Sequence[str]) -> str:
    """The field of that name, in whatever letter case."""
    alike = [field for field in fields if field.casefold() == name.casefold()]
    if name in fields or len(alike) == 1:
        return name if name in fields else alike[0]
    hint = f"the fields are {', '.join(fields)}" if fields else "it has no metadata yet"
    if nearest := alike or get_close_matches(name.lower(), fields, 1):
        hint = f"did you mean {nearest[0]!r}?"
    raise InvalidRequest(f"the collection has no metadata field {name!r}: {hint}")
