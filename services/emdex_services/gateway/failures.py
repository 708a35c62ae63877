"""Every failure as `{"error": {"code", "message"}}`."""

import logging

from flask import Flask, Response, g, request
from werkzeug import exceptions

from emdex.errors import EmdexError, InvalidRequest, NotFound, TooLarge
from emdex.schema.base import ErrorDetail, ErrorReply
from emdex_services.gateway.replies import as_json

log = logging.getLogger(__name__)

RETRY_SECONDS = 1


class BadRequest(InvalidRequest):
    """The request is not well-formed HTTP, or its body broke off."""

    code, status = "bad_request", 400


class WrongMethod(InvalidRequest):
    """The path exists, but not with this HTTP method."""

    code, status = "method_not_allowed", 405


class Unexpected(EmdexError):
    """A fault in emdex itself; the gateway's log has it under the request's id."""

    code, status = "internal", 500


def error_reply(error: EmdexError) -> ErrorReply:
    message = str(error).encode(errors="replace").decode()
    return ErrorReply(error=ErrorDetail(code=error.code, message=message))


def install(app: Flask) -> None:
    app.register_error_handler(EmdexError, _answer)
    app.register_error_handler(exceptions.MethodNotAllowed, _answer_wrong_method)
    app.register_error_handler(exceptions.HTTPException, lambda error: _answer(_ours(error)))
    app.register_error_handler(Exception, _answer_unexpected)


def _answer(error: EmdexError) -> Response:
    g.error = error
    response = as_json(error_reply(error), error.status)
    if error.status in (429, 503):
        response.headers["Retry-After"] = str(RETRY_SECONDS)
    if error.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _answer_wrong_method(error: exceptions.MethodNotAllowed) -> Response:
    allowed = ", ".join(sorted(error.valid_methods or ()))
    response = _answer(WrongMethod(f"this path takes {allowed}, not {request.method}"))
    response.headers["Allow"] = allowed
    return response


def _answer_unexpected(error: Exception) -> Response:
    log.error("request failed", exc_info=error)
    return _answer(Unexpected(f"the gateway failed: its log says why, under {g.request_id}"))


def _ours(error: exceptions.HTTPException) -> EmdexError:
    if isinstance(error, exceptions.NotFound):
        return NotFound("there is nothing at this path: /docs lists the routes")
    if isinstance(error, exceptions.RequestEntityTooLarge):
        return TooLarge("the form has too many parts, or is too large")
    if isinstance(error, exceptions.ClientDisconnected):
        return BadRequest("the body of the request broke off")
    return BadRequest(f"the request is malformed: {error.name.lower()}")
