"""Following a job on stderr, and saying how it ended."""

import signal
from typing import TYPE_CHECKING

import typer

from emdex.errors import InvalidRequest
from emdex_services.cli.meter import counts, meter
from emdex_services.cli.options import Target
from emdex_services.cli.output import say

if TYPE_CHECKING:
    from emdex.api.job import Job
    from emdex.schema.jobs import JobInfo

INTERRUPTED = 130


def pace(job: "JobInfo") -> str:
    if job.total is None:
        return "listing the source" if job.state == "running" else "starting"
    things = "images" if job.kind == "index" else "searches"
    shared = job.progress and job.progress * job.total > job.done + 1e-3  # a large file, in pieces
    share = f"{job.progress:.0%}, " if shared else ""
    return share + counts(job.done, job.total, things, job.rate, job.seconds_left)


def wait_for(*jobs: "Job") -> None:
    """One after the other, showing their progress and each new notice."""
    said = None
    with meter() as show:

        def look(job: "Job") -> None:
            nonlocal said
            info = job.info
            if info.notice and info.notice != said:
                say(f"Job {info.id}: {info.notice}")
            said = info.notice
            doing = "Indexing" if info.kind == "index" else "Searching"
            show(
                f"{doing} {info.collection}",
                (info.progress or 0) * (info.total or 0),
                info.total,
                pace(info),
            )

        for job in jobs:
            job.wait(progress=look)


def follow(job: "Job", target: Target, *, ahead: "Job | None" = None, own: bool = True) -> None:
    """Wait for the job, first showing the one `ahead` of it.

    An interruption cancels a job that is this command's `own` and runs in this process.
    """
    before = {
        n: signal.signal(n, signal.default_int_handler) for n in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        wait_for(*([ahead] if ahead else []), job)
    except KeyboardInterrupt:
        say(_interrupted(job, target, own))
        raise typer.Exit(INTERRUPTED) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _interrupted(job: "Job", target: Target, own: bool) -> str:
    name = f"Job {job.info.id}"
    if not target.is_local:
        return f"{name} goes on. To stop it: {target.command('jobs', 'cancel', job.info.id)}"
    if not own:
        return (
            f"{name} goes on when it is next waited for, or now if `emdex serve` has this folder."
        )
    job.cancel()
    if job.info.state != "cancelled":
        return f"{name} had already {job.info.state}."
    if job.info.kind == "query":
        return f"{name} is cancelled, and its results are dropped."
    return (
        f"{name} is cancelled. What it has indexed stays, and the same command goes on from there."
    )


def check_no_wait(no_wait: bool, target: Target) -> None:
    if no_wait and target.is_local:
        raise InvalidRequest(
            "--no-wait needs a gateway or a cluster: in a data folder, jobs run only while the "
            "command does"
        )


def exit_unless_succeeded(job: "JobInfo") -> None:
    if job.state in ("failed", "cancelled"):
        ending = f"failed: {job.error}" if job.state == "failed" else "was cancelled"
        say(f"emdex: job {job.id} {ending}")
        raise typer.Exit(1)
