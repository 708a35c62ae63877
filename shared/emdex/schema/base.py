"""The common ground of requests and replies."""

import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from emdex.errors import InvalidRequest
from emdex.limits import MAX_PAGE, MAX_TEXT

Name = Annotated[str, Field(pattern=r"^\w[\w .-]{0,99}$", examples=["rugs"])]
Key = Annotated[str, Field(min_length=1, max_length=MAX_TEXT, description="Path below the source")]
FieldName = Annotated[str, Field(min_length=1, max_length=100)]
MethodName = Annotated[str, Field(max_length=100, examples=["texture"])]
Coordinate = Annotated[float, Field(ge=-1e30, le=1e30)]
Box = tuple[Coordinate, Coordinate, Coordinate, Coordinate]
PageNumber = Annotated[int, Field(ge=0, le=10**6, description="A page of the file, from 0")]
_BRANCH = re.compile(r"\[|^constrained-|^(bool|int|float)$")  # how pydantic names a union's
_NAME_RULE = "a name is up to 100 letters, digits, spaces and . _ - and starts with none of . -"


def _place(fault: ErrorDetails) -> str:
    steps = [str(step)[:100] for step in fault["loc"] if not _BRANCH.search(str(step))]
    return ".".join(steps)


def _is_of_type(fault: ErrorDetails) -> bool:
    return fault["type"].endswith("_type")


def _sentence(error: ValidationError) -> str:
    # Of a union's branches, the one that got furthest into the input says the most.
    faults = error.errors(include_url=False)
    fault = max(faults, key=lambda fault: (len(fault["loc"]), not _is_of_type(fault)))
    place = _place(fault)
    message = fault["msg"].removeprefix("Value error, ")
    message = message[0].lower() + message[1:]
    if _is_of_type(fault):
        others = [f for f in faults if f is not fault and _is_of_type(f) and _place(f) == place]
        message = " or ".join([message, *(other["msg"].split()[-1] for other in others)])
    if fault["type"] == "extra_forbidden":
        message = "there is no such option"
    if fault["type"] == "string_pattern_mismatch" and place.endswith(
        ("name", "collection", "material")
    ):
        message = _NAME_RULE
    if isinstance(fault["input"], int | float) and fault["type"] != "extra_forbidden":
        message += f", not {fault['input']!r:.40}"
    return f"{place}: {message}" if place else message


class Reply(BaseModel):
    """Unknown fields are ignored, so that a client can read a later gateway's answers."""

    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
        ser_json_bytes="base64",
        val_json_bytes="base64",
        use_attribute_docstrings=True,
    )


class Request(Reply):
    model_config = ConfigDict(extra="forbid")

    @classmethod
    def checked(cls, /, **fields: Any) -> Self:
        """The request, or InvalidRequest with one sentence on what is wrong."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise InvalidRequest(_sentence(error)) from None


class Nothing(Request):
    pass


class OfCollection(Request):
    collection: Name


class Paged(Request):
    offset: int = Field(0, ge=0, le=2**53)
    limit: int = Field(100, ge=1, le=MAX_PAGE)


class ErrorDetail(Reply):
    code: str
    """Stable: programs may rely on it."""
    message: str


class ErrorReply(Reply):
    error: ErrorDetail
