"""A page of a query job's results, of any length, in little memory."""

from collections.abc import Callable, Iterator

from flask import Response

from emdex.schema.jobs import ListResults, ResultPage
from emdex_services.gateway.replies import as_json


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
