"""/healthz, /readyz and /metrics."""

from collections.abc import Callable

from flask import Flask, Response, jsonify
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from emdex.engine.engine import Engine
from emdex.errors import Unavailable
from emdex.stores.base import StoreUnavailable
from emdex_services.gateway.access import needs
from emdex_services.gateway.metrics import Metrics


def install(app: Flask, engine: Engine, metrics: Metrics, is_warm: Callable[[], bool]) -> None:
    @app.get("/healthz")
    @needs(None)
    def healthz() -> Response:
        return jsonify(status="alive")

    @app.get("/readyz")
    @needs(None)
    def readyz() -> Response:
        if not is_warm():
            raise Unavailable("the gateway is still loading its kernels and collections")
        try:
            engine.store.now()
            engine.executor.query_workers()
        except StoreUnavailable:  # whose message names addresses, and this route is open to all
            raise Unavailable("the store does not answer") from None
        return jsonify(status="ready")

    @app.get("/metrics", endpoint="metrics")
    @needs("view")
    def scrape() -> Response:
        return Response(generate_latest(metrics.registry), content_type=CONTENT_TYPE_LATEST)
