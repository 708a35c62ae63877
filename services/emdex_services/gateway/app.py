"""The Flask application."""

from collections.abc import Callable

from flask import Flask

from emdex.engine.engine import Engine
from emdex_services.gateway import access, api, failures, folders, health, pages, tracing
from emdex_services.gateway.admission import Admission
from emdex_services.gateway.bodies import BoundedRequest
from emdex_services.gateway.metrics import Metrics


def create_app(engine: Engine, is_warm: Callable[[], bool] = lambda: True) -> Flask:
    """/readyz answers 503 until `is_warm()` holds."""
    app = Flask(__name__, static_folder=None)
    app.request_class = BoundedRequest
    app.url_map.merge_slashes = False
    app.config["PROVIDE_AUTOMATIC_OPTIONS"] = False
    admission = Admission(engine.settings.queue_depth)
    metrics = Metrics(engine, admission)

    tracing.install(app, metrics)  # first, so that refused requests are traced too
    failures.install(app)
    access.install(app, engine.settings)
    api.install(app, engine, admission)
    folders.install(app, engine.settings)
    health.install(app, engine, metrics, is_warm)
    pages.install(app)
    return app
