"""The operations over HTTP, for `emdex.open(url)`."""

from collections.abc import Iterator
from contextlib import contextmanager
from json import dumps
from typing import IO, Any
from urllib.parse import parse_qsl, quote, urlencode

import urllib3
from pydantic import ValidationError

from emdex import operations as op
from emdex.access_tokens import PARAMETER, LocalGateway, find_gateway
from emdex.errors import (
    Busy,
    EmdexError,
    Forbidden,
    InvalidRequest,
    TooLarge,
    Unauthorized,
    Unavailable,
    error_from,
)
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
        api_key = dict(parse_qsl(parsed.query or "")).get(PARAMETER, api_key)
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise InvalidRequest("an API key has only printable ASCII characters")
        self._parsed, self._key = parsed._replace(auth=None, query=None, fragment=None), api_key
        self.url = self._parsed.url.rstrip("/")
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
            fields = request.model_dump(exclude=in_path, exclude_none=True, exclude_defaults=True)
            query = urlencode(
                {n: dumps(v) if isinstance(v, dict) else v for n, v in fields.items()}
            )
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
        content_type: str = "",
        *,
        again: bool,
    ) -> urllib3.BaseHTTPResponse:
        def attempt(local: LocalGateway | None) -> urllib3.BaseHTTPResponse:
            url, key = self.url, self._key
            if local:
                host = f"[{local.address}]" if ":" in local.address else local.address
                url, key = self._parsed._replace(host=host).url.rstrip("/"), local.token
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            return self._pool.urlopen(
                verb,
                url + op.API_ROOT + path,
                body=body,
                headers=headers | ({"Content-Type": content_type} if body else {}),
                retries=urllib3.Retry(
                    int(again), allowed_methods=None, respect_retry_after_header=False
                ),
                redirect=False,
                preload_content=False,
            )

        with self._reaching():
            response = attempt(local := self.local_gateway())
            # The gateway may have started, with a new token, just after it was looked for.
            repeatable = response.status == 401 and isinstance(body, bytes | None)
            if repeatable and (newer := self.local_gateway()) != local:
                response.drain_conn()
                response = attempt(newer)
            if response.status < 300:
                return response
            try:
                error = ErrorReply.model_validate_json(response.data).error
            except ValidationError:
                raise _error_of_proxy(self.url, response) from None
        raise error_from(error.code, error.message)

    def local_gateway(self) -> LocalGateway | None:
        """Unless a key was given. Looked up for each request, as each start has its own token."""
        if self._key or self._parsed.scheme != "http":
            return None
        return find_gateway(self._parsed.host or "", self._parsed.port or 80)


def _error_of_proxy(url: str, response: urllib3.BaseHTTPResponse) -> EmdexError:
    """For an answer that is not in the gateway's words."""
    status = response.status
    proxy = f"a proxy in front of {url} answered with status {status}"
    if 300 <= status < 400 and (location := response.headers.get("Location")):
        target = location.partition("?")[0].partition(op.API_ROOT)[0] or "/"
        return InvalidRequest(
            f"{url} redirects to {target:.200} (status {status}), and no redirect is followed "
            "with a key or a picture: if the gateway is there, use that address"
        )
    if status == 401:
        return Unauthorized(f"{proxy}: it wants credentials of its own")
    if status == 403:
        return Forbidden(f"{proxy}: it does not let this request through")
    if status == 413:
        return TooLarge(f"{proxy}: the request is too large for it; raise its limit, or send less")
    if status == 429:
        wait = response.headers.get("Retry-After", "")
        when = f"in {wait} s" if wait.isdecimal() else "shortly"
        return Busy(f"{proxy}: too many requests; try again {when}")
    if status in (502, 503, 504):
        return Unavailable(f"the gateway at {url} is down: status {status}")
    return EmdexError(f"{url} does not answer like an emdex gateway: status {status}")


def _filled(path: str, request: Request) -> str:
    return path.format_map({name: quote(v, safe="") for name, v in request if isinstance(v, str)})


def _thumbnail(response: urllib3.BaseHTTPResponse) -> dict[str, Any]:
    return {
        "content": response.data,
        "media_type": response.headers["Content-Type"],
        "width": response.headers[op.WIDTH_HEADER],
        "height": response.headers[op.HEIGHT_HEADER],
    }
