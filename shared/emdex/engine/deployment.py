"""What an operation has to work with."""

from dataclasses import dataclass

from emdex.executors.base import Executor
from emdex.settings import Settings
from emdex.stores.base import Store


@dataclass(frozen=True)
class Deployment:
    store: Store
    executor: Executor
    settings: Settings
