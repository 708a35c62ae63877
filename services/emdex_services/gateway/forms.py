"""Multipart uploads: flat fields as one types them for curl, or JSON that names the files."""

from collections.abc import Sequence
from typing import Any

from werkzeug.datastructures import FileStorage, MultiDict

from emdex import operations as op
from emdex.errors import InvalidRequest
from emdex.schema.base import Request
from emdex_services.gateway.bodies import each_once, json_object

TAKE_FLAT_FORMS = frozenset({op.SEARCH, op.EXPLAIN, op.COVERAGE, op.DESCRIBE, op.PREVIEW})
TAKE_FORMS = TAKE_FLAT_FORMS | {op.SAVE_MATERIAL, op.MASK, op.REVIEW}
JSON_FIELD = "request"
FILE_FIELDS = ("image", "mask")
PART_FIELDS = (*FILE_FIELDS, "key", "material", "page", "pixel_size", "box", "fraction")


def form_fields(
    model: type[Request], form: "MultiDict[str, str]", uploads: "MultiDict[str, FileStorage]"
) -> dict[str, Any]:
    """The fields of `model`, as a JSON body would give them."""
    # An HTML form also sends the inputs that were left blank.
    texts = MultiDict((name, text) for name, given in form.lists() if any(given) for text in given)
    files = MultiDict(
        (name, content)
        for name, upload in uploads.items(multi=True)
        if (content := upload.read()) or upload.filename
    )
    if documents := files.poplist(JSON_FIELD) + [t.encode() for t in texts.poplist(JSON_FIELD)]:
        if len(documents) > 1 or texts:
            raise InvalidRequest(f"a form with a `{JSON_FIELD}` field has only files beside it")
        return _with_files(json_object(documents[0], f"the field `{JSON_FIELD}`"), files)
    if "material" in model.model_fields:
        raise InvalidRequest(f"send JSON, or a form with the JSON in its field `{JSON_FIELD}`")
    return _flat(model, texts, files)


def _with_files(fields: dict[str, Any], files: "MultiDict[str, bytes]") -> dict[str, Any]:
    def upload(slot: str, name: Any) -> Any:
        if not isinstance(name, str):
            return name
        if len(found := files.getlist(name)) != 1:
            raise InvalidRequest(
                f"{slot} names the upload {name!r:.100}, of which the form has {len(found)}"
            )
        return found[0]

    def fill(holder: Any) -> None:
        if isinstance(holder, list):
            for each in holder:
                fill(each)
        elif isinstance(holder, dict):
            holder.update(
                {slot: upload(slot, holder[slot]) for slot in holder.keys() & FILE_FIELDS}
            )
            if isinstance(pictures := holder.get("pictures"), list):
                holder["pictures"] = [upload("pictures", name) for name in pictures]
            fill([holder.get(inner) for inner in ("part", "parts", "material", "yes", "no")])

    fill(fields)
    return fields


def _flat(
    model: type[Request], texts: "MultiDict[str, str]", files: "MultiDict[str, bytes]"
) -> dict[str, Any]:
    for name in FILE_FIELDS:
        if name in texts:
            raise InvalidRequest(f"{name} must be a file: with curl, write -F {name}=@FILE")
    for name in files.keys() - FILE_FIELDS:
        raise InvalidRequest(f"a file goes in the field image or mask, not {name!r:.100}")
    # Explain has a `key` and a `page` of its own: those of the image to explain.
    names = [n for n in PART_FIELDS if n in (*FILE_FIELDS, "box") or n not in model.model_fields]
    parts = _parts({name: files.getlist(name) or texts.poplist(name) for name in names})

    fields = each_once(texts)
    for name in ("where", "method"):
        if fields.get(name, "").lstrip().startswith("{"):
            fields[name] = json_object(fields[name].encode(), name)
    if "parts" in model.model_fields:
        return {"parts": parts} | fields
    if len(parts) > 1:
        raise InvalidRequest(f"this takes one part, not {len(parts)}")
    return ({"part": parts[0]} if "part" in model.model_fields else parts[0]) | fields


def _parts(columns: dict[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Repeated fields pair up in order. A lone image or key serves every part."""
    columns = {name: values for name, values in columns.items() if values}
    if not columns.keys() & {"image", "key", "material"}:
        raise InvalidRequest("the form has no picture: with curl, add -F image=@FILE")
    count = max(map(len, columns.values()))
    parts: list[dict[str, Any]] = [{} for _ in range(count)]
    for name, values in columns.items():
        if name in ("image", "key") and len(values) == 1:
            values = [values[0]] * count
        if len(values) != count:
            raise InvalidRequest(f"with {count} parts, give {name} {count} times or not at all")
        for part, value in zip(parts, values, strict=True):
            if value != "":
                part[name] = _box(value) if name == "box" else value
    return parts


def _box(text: str) -> list[str]:
    numbers = [number.strip() for number in text.strip("[]() ").split(",")]
    if len(numbers) != 4:
        raise InvalidRequest(f"a box is X,Y,W,H in pixels, not {text!r:.100}")
    return numbers
