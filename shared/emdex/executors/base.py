"""The executor protocol."""

from collections.abc import Sequence
from typing import Literal, Protocol

from emdex.schema.jobs import JobKind
from emdex.schema.system import WorkerInfo
from emdex.search.tasks import A, Task


class Executor(Protocol):
    @property
    def deployment(self) -> Literal["embedded", "cluster"]: ...

    def wake(self, kind: JobKind) -> None:
        """Say that jobs of this kind have work in the store. A lost call only delays them."""

    def workers(self) -> list[WorkerInfo]:
        """The live ones."""

    def query_workers(self) -> Sequence[str]:
        """The names of the live query workers, in order. Raises Unavailable if there are none."""

    def run(self, tasks: Sequence[tuple[str, Task[A]]]) -> list[A]:
        """Every task's reply, or an error. Each runs on the worker named, or on another if that
        one is lost."""

    def close(self) -> None: ...
