"""The web page's files, and the headers that keep every response to its own origin."""

from pathlib import Path

from flask import Flask, Response, send_from_directory

from emdex_services.gateway.access import needs

WEB_FOLDER = Path(__file__).parent.parent / "web"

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
    @app.get("/")
    @app.get("/static/<path:name>")
    @needs(None)
    def page(name: str = "index.html") -> Response:
        return send_from_directory(WEB_FOLDER, name)

    @app.after_request
    def confine(response: Response) -> Response:
        own = {name for name, _ in response.headers}
        response.headers.extend(header for header in _HEADERS.items() if header[0] not in own)
        return response
