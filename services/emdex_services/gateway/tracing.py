"""Each request's id, log line and timing."""

import logging
import re
import secrets
import time

from flask import Flask, Response, g, request
from structlog.contextvars import bind_contextvars, clear_contextvars

from emdex_services.gateway.metrics import Metrics

log = logging.getLogger("emdex.gateway")

ID_HEADER = "X-Request-ID"
_SANE_ID = re.compile(r"[\w.:=+/-]{1,128}", re.ASCII)
_ROUTINE = ("healthz", "readyz", "metrics", "page", "docs", "swagger")  # logged if they fail


def install(app: Flask, metrics: Metrics) -> None:
    @app.before_request
    def begin() -> None:
        given = request.headers.get(ID_HEADER, "")
        g.request_id = given if _SANE_ID.fullmatch(given) else secrets.token_hex(8)
        g.started = time.perf_counter()
        bind_contextvars(request_id=g.request_id)

    @app.after_request
    def end(response: Response) -> Response:
        seconds, status = time.perf_counter() - g.started, response.status_code
        response.headers[ID_HEADER] = g.request_id
        operation = request.endpoint or "unknown"
        # No query string, header or body: those are where a careless caller would put a key.
        fields = {
            "operation": operation,
            "method": request.method,
            "path": request.path,
            "status": status,
            "ms": round(seconds * 1000, 2),
            "client": request.remote_addr,
        }
        if error := g.get("error"):
            fields["code"] = error.code
            if status >= 500:
                fields["reason"] = str(error)
        if status == 202:
            fields["job_id"] = response.headers["Location"].rpartition("/")[2]
        metrics.observe(operation, status, seconds)

        @response.call_on_close  # once the caller has the answer
        def record() -> None:
            if operation not in _ROUTINE or status >= 400:
                log.log(logging.WARNING if status >= 500 else logging.INFO, "request", extra=fields)
            clear_contextvars()

        return response
