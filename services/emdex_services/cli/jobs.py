"""`jobs`: listing, following and cancelling them, and reading what they found."""

from itertools import islice
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from emdex.errors import InvalidRequest
from emdex_services.cli.groups import grouped, listing_group
from emdex_services.cli.hits import show_results
from emdex_services.cli.options import Csv, Json, Target
from emdex_services.cli.output import (
    counted,
    print_fields,
    print_json,
    print_line,
    print_rows,
    print_table,
    say,
)
from emdex_services.cli.progress import exit_unless_succeeded, follow, pace

if TYPE_CHECKING:
    from emdex.api.job import Job
    from emdex.schema.jobs import JobInfo

JobId = Annotated[str, Argument(metavar="JOB", help="The job's id.")]
_COUNTS = ("added", "updated", "moved", "removed", "unchanged", "skipped", "failed")
_FAILURES_SHOWN, _EXTENSIONS_SHOWN = 20, 8


def _counts(job: "JobInfo") -> str:
    if job.kind == "query":
        failed = f", {job.failed:,} failed" if job.failed else ""
        return counted(job.done, "search", "searches") + failed
    counts = [f"{count:,} {name}" for name in _COUNTS if (count := getattr(job, name))]
    return ", ".join(counts) or "no images"


def _remark(job: "JobInfo") -> str:
    return job.error or job.notice or (_counts(job) if job.ended else pace(job))


def _print_whole(job: "Job") -> None:
    print_json({**job.info.model_dump(mode="json"), "failures": job.failures})


def show_submitted(job: "Job", target: Target, as_json: bool) -> None:
    if as_json:
        _print_whole(job)
    else:
        print_line(job.info.id)
    if job.info.notice:
        say(f"Job {job.info.id}: {job.info.notice}")
    say(f"To follow it: {target.command('jobs', 'wait', job.info.id)}")


def show_ended(job: "Job", target: Target, as_json: bool) -> None:
    """Its counts and first failures. The command fails unless the job succeeded."""
    info = job.info
    if as_json:
        _print_whole(job)
    elif info.state == "succeeded" or info.done:
        seconds = ((info.ended or info.created) - (info.started or info.created)).total_seconds()
        print_line(f"{info.collection}: {_counts(info)} in {seconds:,.1f} s")
        for failure in islice(job.iter_failures(), _FAILURES_SHOWN):
            print_line(f"  {failure.key}: {failure.reason}")
        if skipped := list(info.skipped_by_extension.items()):
            kinds = [f"{count:,} {name}" for name, count in skipped[:_EXTENSIONS_SHOWN]]
            print_line(f"  skipped: {', '.join(kinds)}{', …' * (len(skipped) > len(kinds))}")
            say(f"For why: {target.command('jobs', 'skipped', info.id)}")
        if info.kind == "query":
            say(f"For the hits: {target.command('jobs', 'results', info.id)}")
        elif info.failed > _FAILURES_SHOWN:
            say(f"For all {info.failed:,}: {target.command('jobs', 'failures', info.id)}")
    exit_unless_succeeded(info)


@grouped
def _list(
    target: Target,
    collection: Annotated[str | None, Option(metavar="NAME", help="Only its jobs.")] = None,
    limit: Annotated[int, Option(metavar="N", min=1, max=10**9, help="At most so many.")] = 20,
    as_json: Json = False,
) -> None:
    """List jobs, newest first."""
    jobs = target.listed(lambda library: [j.info for j in islice(library.jobs(collection), limit)])
    if as_json:
        print_json(jobs)
    elif jobs:
        print_table(
            ["job", "kind", "collection", "state", "created", ""],
            ([j.id, j.kind, j.collection, j.state, j.created, _remark(j)] for j in jobs),
        )
    else:
        say("No jobs.")


app = listing_group(_list, "List, follow and cancel jobs.")


@app.command()
@grouped
def show(job_id: JobId, target: Target, as_json: Json = False) -> None:
    """Show a job's state and counts."""
    with target.open() as library:
        job = library.job(job_id)
        if as_json:
            return _print_whole(job)
    names = ("id", "kind", "collection", "state", "error", "notice", "created", "started", "ended")
    progress = None if job.info.total is None else pace(job.info)
    fields = [(name, getattr(job.info, name)) for name in names]
    return print_fields([*fields, ("progress", progress), ("counts", _counts(job.info))])


@app.command()
@grouped
def wait(job_id: JobId, target: Target, as_json: Json = False) -> None:
    """Follow a job to its end."""
    with target.open() as library:
        job = library.job(job_id)
        follow(job, target, own=False)
        show_ended(job, target, as_json)


@app.command()
@grouped
def cancel(job_id: JobId, target: Target, as_json: Json = False) -> None:
    """Stop a job. What it has indexed stays; the results of searches are freed."""
    with target.open() as library:
        job = library.job(job_id).cancel()
        if as_json:
            _print_whole(job)
        else:
            state = "is cancelled" if job.state == "cancelled" else f"had already {job.state}"
            print_line(f"Job {job_id} {state}: {_counts(job.info)}")
            if job.info.kind == "query":
                say("Its results are freed.")


@app.command()
@grouped
def failures(job_id: JobId, target: Target, csv: Csv = None, as_json: Json = False) -> None:
    """List the files that an index job could not read."""
    with target.open() as library:
        job = library.job(job_id)
        if job.info.kind != "index":
            raise InvalidRequest(f"job {job_id} ran searches: see `emdex jobs results`")
        found = job.failures
    rows = [(failure.key, failure.reason) for failure in found]
    print_rows(["key", "reason"], rows, csv, found if as_json else None)


@app.command()
@grouped
def skipped(job_id: JobId, target: Target, csv: Csv = None, as_json: Json = False) -> None:
    """List the files that an index job passed over, and why."""
    with target.open() as library:
        found = list(library.job(job_id).skipped_files())
    print_rows(
        ["key", "reason"], [(f.key, f.reason) for f in found], csv, found if as_json else None
    )


@app.command()
@grouped
def results(job_id: JobId, target: Target, csv: Csv = None, as_json: Json = False) -> None:
    """List the hits of a batch of searches, which are numbered from 1."""
    with target.open() as library:
        job = library.job(job_id)
        found = list(enumerate(job.results(), 1))
    if job.info.state != "succeeded":
        say(
            f"Job {job_id} is {job.info.state}: these are {len(found)} of {job.info.total} results."
        )
    show_results(found, as_json, csv)
