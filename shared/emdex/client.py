"""The operations over HTTP, for `emdex.open(url)`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import quote, urlencode

import urllib3
from pydantic import ValidationError

from emdex import operations as op
from emdex.errors import EmdexError, InvalidRequest, Unavailable, error_from
from emdex.operations import A, Operation, Q
from emdex.schema.base import ErrorReply, OfCollection, Request
from emdex.schema.collections import CollectionInfo, ImportCollection, Thumbnail

_TIMEOUT = urllib3.Timeout(connect=5, read=180)
_CHUNK_BYTES = 1 << 20


class Client:
    def __init__(self, url: str, api_key: str | None) -> None:
        try:
            parsed = urllib3.util.parse_url(url)
        except ValueError:
            raise InvalidRequest("the gateway's URL is malformed") from None
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise InvalidRequest("an API key has only printable ASCII characters")
        self.url = parsed._replace(auth=None, query=None, fragment=None).url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._pool = urllib3.PoolManager(maxsize=32, timeout=_TIMEOUT, blocksize=_CHUNK_BYTES)

    def call(self, operation: Operation[Q, A], request: Q) -> A:
        in_path = {name for name in type(request).model_fields if f"{{{name}}}" in operation.path}
        path = _filled(operation.path, request)
        if operation.has_body:
            body = request.model_dump_json(exclude=in_path, exclude_unset=True).encode()
            # What only looks can be sent again if its connection turns out to have closed.
            again = operation.access == "view" and operation.status == 200
            response = self._send(operation.verb, path, body, "application/json", again=again)
        else:
            query = urlencode(request.model_dump(exclude=in_path, exclude_none=True))
            response = self._send(operation.verb, f"{path}?{query}", again=operation.verb == "GET")
        with self._reaching():
            if operation.reply is Thumbnail:
                return operation.reply.model_validate(_thumbnail(response))
            return operation.reply.model_validate_json(response.data)

    def export(self, request: OfCollection) -> Iterator[bytes]:
        response = self._send("GET", _filled(op.EXPORT_PATH, request), again=True)
        with self._reaching(), response:
            yield from response.stream(_CHUNK_BYTES)

    def restore(self, request: ImportCollection, archive: IO[bytes]) -> CollectionInfo:
        path = f"{op.IMPORT_PATH}?{urlencode(request.model_dump(exclude_none=True))}"
        response = self._send("POST", path, archive, "application/x-tar", again=False)
        with self._reaching():
            return CollectionInfo.model_validate_json(response.data)

    def close(self) -> None:
        self._pool.clear()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", error)
            reason = getattr(cause.__cause__, "strerror", None) or type(cause).__name__
            raise Unavailable(f"the gateway at {self.url} does not answer: {reason}") from None
        except (ValidationError, KeyError):
            raise EmdexError(f"{self.url} does not answer like an emdex gateway") from None

    def _send(
        self,
        verb: str,
        path: str,
        body: bytes | IO[bytes] | None = None,
        content_type: str | None = None,
        *,
        again: bool,
    ) -> urllib3.BaseHTTPResponse:
        with self._reaching():
            response = self._pool.urlopen(
                verb,
                self.url + op.API_ROOT + path,
                body=body,
                headers=self._headers | ({"Content-Type": content_type} if body else {}),
                retries=urllib3.Retry(
                    int(again), allowed_methods=None, respect_retry_after_header=False
                ),
                redirect=False,
                preload_content=False,
            )
            if response.status < 300:
                return response
            if response.status in (502, 503, 504) and not response.data.startswith(b'{"error"'):
                raise Unavailable(f"the gateway at {self.url} is down: status {response.status}")
            error = ErrorReply.model_validate_json(response.data).error
        raise error_from(error.code, error.message)


def _filled(path: str, request: Request) -> str:
    return path.format_map({name: quote(v, safe="") for name, v in request if isinstance(v, str)})


def _thumbnail(response: urllib3.BaseHTTPResponse) -> dict[str, Any]:
    return {
        "content": response.data,
        "media_type": response.headers["Content-Type"],
        "width": response.headers[op.WIDTH_HEADER],
        "height": response.headers[op.HEIGHT_HEADER],
    }
