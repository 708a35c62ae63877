"""What each caller is shown: its own query jobs, and the collections that its key names."""

from collections.abc import Callable
from typing import Any

from emdex import operations as op
from emdex.engine import jobs
from emdex.engine.context import Caller
from emdex.engine.engine import Engine
from emdex.errors import Forbidden
from emdex.jobs.work import pending
from emdex.operations import A, Operation, Q
from emdex.schema.base import Nothing
from emdex.schema.collections import CollectionList
from emdex.schema.system import Status, WorkerInfo

# With any of these, a key could bring another collection's pictures into its own.
_CHOICE_OF_FILES = frozenset({"source", "include", "exclude"})


def _collections(engine: Engine, request: Nothing, caller: Caller) -> CollectionList:
    found = engine.call(op.LIST_COLLECTIONS, request)
    if caller.collections is None:
        return found
    return CollectionList(
        collections=[info for info in found.collections if caller.reaches(info.name)],
        damaged={name: fault for name, fault in found.damaged.items() if caller.reaches(name)},
    )


def _status(engine: Engine, request: Nothing, caller: Caller) -> Status:
    status = engine.call(op.STATUS, request)
    if caller.collections is None:
        return status
    return Status(
        release=status.release,
        deployment=status.deployment,
        methods=status.methods,
        sources=[],
        workers=[WorkerInfo(name=worker.name, role=worker.role) for worker in status.workers],
        backlog=sum(state.due for state in pending(engine.store) if caller.sees(state.job)),
    )


_BY_CALLER: dict[Operation[Any, Any], Callable[[Engine, Any, Caller], Any]] = {
    op.STATUS: _status,
    op.LIST_COLLECTIONS: _collections,
    op.SUBMIT_SEARCHES: jobs.submit_searches,
    op.LIST_JOBS: jobs.list_jobs,
    op.GET_JOB: jobs.get,
    op.CANCEL_JOB: jobs.cancel,
    op.JOB_FAILURES: jobs.failures,
    op.JOB_SKIPS: jobs.skips,
    op.JOB_RESULTS: jobs.results,
}
# Any other route that names no collection, a new one too, is closed to a limited key.
_OPEN_TO_LIMITED = {"get_access", "openapi"} | {
    name for name, operation in op.OPERATIONS.items() if operation in _BY_CALLER
}


def check_route(caller: Caller, endpoint: str | None, collection: str | None) -> None:
    """A refusal is the same whether or not the collection exists."""
    if caller.collections is None:
        return
    limit = f"this key is limited to {', '.join(map(repr, sorted(caller.collections)))}"
    if collection is not None and not caller.reaches(collection):
        raise Forbidden(limit)
    if endpoint == "delete_collection" or (collection is None and endpoint not in _OPEN_TO_LIMITED):
        raise Forbidden(f"{limit}, so it may not create, import or delete one, or read metrics")


def check_fields(caller: Caller, fields: set[str]) -> None:
    if caller.collections is not None and (named := fields & _CHOICE_OF_FILES):
        raise Forbidden(f"a key that is limited to collections may not set their {min(named)}")


def call(engine: Engine, caller: Caller, operation: Operation[Q, A], request: Q) -> A:
    if handler := _BY_CALLER.get(operation):
        reply: A = handler(engine, request, caller)
        return reply
    return engine.call(operation, request)
