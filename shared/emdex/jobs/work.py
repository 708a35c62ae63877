"""What an index worker does when woken, in either deployment: one piece of whatever is due."""

import random
from dataclasses import dataclass
from functools import partial

from emdex.jobs import committer, lifecycle
from emdex.jobs.batch import BatchPaths, run_batch
from emdex.jobs.lease import Claim, Lease, change_claim
from emdex.jobs.record import ACTIVE, JobRecord, active_jobs
from emdex.settings import Settings
from emdex.stores.base import Store
from emdex.stores.transaction import read_records


@dataclass(frozen=True)
class Pending:
    """The state of one index job's work."""

    job: JobRecord
    commit: bool  # the committer has a step to take, and nobody is taking it
    orphans: list[str]  # batches whose worker died or let go
    waiting: int
    held: int

    @classmethod
    def of(cls, store: Store, job: JobRecord) -> "Pending":
        paths, now = BatchPaths.of(job.id), store.now()
        claims = read_records(store, [ACTIVE + job.id, *store.names(paths.running)], Claim)
        own = claims.pop(ACTIVE + job.id, Claim())
        finished = len(store.names(paths.finished))
        orphans = [name for name, claim in claims.items() if claim.expires <= now]
        return cls(
            job,
            commit=own.expires <= now and committer.is_due(job, finished, now),
            orphans=[name.removeprefix(paths.running) for name in orphans],
            waiting=max(0, job.batches - finished - len(claims)),
            held=len(claims) - len(orphans) + (own.expires > now),
        )

    @property
    def due(self) -> int:
        return self.commit + len(self.orphans) + self.waiting


def pending(store: Store) -> list[Pending]:
    return [Pending.of(store, job) for job in active_jobs(store, "index")]


def work(store: Store, settings: Settings, holder: str) -> bool:
    """Do one piece of work, if there is any. `holder` is unique to this call."""
    jobs = pending(store)
    random.shuffle(jobs)  # a small job is not kept waiting by a large one
    for state in jobs:
        job_id = state.job.id
        if state.commit and (lease := Lease.take(store, job_id, ACTIVE + job_id, holder)):
            with lifecycle.working(lease):
                committer.step(lease, settings)
            return True
        if taken := _take_batch(store, state, holder):
            with lifecycle.working(taken[0]):
                run_batch(*taken, settings)
            return True
    return False


def _take_batch(store: Store, state: Pending, holder: str) -> tuple[Lease, str] | None:
    job_id = state.job.id
    for number in state.orphans:
        if lease := Lease.take(store, job_id, BatchPaths.of(job_id, number).running, holder):
            return lease, number
    waiting = BatchPaths.of(job_id).waiting
    while state.waiting and (names := store.names(waiting, limit=2 + state.held)):
        number = random.choice(names).removeprefix(waiting)  # so that workers seldom collide
        paths = BatchPaths.of(job_id, number)
        if lease := Lease.take(store, job_id, paths.running, holder, paths.waiting):
            return lease, number
    return None


def abandon(store: Store, holder: str, *, died: bool) -> bool:
    """Free at once what `holder` held, now that it has died or been stopped. False if nothing."""
    change = partial(Claim.expired if died else Claim.released, holder=holder)
    return any(
        change_claim(store, name, change)
        for job in active_jobs(store, "index")
        for name in [ACTIVE + job.id, *store.names(BatchPaths.of(job.id).running)]
    )
