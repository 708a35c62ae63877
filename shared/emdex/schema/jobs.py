"""Index jobs and query jobs."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from emdex.limits import MAX_BATCH, MAX_KEYS, MAX_PAGE
from emdex.schema.base import ErrorDetail, Key, Name, OfCollection, Paged, Reply, Request
from emdex.schema.search import HitData, SearchQuery

JobId = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]
JobKind = Literal["index", "query"]
JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ENDED: frozenset[JobState] = frozenset({"succeeded", "failed", "cancelled"})
COUNTS = ("added", "updated", "moved", "removed", "unchanged", "skipped", "failed")


class SubmitIndex(OfCollection):
    keys: Annotated[list[Key], Field(max_length=MAX_KEYS)] | None = None
    """Look at these alone, without listing the source."""
    allow_removal: bool = False
    """Go ahead even if the source is empty or most of the indexed images are gone."""


class SubmitSearches(OfCollection):
    searches: list[SearchQuery] = Field(min_length=1, max_length=MAX_BATCH)


class OfJob(Request):
    job: JobId


class JobItems(OfJob, Paged):
    pass


class ListResults(JobItems):
    short: bool = False
    """Let the page end early, once it has passed 1 MB. Go on from `offset` plus its length."""


class ListJobs(Request):
    collection: Name | None = None
    after: JobId | None = None
    """The last job of the page before."""
    limit: int = Field(100, ge=1, le=MAX_PAGE)


class JobInfo(Reply):
    id: str
    kind: JobKind
    collection: str
    state: JobState
    error: str | None
    """Why it failed."""
    notice: str | None
    """What it is waiting for."""
    created: datetime
    started: datetime | None
    ended: datetime | None
    total: int | None
    """The files to read or searches to run, once known."""
    done: int
    progress: float | None = None
    """From 0 to 1. It also moves while a large file is read."""
    rate: float | None
    """Per second."""
    seconds_left: float | None
    added: int
    updated: int
    moved: int = 0
    """Files found under a new key with the bytes of one that has gone."""
    removed: int
    unchanged: int
    skipped: int
    """Clutter, excluded files and files that are not pictures."""
    skipped_by_extension: dict[str, int] = {}
    failed: int


class JobList(Reply):
    jobs: list[JobInfo]
    """Newest first."""


class Failure(Reply):
    key: str
    reason: str


class FailurePage(Reply):
    failures: list[Failure]
    total: int


class SkipPage(Reply):
    files: list[Failure]
    total: int
    """Of those that are listed: the first 1,000 of each extension."""


class SearchOutcome(Reply):
    """One search of a query job: its hits, or why it has none."""

    hits: list[HitData] = []
    version: int | None = None
    error: ErrorDetail | None = None


class ResultPage(Reply):
    results: list[SearchOutcome]
    """In the order of the searches."""
    total: int
