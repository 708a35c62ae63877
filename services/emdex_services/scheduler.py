"""The scheduler. Any number may run at once: each due run is claimed in the store."""

import threading

from emdex.engine.engine import Engine
from emdex_workers.chores import repeat

TICK_SECONDS = 1.0


def run_scheduler(engine: Engine, stop: threading.Event) -> None:
    repeat(TICK_SECONDS, engine.tick, stop)
