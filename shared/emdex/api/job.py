"""A job, as last seen."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, Self

from emdex import operations as op
from emdex.api.protocols import LibraryLike
from emdex.api.results import Hits
from emdex.errors import Busy, EmdexError, StillRunning, Unavailable, error_from
from emdex.limits import MAX_PAGE
from emdex.schema.jobs import COUNTS, ENDED, Failure, JobInfo, JobItems, ListResults, OfJob

_OUTAGE_SECONDS = 600  # how long `wait` goes on without an answer


class Job:
    """An index job or a query job, as last seen.

    It has the fields of its `info`, a `JobInfo`: `id`, `state`, `error`, the counts and so on.
    They change only with `refresh`, `wait` and `cancel`.

    Examples
    --------
    >>> job = next(library.jobs())
    >>> job.kind, job.state, job.added
    ('index', 'succeeded', 4)
    """

    def __init__(self, library: LibraryLike, info: JobInfo) -> None:
        self._library = library
        self.info = info

    def __getattr__(self, name: str) -> Any:
        if name not in JobInfo.model_fields:
            raise AttributeError(f"a job has no attribute {name!r}")
        return getattr(self.info, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *JobInfo.model_fields]

    def __repr__(self) -> str:
        names = (*COUNTS, "error")
        shown = "".join(f" {name}={v!r}" for name in names if (v := getattr(self.info, name)))
        return f"<{self.info.kind} job {self.info.id} {self.info.state}{shown}>"

    def refresh(self) -> Self:
        """Look at the job again.

        Returns
        -------
        Job
            This one.

        Raises
        ------
        NotFound
            If it is no longer kept.

        Examples
        --------
        >>> next(library.jobs()).refresh().state
        'succeeded'
        """
        self.info = self._library.backend.call(op.GET_JOB, OfJob(job=self.info.id))
        return self

    def cancel(self) -> Self:
        """Stop the job.

        What an index job has committed stays, and the next run goes on from there. A query job's
        results are freed, even if it has already ended.

        Returns
        -------
        Job
            This one.

        Examples
        --------
        >>> walls.index().cancel().wait().state in ("cancelled", "succeeded")  # it may have ended
        True
        """
        self.info = self._library.backend.call(op.CANCEL_JOB, OfJob(job=self.info.id))
        return self

    def wait(
        self, timeout: float | None = None, *, progress: Callable[[Job], None] | None = None
    ) -> Self:
        """Wait until the job has ended, however it ends. Rides out a restart of any server.

        Parameters
        ----------
        timeout
            In seconds; no limit unless given.
        progress
            Called with the job after each look.

        Returns
        -------
        Job
            This one. A job that failed does not raise: look at `state` and `error`.

        Raises
        ------
        StillRunning
            After `timeout`. The job goes on.
        Unavailable
            If there has been no answer for ten minutes.

        Examples
        --------
        >>> walls.index().wait(timeout=60).state
        'succeeded'
        """
        began = heard = time.monotonic()
        while self.info.state not in ENDED:
            waited = time.monotonic() - began
            if waited > (math.inf if timeout is None else timeout):
                notice = f" ({self.info.notice})" if self.info.notice else ""
                raise StillRunning(f"job {self.info.id} is still {self.info.state}{notice}")
            time.sleep(min(0.002 + waited / 50, 0.25))
            try:
                self.refresh()
                heard = time.monotonic()
            except (Unavailable, Busy):
                if time.monotonic() - heard > _OUTAGE_SECONDS:
                    raise
            if progress:
                progress(self)
        return self

    @property
    def failures(self) -> list[Failure]:
        """The files that an index job could not read, each with `key` and `reason`.

        Examples
        --------
        >>> next(library.jobs()).failures
        []
        """
        return list(self.iter_failures())

    def iter_failures(self) -> Iterator[Failure]:
        """`failures`, fetched a page at a time.

        Yields
        ------
        Failure

        Examples
        --------
        >>> for failure in next(library.jobs()).iter_failures():
        ...     print(failure.key, failure.reason)
        """
        for offset in range(0, self.info.failed if self.info.kind == "index" else 0, MAX_PAGE):
            request = JobItems(job=self.info.id, offset=offset, limit=MAX_PAGE)
            yield from self._library.backend.call(op.JOB_FAILURES, request).failures

    def skipped_files(self) -> Iterator[Failure]:
        """The files that an index job passed over, and why: the first 1,000 of each extension.

        `skipped_by_extension` counts them all.

        Yields
        ------
        Failure
            With `key` and `reason`.

        Examples
        --------
        >>> with open("photos/scan.pdf", "w") as file:
        ...     print("%PDF-1.7", file=file)
        >>> job = walls.index().wait()
        >>> job.skipped_by_extension, [file.key for file in job.skipped_files()]
        ({'.pdf': 1}, ['scan.pdf'])
        """
        for offset in range(0, self.info.skipped, MAX_PAGE):
            request = JobItems(job=self.info.id, offset=offset, limit=MAX_PAGE)
            page = self._library.backend.call(op.JOB_SKIPS, request)
            yield from page.files
            if offset + MAX_PAGE >= page.total:
                return

    def results(self) -> Iterator[Hits | EmdexError]:
        """What a query job has found so far, in the order of its searches.

        Yields
        ------
        Hits or EmdexError
            A search's hits, or the error that it met.

        Raises
        ------
        InvalidRequest
            If this is an index job.
        Conflict
            If the results are no longer kept.

        Examples
        --------
        >>> job = walls.submit_searches([Part(key="brick.png"), Part(key="gone.png")]).wait()
        >>> [type(result).__name__ for result in job.results()]
        ['Hits', 'NotFound']
        """
        collection = self._library._collection(self.info.collection)
        offset = 0
        while True:
            request = ListResults(job=self.info.id, offset=offset, limit=MAX_PAGE, short=True)
            page = self._library.backend.call(op.JOB_RESULTS, request)
            for result in page.results:
                if result.error:
                    yield error_from(result.error.code, result.error.message)
                else:
                    yield Hits(collection, result.hits, result.version or 0)
            offset += len(page.results)
            if offset >= page.total:
                return
