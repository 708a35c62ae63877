"""The bytes that query jobs may hold in the store: one allowance for each owner.

A job's share and its owner's total change together, and never after the values that they count.
"""

from collections.abc import Iterator

from emdex.errors import TooLarge
from emdex.jobs.record import JOBS, JobRecord, items_path, save_job
from emdex.limits import RESULTS_SAFE_HOURS
from emdex.stores.format import Record
from emdex.stores.transaction import Transaction


class Usage(Record):
    size: int = 0


def _total_name(owner: str | None) -> str:
    return f"held/{owner or 'all'}"


def _share_name(job: JobRecord) -> str:
    """The oldest sorts first."""
    return f"{_total_name(job.owner)}/{int(job.created):012}/{job.id}"


def _size(transaction: Transaction, name: str) -> int:
    return (transaction.get(name, Usage) or Usage()).size


def _add(transaction: Transaction, owner: str | None, share: str, size: int) -> None:
    for name in (share, _total_name(owner)):
        if held := _size(transaction, name) + size:
            transaction.put(name, Usage(size=held))
        else:
            transaction.delete(name)


def _shares(transaction: Transaction, owner: str | None) -> Iterator[str]:
    after = ""
    while names := transaction.store.names(f"{_total_name(owner)}/", after=after, limit=50):
        yield from names
        after = names[-1]


def hold(transaction: Transaction, job: JobRecord, size: int) -> None:
    """Count `size` more bytes to the job. Old results give way; failing that, raises TooLarge."""

    def fits() -> bool:
        total = _size(transaction, _total_name(job.owner))
        return job.allowance is None or size <= 0 or total + size <= job.allowance

    safe_from = transaction.store.now() - RESULTS_SAFE_HOURS * 3600
    for share in _shares(transaction, job.owner):
        *_, created, other_id = share.split("/")
        if int(created) > safe_from:
            break
        other = transaction.get(JOBS + other_id, JobRecord)
        if other is None:  # swept with its results, or its submission broke off
            _add(transaction, job.owner, share, -_size(transaction, share))
        elif fits():
            break
        elif other.ended and other.ended < safe_from:
            free(transaction, other, "newer jobs needed the room")
    if not fits():
        raise TooLarge(
            f"these query jobs would hold more than {(job.allowance or 0) >> 20} MB, the limit of "
            "EMDEX_QUERY_JOBS_MB: ask for fewer searches or hits, or cancel earlier jobs to free "
            "their results"
        )
    _add(transaction, job.owner, _share_name(job), size)


def release(transaction: Transaction, job: JobRecord) -> None:
    share = _share_name(job)
    _add(transaction, job.owner, share, -_size(transaction, share))


def free(transaction: Transaction, job: JobRecord, reason: str) -> None:
    """Delete the results of a query job that has ended. Whoever asks for them is told `reason`."""
    if job.freed is None:
        release(transaction, job)
        transaction.delete(*transaction.store.names(items_path(job.id)))
        save_job(transaction, job.replace(freed=reason))
