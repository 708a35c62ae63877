"""Replies as HTTP responses."""

from collections.abc import Callable, Iterator

import xxhash
from flask import Response, request

from emdex.operations import HEIGHT_HEADER, WIDTH_HEADER
from emdex.schema.base import Reply
from emdex.schema.collections import Thumbnail
from emdex.schema.jobs import ListResults, ResultPage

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


def as_whole_page(wanted: ListResults, short_page: Callable[[ListResults], ResultPage]) -> Response:
    """Callers take a page with fewer than `limit` results for the last, so it is never cut short.

    It is sent as it is read. An error on the way breaks the connection, and so the JSON.
    """
    first = short_page(wanted)
    total = first.total
    end = min(wanted.offset + wanted.limit, total)
    if wanted.offset + len(first.results) >= end:
        return as_json(first)

    def pieces(page: ResultPage) -> Iterator[str]:
        offset, opening = wanted.offset, '{"results":['
        while True:
            yield opening + ",".join(result.model_dump_json() for result in page.results)
            offset, opening = offset + len(page.results), ","
            if offset >= end:
                break
            page = short_page(wanted.model_copy(update={"offset": offset, "limit": end - offset}))
        yield f'],"total":{total}}}'

    return Response(pieces(first), content_type="application/json")
