"""What a worker does every so often, beside its tasks."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from emdex.errors import EmdexError

log = logging.getLogger(__name__)


class Chores:
    def __init__(self) -> None:
        self._stopped = threading.Event()
        self._threads: list[threading.Thread] = []

    def every(self, seconds: float, chore: Callable[[], Any]) -> None:
        """Run it now and then again, on a thread of its own, whatever it raises."""
        self._threads.append(
            threading.Thread(target=self._repeat, args=(seconds, chore), daemon=True)
        )
        self._threads[-1].start()

    def _repeat(self, seconds: float, chore: Callable[[], Any]) -> None:
        trouble = None
        while not self._stopped.is_set():
            try:
                chore()
                trouble = None
            except Exception as error:
                if str(error) != trouble:  # once for an outage, not once a second
                    log.warning("%s", error, exc_info=not isinstance(error, EmdexError))
                trouble = str(error)
            self._stopped.wait(seconds)

    def stop(self) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join(1)
