"""What an operation has to work with: the deployment, and who is asking."""

from dataclasses import dataclass

from emdex.jobs.record import JobRecord
from emdex.search.tasks import Executor
from emdex.settings import Settings
from emdex.stores.base import Store


@dataclass(frozen=True)
class Deployment:
    store: Store
    executor: Executor
    settings: Settings


@dataclass(frozen=True)
class Caller:
    manages: bool = True
    collections: frozenset[str] | None = None  # None for all
    owner: str | None = None  # marks its query jobs; None for one who may do everything

    def reaches(self, collection: str) -> bool:
        return self.collections is None or collection in self.collections

    def sees(self, job: JobRecord) -> bool:
        shared = job.kind == "index" or self.owner in (None, job.owner)
        return shared and self.reaches(job.collection)


UNLIMITED = Caller()
