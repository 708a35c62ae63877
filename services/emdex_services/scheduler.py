"""The scheduler's loop. Any number may run at once: each due run is claimed in the store."""

import logging
import threading

from emdex.engine.engine import Engine
from emdex.errors import EmdexError

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0


def run_scheduler(engine: Engine, stop: threading.Event) -> None:
    """Tick until `stop` is set. An outage is logged when it starts and when it ends."""
    failing: type[Exception] | None = None
    while not stop.is_set():
        try:
            engine.tick()
        except Exception as error:
            if failing is not type(error):
                log.warning("schedules wait: %s", error, exc_info=not isinstance(error, EmdexError))
            failing = type(error)
        else:
            if failing:
                log.info("schedules run again")
            failing = None
        stop.wait(TICK_SECONDS)
