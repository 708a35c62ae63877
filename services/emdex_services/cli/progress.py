"""Following a job on stderr, and saying how it ended."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

import typer

from emdex.errors import InvalidRequest
from emdex_services.cli.options import Place
from emdex_services.cli.output import printable, say

if TYPE_CHECKING:
    from emdex.api.job import Job
    from emdex.schema.jobs import JobInfo

INTERRUPTED = 130
_LOG_SECONDS = 10

Show = Callable[["Job"], None]


def pace(job: "JobInfo") -> str:
    if job.total is None:
        return "listing the source" if job.state == "running" else "starting"
    things = "images" if job.kind == "index" else "searches"
    steps = [f"{job.done:,}/{job.total:,}"]
    if job.rate:
        steps.append(f"{job.rate:,.1f} {things}/s")
    if job.seconds_left is not None:
        steps.append(f"{timedelta(seconds=round(job.seconds_left))} left")
    return ", ".join(steps)


def _doing(job: "JobInfo") -> str:
    return f"{'Indexing' if job.kind == 'index' else 'Searching'} {job.collection}"


@contextmanager
def _bar() -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    doing, said = (TextColumn(f"{{task.fields[{n}]}}", markup=False) for n in ("doing", "said"))
    with Progress(
        doing,
        BarColumn(24),
        said,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=None, doing="", said="")
        yield lambda job: bar.update(
            task,
            total=job.info.total,
            completed=job.info.done,
            doing=printable(_doing(job.info)),
            said=pace(job.info),
        )


@contextmanager
def _log() -> Iterator[Show]:
    """For a file or a pipe: a line now and then."""
    last = time.monotonic()

    def show(job: "Job") -> None:
        nonlocal last
        if time.monotonic() - last > _LOG_SECONDS:
            last = time.monotonic()
            say(f"{_doing(job.info)}: {pace(job.info)}")

    yield show


def wait_for(*jobs: "Job") -> None:
    """One after the other, showing their progress and each new notice."""
    said = None
    with _bar() if sys.stderr.isatty() else _log() as show:

        def look(job: "Job") -> None:
            nonlocal said
            if job.info.notice and job.info.notice != said:
                say(f"Job {job.info.id}: {job.info.notice}")
            said = job.info.notice
            show(job)

        for job in jobs:
            job.wait(progress=look)


def follow(job: "Job", place: Place, *, ahead: "Job | None" = None, own: bool = True) -> None:
    """Wait for the job, first showing the one `ahead` of it.

    An interruption cancels a job that is this command's `own` and runs in this process.
    """
    before = {
        n: signal.signal(n, signal.default_int_handler) for n in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        wait_for(*([ahead] if ahead else []), job)
    except KeyboardInterrupt:
        say(_interrupted(job, place, own))
        raise typer.Exit(INTERRUPTED) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _interrupted(job: "Job", place: Place, own: bool) -> str:
    name = f"Job {job.info.id}"
    if not place.is_local:
        return f"{name} goes on. To stop it: {place.command('jobs', 'cancel', job.info.id)}"
    if not own:
        return (
            f"{name} goes on when it is next waited for, or now if `emdex serve` has this folder."
        )
    job.cancel()
    if job.info.state != "cancelled":
        return f"{name} had already {job.info.state}."
    if job.info.kind == "query":
        return f"{name} is cancelled. Results so far: {place.command('jobs', 'results', job.id)}"
    return (
        f"{name} is cancelled. What it has indexed stays, and the same command goes on from there."
    )


def check_no_wait(no_wait: bool, place: Place) -> None:
    if no_wait and place.is_local:
        raise InvalidRequest(
            "--no-wait needs a gateway or a cluster: in a data folder, jobs run only while the "
            "command does"
        )


def exit_unless_succeeded(job: "JobInfo") -> None:
    if job.state in ("failed", "cancelled"):
        ending = f"failed: {job.error}" if job.state == "failed" else "was cancelled"
        say(f"emdex: job {job.id} {ending}")
        raise typer.Exit(1)
