"""The fields of a request, from its query string or its body, within limits."""

import io
from typing import Any

import pydantic_core
from flask import Request, request
from werkzeug.datastructures import MultiDict

from emdex.errors import InvalidRequest, TooLarge

MAX_FORM_PARTS = 100
MAX_JSON_VALUES = 2_000_000  # a value can take 30 times its text in memory


class BoundedRequest(Request):
    max_form_parts = MAX_FORM_PARTS
    max_form_memory_size = None  # the limit of the whole body covers it

    def _get_file_stream(self, *_: Any, **__: Any) -> io.BytesIO:
        """An upload is read whole in any case, so it is kept off the disk."""
        return io.BytesIO()


def limit_body(megabytes: int) -> None:
    """Refuse a body that announces too much before reading it, and any other as it arrives."""
    if (request.content_length or 0) > megabytes << 20:
        raise _too_large(megabytes)
    request.max_content_length = (megabytes << 20) + 1


def json_body(megabytes: int) -> dict[str, Any]:
    """Whatever its Content-Type says, since `curl -d` calls JSON a form."""
    body = request.get_data(cache=False)
    if len(body) > megabytes << 20:
        raise _too_large(megabytes)
    return json_object(body, "the body") if body else {}


def json_object(text: bytes, what: str) -> dict[str, Any]:
    if len(text) > MAX_JSON_VALUES and sum(map(text.count, b",[{")) > MAX_JSON_VALUES:
        raise TooLarge(f"{what} has more than {MAX_JSON_VALUES:,} values: send it in pieces")
    try:  # the parser refuses to nest deeper than 200
        value = pydantic_core.from_json(text.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        raise InvalidRequest(f"{what} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise InvalidRequest(f"{what} must be a JSON object")
    return value


def each_once(fields: "MultiDict[str, str]") -> dict[str, Any]:
    for name, values in fields.lists():
        if len(values) > 1:
            raise InvalidRequest(f"{name:.100} is given more than once")
    return fields.to_dict()


def _too_large(megabytes: int) -> TooLarge:
    return TooLarge(f"the request is larger than {megabytes} MB, the limit of EMDEX_MAX_UPLOAD_MB")
