"""The bound on requests that wait for a query worker."""

import threading

from emdex import operations as op
from emdex.errors import Busy

NEED_A_WORKER = frozenset(
    {op.SEARCH, op.EXPLAIN, op.COVERAGE, op.DESCRIBE, op.SIGNATURE}
    | {op.THUMBNAIL, op.PREVIEW, op.CHECK_SOURCE, op.MASK, op.REVIEW, op.SAVE_MATERIAL}
    | {op.PAGES, op.GEOJSON}
)


class Admission:
    """Entering takes one of `depth` places, or raises Busy at once."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.in_flight = 0
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if self.in_flight >= self.depth:
                raise Busy(f"the gateway is at its queue depth of {self.depth}: try again shortly")
            self.in_flight += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.in_flight -= 1
