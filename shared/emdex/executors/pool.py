"""Index workers on this machine: processes that do the jobs in an embedded store.

Each worker is a loky pool of one, so that a file that kills its decoder takes no other work with
it. Unlike multiprocessing, loky does not import the caller's script, which so needs no guard.
"""

import gc
import logging
import os
import secrets
import signal
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import closing, suppress
from pathlib import Path

from loky import ProcessPoolExecutor

from emdex.emd import compiling
from emdex.errors import EmdexError, StoreFull
from emdex.jobs import lifecycle
from emdex.jobs.lease import MAX_DEATHS
from emdex.jobs.work import abandon, pending, work
from emdex.settings import Settings
from emdex.stores.embedded import EmbeddedStore

log = logging.getLogger(__name__)

_IDLE_SECONDS = 20
_SWEEP_SECONDS = 0.5
_STAGES = 4  # of `warming`, which takes numba to import
_WORKER_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "4e9",  # or loading a model passes for a leak
}
# Started processes outlive a library, for the next one that has the same environment.
_idle: dict[object, list[ProcessPoolExecutor]] = defaultdict(list)


def _environment() -> object:
    relevant = ("EMDEX_", "AWS_", "MINIO_", "HF_", "NUMBA_", "PYTHON")
    return frozenset(item for item in os.environ.items() if item[0].startswith(relevant))


def _ignore_interrupts() -> None:
    """Ctrl-C reaches the whole process group. What becomes of the job is up to the caller."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


class _Uncompiled(BaseException):
    """Not an Exception, so that the work in hand is let go and does not fail."""


def _work(folder: Path, settings: Settings, holder: str, may_compile: bool) -> None:
    def object_to_compiling() -> None:
        if not may_compile:
            raise _Uncompiled

    with closing(EmbeddedStore.open(folder)) as store, compiling.listening(object_to_compiling):
        work(store, settings, holder)


def _compile(stage: int) -> None:
    gc.disable()  # the compiler keeps what it makes, and collecting is a tenth of its time
    try:
        from emdex.search.warming import STAGES

        STAGES[stage]()
    finally:
        gc.freeze()
        gc.enable()


class ProcessPool:
    """A thread that keeps up to `size` workers busy for as long as any index job is active."""

    def __init__(self, store: EmbeddedStore, settings: Settings, size: int) -> None:
        self._store, self._settings, self._size = store, settings, size
        self._busy: dict[Future[None], tuple[ProcessPoolExecutor, object, str]] = {}
        self._woken, self._lock = threading.Event(), threading.Lock()
        self._thread: threading.Thread | None = None
        self._closed = self._moved = False
        self._mishaps = 0  # in a row
        # Left to themselves the workers would all compile the same kernels, and the first search
        # the rest. So the first to find one missing gives up, and they share out the stages.
        self._stages: list[int] | None = None
        self._compiling: set[Future[None]] = set()

    def wake(self) -> None:
        with self._lock:
            self._woken.set()
            if self._thread is None and not self._closed:
                self._thread = threading.Thread(target=self._drive, name="emdex-pool", daemon=True)
                self._thread.start()

    def close(self) -> None:
        """Stop at once. Active jobs stay in the store, and go on when they are next woken."""
        with self._lock:
            self._closed, thread = True, self._thread
            self._woken.set()
        if thread:
            thread.join()

    def _move_blobs(self) -> None:
        """Out of a database of format 1. Until then, and if this fails, they are read there."""
        self._moved = True
        try:
            self._store.move_home(lambda: self._closed)
        except EmdexError as error:
            log.warning("signatures stay in %s for now: %s", self._store.path, error)

    def _drive(self) -> None:
        while not self._closed:
            self._woken.clear()
            try:
                if not self._moved:
                    self._move_blobs()
                active = self._hand_out()
            except EmdexError as error:
                log.warning("index jobs are held up: %s", error)
                active = True
            except RuntimeError:  # the interpreter is exiting, and starts no more work
                return
            with self._lock:
                if not active and not self._busy and not self._woken.is_set():
                    self._thread = None
                    return
            self._woken.wait(_SWEEP_SECONDS)
        self._stop_workers()

    def _hand_out(self) -> bool:
        for future in [future for future in self._busy if future.done()]:
            self._collect(future)
        jobs = pending(self._store)
        if any(lifecycle.as_known(state.job).over for state in jobs):
            with suppress(StoreFull):
                lifecycle.sweep(self._store)
            return True
        while self._stages and len(self._busy) < self._size:
            self._compiling.add(self._start(_compile, self._stages.pop(0)))
        if self._stages or self._compiling:
            return True
        due = sum(job.due for job in jobs)
        # A worker that is still starting holds nothing yet, but will take one of those due.
        wanted = min(self._size, due + sum(job.held for job in jobs))
        for _ in range(min(due, wanted - len(self._busy))):
            holder, folder = secrets.token_hex(8), self._store.path.parent
            may_compile = self._stages is not None
            self._start(_work, folder, self._settings, holder, may_compile, holder=holder)
        if not jobs:
            lifecycle.sweep(self._store)
        return bool(jobs)

    def _start(self, task: Callable[..., None], *given: object, holder: str = "") -> Future[None]:
        environment = _environment()
        try:
            worker = _idle[environment].pop()
        except IndexError:
            worker = ProcessPoolExecutor(
                1, timeout=_IDLE_SECONDS, env=_WORKER_ENVIRONMENT, initializer=_ignore_interrupts
            )
        try:
            future: Future[None] = worker.submit(task, *given)
        except BrokenExecutor:  # it was killed while idle
            return self._start(task, *given, holder=holder)
        self._busy[future] = worker, environment, holder
        future.add_done_callback(lambda _: self._woken.set())
        return future

    def _collect(self, future: Future[None]) -> None:
        worker, environment, holder = self._busy.pop(future)
        error = future.exception()
        self._compiling.discard(future)
        if isinstance(error, _Uncompiled):
            if self._stages is None:
                compiling.announce()
                self._stages = list(range(_STAGES))
            error = None
        if error is None or isinstance(error, StoreFull):
            _idle[environment].append(worker)
            self._mishaps = 0
            if error:  # the worker had no room to say so itself
                self._fail_all(str(error))
            return
        worker.shutdown(wait=False, kill_workers=True)
        # A death under a claim is counted there. One before it would repeat for ever.
        self._mishaps += not abandon(self._store, holder, died=True)
        if self._mishaps >= MAX_DEATHS:
            self._mishaps = 0
            self._fail_all(f"no worker process can run: {error}")

    def _fail_all(self, reason: str) -> None:
        for state in pending(self._store):
            lifecycle.fail(self._store, state.job.id, reason)

    def _stop_workers(self) -> None:
        # A worker that has just ended its job needs a moment more, and is worth keeping.
        if not pending(self._store):
            wait(self._busy, timeout=1)
        for future, (worker, _, holder) in list(self._busy.items()):
            if future.done():
                self._collect(future)
            else:
                worker.shutdown(kill_workers=True)
                with suppress(StoreFull):  # its lease then runs out by itself
                    abandon(self._store, holder, died=False)
