"""A child program that can be started, stopped and killed, with all its descendants."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from emdex.errors import Unavailable

LOOPBACK = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 10


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


class Process:
    """Runs in a session of its own: Ctrl-C reaches only the parent, which stops things in order.

    `env` is the whole environment, by default the parent's. Output is appended to `log`, or goes
    to the parent's terminal without one. `ready` is polled after each start until it holds.
    """

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        log: Path | None = None,
        env: Mapping[str, str] | None = None,
        ready: Callable[[], bool] = lambda: True,
    ) -> None:
        self.name = name
        self.log = log
        self._command = command
        self._env = env
        self._ready = ready
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def start(self) -> Self:
        """Returns once the program is ready. Does nothing to one that runs."""
        if self.running:
            return self
        self.kill()
        if self.log:
            self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") if self.log else contextlib.nullcontext() as output:
            self._child = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=self._env,
                start_new_session=True,
            )
        try:
            self._await_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self) -> None:
        """SIGTERM, then SIGKILL for whatever is left after a grace period."""
        if self._child:
            self._child.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        """SIGKILL to the program and its descendants."""
        if self._child:
            # macOS answers EPERM for a group that holds only zombies.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()
            self._child = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _await_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self._ready():
            if not self.running or time.monotonic() > deadline:
                raise Unavailable(f"{self.name} did not start{self._last_words()}")
            time.sleep(0.02)

    def _last_words(self) -> str:
        if self.log is None:
            return ""
        last = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
        return f": {last.strip()} (see {self.log})"
