"""A service's engine, and the scheduler that drives it.

Any number of schedulers may run at once: each due run is claimed in the store.
"""

import threading
from pathlib import Path

from emdex.engine.engine import Engine
from emdex.settings import Settings
from emdex_workers.periodic import repeat


def open_engine(folder: Path, settings: Settings) -> Engine:
    if settings.redis_url:
        from emdex_workers.executor import open_cluster

        return open_cluster(settings)
    return Engine.embedded(folder, settings)


TICK_SECONDS = 1.0


def run_scheduler(engine: Engine, stop: threading.Event) -> None:
    repeat(TICK_SECONDS, engine.tick, stop)
