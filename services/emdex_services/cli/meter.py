"""Progress on stderr: a bar on a terminal, and elsewhere a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta

from emdex_services.cli.output import printable, say

_LOG_SECONDS = 10

Show = Callable[[str, float, int | None, str], None]  # what is being done, done, total, in words


def counts(done: int, total: int, things: str, rate: float | None, left: float | None) -> str:
    steps = [f"{done:,}/{total:,}"]
    if rate:
        steps.append(f"{rate:,.1f} {things}/s")
    if left is not None:
        steps.append(f"{timedelta(seconds=round(left))} left")
    return ", ".join(steps)


def meter() -> AbstractContextManager[Show]:
    return _bar() if sys.stderr.isatty() else _log()


@contextmanager
def _bar() -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    before, after = (TextColumn(f"{{task.fields[{n}]}}", markup=False) for n in ("doing", "said"))
    with Progress(
        before,
        BarColumn(24),
        after,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=None, doing="", said="")
        yield lambda doing, done, total, said: bar.update(
            task, total=total, completed=done, doing=printable(doing), said=said
        )


@contextmanager
def _log() -> Iterator[Show]:
    last = time.monotonic()

    def show(doing: str, done: float, total: int | None, said: str) -> None:
        nonlocal last
        if time.monotonic() - last > _LOG_SECONDS:
            last = time.monotonic()
            say(f"{doing}: {said}")

    yield show
