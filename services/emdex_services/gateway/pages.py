"""The web page, the API's reference, and the headers that keep responses to their own origin."""

import json
from functools import cache
from importlib.resources import files
from pathlib import Path

from flask import Flask, Response, send_from_directory

from emdex_services.gateway import openapi
from emdex_services.gateway.access import needs

_WEB = Path(__file__).parent.parent / "web"
_REFERENCE = Path(__file__).parent / "reference"
_SWAGGER = str(files("flask_swagger_ui") / "dist")

_POLICY = (
    "default-src 'self'; img-src 'self' blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def install(app: Flask) -> None:
    document = cache(lambda: json.dumps(openapi.document()))

    @app.get("/")
    @app.get("/static/<path:name>")
    @needs(None)
    def page(name: str = "index.html") -> Response:
        return send_from_directory(_WEB, name)

    @app.get("/docs")
    @app.get("/docs/<name>")
    @needs(None)
    def docs(name: str = "index.html") -> Response:
        response = send_from_directory(_REFERENCE, name)
        # Swagger UI's style sheet holds its icons.
        response.headers["Content-Security-Policy"] = _POLICY.replace("blob:", "blob: data:")
        return response

    @app.get("/docs/swagger/<name>")
    @needs(None)
    def swagger(name: str) -> Response:
        return send_from_directory(_SWAGGER, name)

    @app.get("/openapi.json", endpoint="openapi")
    @needs("view")
    def describe() -> Response:
        return Response(document(), content_type="application/json")

    @app.after_request
    def confine(response: Response) -> Response:
        own = {name for name, _ in response.headers}
        response.headers.extend(header for header in _HEADERS.items() if header[0] not in own)
        return response
