"""The routes under /api/v1: one for each operation, and the export and import streams."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any
from urllib.parse import quote

from flask import Flask, Response, g, request, url_for

from emdex import operations as op
from emdex.engine.engine import Engine
from emdex.errors import InvalidRequest
from emdex.operations import Operation
from emdex.schema.base import OfCollection, Reply
from emdex.schema.collections import CollectionInfo, ImportCollection, Thumbnail
from emdex.schema.jobs import JobInfo, ListResults
from emdex_services.gateway import bodies, scope
from emdex_services.gateway.access import check_source, needs
from emdex_services.gateway.admission import NEED_A_WORKER, Admission
from emdex_services.gateway.forms import TAKE_FORMS, form_fields
from emdex_services.gateway.replies import as_json, as_picture, as_whole_page

ARCHIVE_TYPE = "application/x-tar"


def install(app: Flask, engine: Engine, admission: Admission) -> None:
    for name, operation in op.OPERATIONS.items():
        view = _view(engine, operation, admission)
        app.add_url_rule(_rule(operation.path), name, view, methods=[operation.verb])

    @app.get(_rule(op.EXPORT_PATH))
    @needs("manage")
    def export_collection(collection: str) -> Response:
        chunks = engine.export(OfCollection.checked(collection=collection))
        saved_as = f"attachment; filename*=UTF-8''{quote(collection)}.tar"
        return Response(chunks, mimetype=ARCHIVE_TYPE, headers={"Content-Disposition": saved_as})

    @app.post(_rule(op.IMPORT_PATH))
    @needs("manage")
    def import_collection() -> Response:
        wanted = ImportCollection.checked(**bodies.each_once(request.args))
        request.max_content_length = sys.maxsize  # no limit, but a broken upload is then a 400
        allowed = partial(check_source, settings=engine.settings)
        return _respond(engine.restore(wanted, request.stream, allowed), 201)


def _rule(path: str) -> str:
    return op.API_ROOT + path.replace("{", "<").replace("}", ">")


def _view(
    engine: Engine, operation: Operation[Any, Any], admission: Admission
) -> Callable[..., Response]:
    place = admission if operation in NEED_A_WORKER else nullcontext()

    @needs(operation.access)
    def view(**in_path: str) -> Response:
        with place:  # taken before the body is read, which bounds the memory of uploads too
            fields = _fields(operation, engine.settings.max_upload_mb)
            for name in fields.keys() & in_path:
                raise InvalidRequest(f"{name} belongs in the path alone")
            wanted = operation.request.checked(**fields, **in_path)
            scope.check_fields(g.caller, wanted.model_fields_set)
            if source := getattr(wanted, "source", None):
                check_source(source, engine.settings)
            call = partial(scope.call, engine, g.caller, operation)
            if isinstance(wanted, ListResults) and not wanted.short:
                return as_whole_page(wanted, call)
            return _respond(call(wanted), operation.status)

    return view


def _fields(operation: Operation[Any, Any], megabytes: int) -> dict[str, Any]:
    if not operation.has_body:
        return bodies.each_once(request.args)
    if request.query_string:
        raise InvalidRequest(f"a {operation.verb} takes its fields in the body, not after a ?")
    bodies.limit_body(megabytes)
    if request.mimetype != "multipart/form-data":
        return bodies.json_body(megabytes)
    if operation not in TAKE_FORMS:
        raise InvalidRequest("this route takes JSON, not a form")
    return form_fields(operation.request, request.form, request.files)


def _respond(reply: Reply, status: int) -> Response:
    if isinstance(reply, Thumbnail):
        return as_picture(reply)
    response = as_json(reply, status)
    if status == 201 and isinstance(reply, CollectionInfo):
        response.location = url_for("get_collection", collection=reply.name)
    if status == 202 and isinstance(reply, JobInfo):
        response.location = url_for("get_job", job=reply.id)
    return response
