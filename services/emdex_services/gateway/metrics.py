"""Prometheus metrics: this gateway's requests, and the state of the deployment behind it."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from emdex import operations as op
from emdex.engine.engine import Engine
from emdex.errors import EmdexError
from emdex.schema.base import Nothing
from emdex.schema.collections import CollectionInfo
from emdex.schema.system import Status
from emdex_services.gateway.admission import Admission

_BUCKETS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics(Collector):
    def __init__(self, engine: Engine, admission: Admission) -> None:
        self._engine, self._admission = engine, admission
        self.registry = CollectorRegistry()
        self._requests = Counter(
            "emdex_requests", "Requests answered", ["operation", "status"], registry=self.registry
        )
        self._seconds = Histogram(
            "emdex_request_seconds",
            "Time to answer",
            ["operation"],
            buckets=_BUCKETS,
            registry=self.registry,
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def observe(self, operation: str, status: int, seconds: float) -> None:
        self._requests.labels(operation, status).inc()
        self._seconds.labels(operation).observe(seconds)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Read at each scrape. What is unknown during an outage is left out, not given as 0."""
        yield GaugeMetricFamily(
            "emdex_searches_in_flight", "Requests at query workers", self._admission.in_flight
        )
        yield GaugeMetricFamily(
            "emdex_searches_limit", "Requests in flight before 429", self._admission.depth
        )
        try:
            state = [
                *_of_deployment(self._engine.call(op.STATUS, Nothing())),
                *_of_collections(self._engine.call(op.LIST_COLLECTIONS, Nothing()).collections),
            ]
        except EmdexError:
            state = []
        yield GaugeMetricFamily("emdex_store_up", "Whether the store can be read", bool(state))
        yield from state


def _gauge(name: str, meaning: str, label: str, values: dict[str, float]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(name, meaning, labels=[label])
    for value, number in values.items():
        gauge.add_metric([value], number)
    return gauge


def _of_deployment(status: Status) -> Iterator[GaugeMetricFamily]:
    yield GaugeMetricFamily(
        "emdex_index_backlog", "Batches and commits that wait for a worker", status.backlog
    )
    roles = [worker.role for worker in status.workers]
    counts: dict[str, float] = {role: roles.count(role) for role in ("index", "query")}
    yield _gauge("emdex_workers", "Live workers", "role", counts)
    held: dict[str, float] = {w.name: w.memory for w in status.workers if w.role == "query"}
    yield _gauge("emdex_worker_held_bytes", "Signatures in a query worker", "worker", held)


def _of_collections(collections: list[CollectionInfo]) -> Iterator[GaugeMetricFamily]:
    yield _gauge(
        "emdex_images", "Indexed images", "collection", {c.name: c.images for c in collections}
    )
    yield _gauge(
        "emdex_last_index_success_timestamp_seconds",
        "When an index job last succeeded; 0 if none has",
        "collection",
        {c.name: c.last_indexed.timestamp() if c.last_indexed else 0 for c in collections},
    )
