"""What a worker or a scheduler does every so often."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from emdex.errors import EmdexError

log = logging.getLogger(__name__)


def repeat(seconds: float, task: Callable[[], Any], stop: threading.Event) -> None:
    """Run it until `stop` is set, whatever it raises. An outage is logged as it starts and ends."""
    failing: type[Exception] | None = None
    while not stop.is_set():
        try:
            task()
        except Exception as error:
            if failing is not type(error):
                log.warning("held up: %s", error, exc_info=not isinstance(error, EmdexError))
            failing = type(error)
        else:
            if failing:
                log.info("running again")
            failing = None
        stop.wait(seconds)


class PeriodicTasks:
    def __init__(self) -> None:
        self._stopped = threading.Event()
        self._threads: list[threading.Thread] = []

    def every(self, seconds: float, task: Callable[[], Any]) -> None:
        """Repeat it on a thread of its own."""
        self._threads.append(
            threading.Thread(target=repeat, args=(seconds, task, self._stopped), daemon=True)
        )
        self._threads[-1].start()

    def stop(self) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join(1)
