"""Replies as HTTP responses."""

import xxhash
from flask import Response, request

from emdex.operations import HEIGHT_HEADER, WIDTH_HEADER
from emdex.schema.base import Reply
from emdex.schema.collections import Thumbnail

THUMBNAIL_SECONDS = 300


def as_json(reply: Reply, status: int = 200) -> Response:
    return Response(reply.model_dump_json(), status, content_type="application/json")


def as_picture(thumbnail: Thumbnail) -> Response:
    size = {WIDTH_HEADER: str(thumbnail.width), HEIGHT_HEADER: str(thumbnail.height)}
    response = Response(thumbnail.content, content_type=thumbnail.media_type, headers=size)
    if request.method != "POST":
        response.headers["Cache-Control"] = f"private, max-age={THUMBNAIL_SECONDS}"
        response.set_etag(xxhash.xxh3_64_hexdigest(thumbnail.content))
        response.make_conditional(request)
    return response
