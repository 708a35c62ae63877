"""The engine of a cluster."""

from emdex.engine.engine import Engine
from emdex.settings import Settings
from emdex.stores.redis import RedisStore
from emdex_workers.app import make_app
from emdex_workers.connection import connect
from emdex_workers.executor import ClusterExecutor


def cluster_executor(settings: Settings) -> ClusterExecutor:
    """Connects to nothing until it is used."""
    return ClusterExecutor(RedisStore(connect(settings)), make_app(settings))


def open_cluster(settings: Settings) -> Engine:
    executor = cluster_executor(settings)
    return Engine(executor.store, executor, settings)
