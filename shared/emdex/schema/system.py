"""The deployment itself."""

from typing import Literal

from emdex.schema.base import Reply

Role = Literal["index", "query"]


class WorkerInfo(Reply):
    name: str
    role: Role
    images: int = 0
    """How many images a query worker holds in memory."""
    memory: int = 0
    """The bytes that they take."""


class Status(Reply):
    release: str
    deployment: Literal["embedded", "cluster"]
    methods: list[str]
    """Those whose packages are installed where this is answered: in a cluster, on the gateway."""
    sources: list[str]
    """What an HTTP caller may name as a source, with all below it."""
    workers: list[WorkerInfo]
    backlog: int
    """Batches and commits that wait for an index worker."""


class Damage(Reply):
    faults: list[str]
    """Stored values that are missing or fail their checksum."""
    checked: int
