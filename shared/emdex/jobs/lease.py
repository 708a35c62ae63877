"""Leases: who is working on something, and who died doing so."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Self, TypeVar

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    stop_after_delay,
    wait_fixed,
)

from emdex.errors import EmdexError, Unavailable
from emdex.jobs.record import JOBS, JobRecord, work_path
from emdex.stores.base import Store
from emdex.stores.format import Record
from emdex.stores.transaction import Transaction, transact

LEASE_SECONDS = 10.0
PATIENCE_SECONDS = 150.0  # how long a job waits for a server to come back
MAX_DEATHS = 6  # of workers on one piece of work, with no file to blame
T = TypeVar("T")


class LeaseLost(Exception):
    """Another worker has taken over, or the job has ended."""


class Claim(Record):
    holder: str | None = None
    expires: float = 0
    deaths: int = 0
    suspects: dict[str, str] = {}  # the file that each holder was on, unless it let go in order

    def taken(self, holder: str, now: float) -> Self:
        deaths = self.deaths + (self.holder is not None)
        return self.replace(holder=holder, expires=now + LEASE_SECONDS, deaths=deaths)

    def until(self, moment: float) -> Self:
        return self.replace(expires=max(self.expires, moment))

    def expired(self, holder: str) -> Self:
        return self.replace(expires=0) if self.holder == holder else self

    def released(self, holder: str) -> Self:
        suspects = {who: key for who, key in self.suspects.items() if who != holder}
        claim = self.replace(suspects=suspects)
        return claim.replace(holder=None, expires=0) if self.holder == holder else claim


def change_claim(store: Store, name: str, change: Callable[[Claim], Claim]) -> bool:
    def apply(transaction: Transaction) -> bool:
        if (claim := transaction.get(name, Claim)) and (changed := change(claim)) != claim:
            transaction.put(name, changed)
        return bool(transaction.written)

    return transact(store, apply)


def _retrying(outages: tuple[type[EmdexError], ...]) -> Retrying:
    return Retrying(
        retry=retry_if_exception_type(outages),
        wait=wait_fixed(1),
        stop=stop_after_delay(PATIENCE_SECONDS),
        reraise=True,
    )


def _pulse_name(job_id: str, name: str) -> str:
    return f"{work_path(job_id)}pulse/{name}"


class Lease:
    """Renews a claim while it is entered. Writes made through it are fenced: none lands once
    the claim has passed to another or the job has ended, however long this process was paused.
    """

    def __init__(self, store: Store, job_id: str, name: str, holder: str, claim: Claim) -> None:
        self.store, self.job_id, self.name, self.holder = store, job_id, name, holder
        self.claim = claim
        self.deadline = float("inf")  # a process still here by then is stuck, and kills itself
        self._left = threading.Event()
        self._turn = threading.RLock()  # keeps renewals from spoiling a long transaction

    @classmethod
    def take(
        cls, store: Store, job_id: str, name: str, holder: str, origin: str | None = None
    ) -> Self | None:
        """Take the claim at `name`, or move the one at `origin` there, unless it is held."""

        def take(transaction: Transaction) -> Claim | None:
            claim, now = transaction.get(origin or name, Claim), store.now()
            if claim is None or claim.expires > now:
                return None
            pulse = transaction.get(_pulse_name(job_id, name), Claim) if claim.holder else None
            if pulse and pulse.holder == claim.holder and claim.expires and pulse.expires > now:
                return None
            transaction.delete(origin or name)
            transaction.put(name, claim := claim.taken(holder, now))
            return claim

        claim = transact(store, take)
        return cls(store, job_id, name, holder, claim) if claim else None

    def transact(self, change: Callable[[Transaction, JobRecord], T], *, grows: bool = False) -> T:
        def fenced(transaction: Transaction) -> T:
            transaction.watch([self.name, JOBS + self.job_id])
            claim = transaction.get(self.name, Claim)
            job = transaction.get(JOBS + self.job_id, JobRecord)
            if claim is None or claim.holder != self.holder or job is None or job.over:
                raise LeaseLost
            transaction.put(self.name, claim.until(self.store.now() + LEASE_SECONDS))
            return change(transaction, job)

        with self._turn:
            return transact(self.store, fenced, grows=grows)

    def renew(self, extra_seconds: float = 0) -> None:
        """Ask for extra time ahead of a long transaction, during which nothing renews."""

        def extend(transaction: Transaction, job: JobRecord) -> None:
            if claim := transaction.get(self.name, Claim):
                end = self.store.now() + LEASE_SECONDS + extra_seconds
                transaction.put(self.name, claim.until(end))

        self.transact(extend)

    def notify(self, notice: str | None) -> None:
        """Tell whoever follows the job what it is waiting for."""
        self.transact(
            lambda transaction, job: transaction.put(JOBS + job.id, job.replace(notice=notice))
        )

    def with_retries(self, call: Callable[[], T], outages: tuple[type[EmdexError], ...]) -> T:
        """Repeat `call` through an outage, whose time counts from the first failure."""
        waited = False

        def wait(state: RetryCallState) -> None:
            nonlocal waited
            if not waited:
                state.start_time = time.monotonic()
            waited = True
            self.notify(f"waiting: {state.outcome and state.outcome.exception()}")

        retrying = _retrying(outages)
        late = stop_after_attempt(2) & stop_after_delay(PATIENCE_SECONDS)
        result = retrying.copy(before_sleep=wait, stop=late)(call)
        if waited:
            self.notify(None)
        return result

    def _keep(self) -> None:
        with suppress(LeaseLost):
            while not self._left.wait(LEASE_SECONDS / 4):
                if time.monotonic() > self.deadline:
                    os._exit(1)
                with suppress(EmdexError):
                    self._renew_or_pulse()

    def _renew_or_pulse(self) -> None:
        """A renewal would spoil a transaction that is under way, as one that writes to a slow
        bucket may be for long. So meanwhile this holder says elsewhere that it is alive."""
        if self._turn.acquire(blocking=False):
            try:
                return self.renew()
            finally:
                self._turn.release()

        def pulse(transaction: Transaction) -> None:
            claim = transaction.get(self.name, Claim)
            job = transaction.get(JOBS + self.job_id, JobRecord)
            if claim and claim.holder == self.holder and job and not job.over:
                alive = claim.until(self.store.now() + LEASE_SECONDS)
                transaction.put(_pulse_name(self.job_id, self.name), alive)

        return transact(self.store, pulse)

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep, name="emdex-lease", daemon=True).start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        self._left.set()
        # Letting go, however late, is what keeps an outage from counting against a file.
        release = partial(Claim.released, holder=self.holder)
        _retrying((Unavailable,))(change_claim, self.store, self.name, release)
        return kind is LeaseLost
