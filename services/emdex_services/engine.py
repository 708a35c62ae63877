"""The engine of a service: the cluster's if EMDEX_REDIS_URL is set, otherwise a folder's."""

from pathlib import Path

from emdex.engine.engine import Engine
from emdex.settings import Settings


def open_engine(folder: Path, settings: Settings) -> Engine:
    if settings.redis_url:
        from emdex_workers.cluster import open_cluster

        return open_cluster(settings)
    return Engine.embedded(folder, settings)
