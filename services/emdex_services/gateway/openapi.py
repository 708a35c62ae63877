"""The OpenAPI document, from the table of operations and its models."""

import json
import re
from importlib.metadata import version
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from emdex import operations as op
from emdex.errors import EmdexError, StillRunning
from emdex.operations import Operation
from emdex.schema.base import ErrorReply, Nothing, OfCollection, Reply
from emdex.schema.collections import CollectionInfo, ImportCollection, Thumbnail
from emdex_services.gateway.access import ACCESS_PATH, KEY_HEADER, Access
from emdex_services.gateway.api import ARCHIVE_TYPE
from emdex_services.gateway.folders import FOLDERS_PATH, Folder, GetFolder
from emdex_services.gateway.forms import FILE_FIELDS, JSON_FIELD, TAKE_FLAT_FORMS

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_BINARY = {"type": "string", "format": "binary"}
_BLANK = {"examples": [""]}
_PART_FIELDS: Json = {
    "image": _BINARY | {"description": "The query picture"},
    "mask": _BINARY | {"description": "In place of a box: non-zero where wanted"},
    "key": {"type": "string", "description": "In place of `image`: a stored image"},
    "material": {"type": "string", "description": "In place of `image`: a saved material"},
    "box": {"type": "string", "description": "X,Y,W,H in pixels of the upright original"},
    "page": {"type": "integer", "minimum": 0},
    "pixel_size": {"type": "string", "description": "As in 0.5um"},
    "fraction": {"type": "number", "exclusiveMinimum": 0, "maximum": 1},
}
_EXPORT = Operation(f"GET {op.EXPORT_PATH}", OfCollection, Reply, "Export it", "manage")
_IMPORT = Operation(
    f"POST {op.IMPORT_PATH}", ImportCollection, CollectionInfo, "Import an export", "manage", 201
)
_ROUTES: dict[str, Operation[Any, Any]] = op.OPERATIONS | {
    "export_collection": _EXPORT,
    "import_collection": _IMPORT,
    "get_access": Operation(f"GET {ACCESS_PATH}", Nothing, Access, "Tell what this key may do"),
    "get_folder": Operation(
        f"GET {FOLDERS_PATH}", GetFolder, Folder, "List a folder, if `access` offers that", "manage"
    ),
}


class _Untitled(GenerateJsonSchema):
    """A field's title only repeats its name, and code generators make a type of each."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def document() -> Json:
    models = {ErrorReply} | {m for route in _ROUTES.values() for m in (route.request, route.reply)}
    schemas = models_json_schema(
        [(model, "validation") for model in models],
        ref_template=_SCHEMAS + "{model}",
        schema_generator=_Untitled,
    )[1]["$defs"]
    paths: dict[str, Json] = {}
    for name, route in _ROUTES.items():
        item = paths.setdefault(op.API_ROOT + route.path, {})
        item[route.verb.lower()] = _operation(name, route, schemas[route.request.__name__])
    error = {
        "description": "| code | status | meaning |\n|-|-|-|\n" + _error_rows(EmdexError),
        "content": {"application/json": {"schema": _reference(ErrorReply)}},
    }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "emdex",
            "version": version("emdex"),
            "description": "Find the images that contain a texture.",
        },
        "paths": paths,
        "security": [{"bearer": []}, {"header": []}],
        "components": {
            "schemas": _used(schemas, [paths, error]),
            "responses": {"Error": error},
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer"},
                "header": {"type": "apiKey", "in": "header", "name": KEY_HEADER},
            },
        },
    }


def _operation(name: str, route: Operation[Any, Any], request: Json) -> Json:
    fields, required = dict(request["properties"]), request.get("required", [])
    parameters = [
        _parameter(field, "path", fields.pop(field), True)
        for field in re.findall(r"{(\w+)}", route.path)
    ]
    content: Json = {}
    if route is _IMPORT or not route.has_body:
        parameters += [_parameter(f, "query", s, f in required) for f, s in fields.items()]
    elif fields:
        body = request | {"properties": fields, "required": [f for f in required if f in fields]}
        content["application/json"] = {"schema": body}
    if (
        route in TAKE_FLAT_FORMS
    ):  # first, because the docs page offers the first and it takes a file
        content = {"multipart/form-data": {"schema": _form(fields)}} | content
    if route is _IMPORT:
        content["application/octet-stream"] = {"schema": _BINARY}
    described = {
        "operationId": name,
        "summary": route.summary,
        "tags": [_tag(route)],
        "parameters": parameters,
        "responses": {
            str(route.status): _success(route),
            "default": {"$ref": "#/components/responses/Error"},
        },
    }
    if route.access == "manage":
        described["description"] = "Needs a key that may manage."
    if content:
        needed = route is _IMPORT or bool(fields.keys() & required)
        described["requestBody"] = {"required": needed, "content": content}
    return described


def _tag(route: Operation[Any, Any]) -> str:
    if route.path.startswith("/jobs") or route.status == 202:
        return "jobs"
    if route.request.__module__ == op.SEARCH.request.__module__:
        return "search"
    if "/materials" in route.path or route in (op.MASK, op.REVIEW):
        return "materials"
    return (
        "deployment" if route.path in (op.STATUS.path, ACCESS_PATH, FOLDERS_PATH) else "collections"
    )


def _parameter(name: str, place: str, schema: Json, required: bool) -> Json:
    if "anyOf" in schema:  # "or null", which a URL says by leaving the field out
        schema = schema["anyOf"][0] | {k: v for k, v in schema.items() if k == "description"}
    form: Json = {"schema": schema}
    if schema.get("type") == "object":
        form = {"content": {"application/json": form}}
    return {"name": name, "in": place, "required": required, **form}


def _form(fields: Json) -> Json:
    flat = {
        name: {"type": "string", "description": "JSON, or a method's name"}
        if name in ("where", "method")
        else schema
        for name, schema in fields.items()
        if name not in ("part", "parts", "box", *FILE_FIELDS)
    }
    part = _PART_FIELDS if fields.keys() & {"part", "parts"} else {"image": _PART_FIELDS["image"]}
    whole = "In place of the other text fields: the JSON body, with file fields' names for pictures"
    described = {JSON_FIELD: {"type": "string", "description": whole}}
    # A blank field counts as absent. Without an example, Swagger UI fills in the word "string".
    properties = {
        name: schema if name in FILE_FIELDS or schema.get("default") else schema | _BLANK
        for name, schema in (part | flat | described).items()
    }
    return {"type": "object", "properties": properties}


def _success(route: Operation[Any, Any]) -> Json:
    headers: Json = {}
    content: Json = {"application/json": {"schema": _reference(route.reply)}}
    if route is _EXPORT:
        content = {ARCHIVE_TYPE: {"schema": _BINARY}}
    if route.reply is Thumbnail:
        content = {"image/*": {"schema": _BINARY}}
        size = {"description": "Of the upright original", "schema": {"type": "integer"}}
        headers = dict.fromkeys((op.WIDTH_HEADER, op.HEIGHT_HEADER), size | {"required": True})
    if route.status != 200:
        headers["Location"] = {"required": True, "schema": {"type": "string"}}
    meaning = {200: "Done", 201: "Created", 202: "Accepted: follow it at Location"}[route.status]
    return {"description": meaning, "content": content, "headers": headers}


def _reference(model: type[Reply]) -> Json:
    return {"$ref": _SCHEMAS + model.__name__}


def _used(schemas: Json, roots: object) -> Json:
    """The schemas that `roots` refer to, directly or not."""
    found: Json = {}
    while new := set(re.findall(_SCHEMAS + r"(\w+)", json.dumps([roots, found]))) - found.keys():
        found |= {name: schemas[name] for name in new}
    return dict(sorted(found.items()))


def _error_rows(kind: type[EmdexError]) -> str:
    meaning = "A fault in a worker." if kind is EmdexError else kind.__doc__
    sent = "code" in vars(kind) and kind is not StillRunning  # which only the library raises
    row = f"| `{kind.code}` | {kind.status} | {meaning} |\n" if sent else ""
    return row + "".join(map(_error_rows, kind.__subclasses__()))
