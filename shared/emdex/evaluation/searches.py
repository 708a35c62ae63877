"""The searches of one evaluation: counted, and all of one version of the index."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from emdex.api.collection import Collection
from emdex.api.part import Part
from emdex.api.results import Hits
from emdex.errors import Conflict

Method = str | Mapping[str, float]
Progress = Callable[[int, int], None]


@dataclass
class Searches:
    collection: Collection
    version: int
    progress: Progress | None
    total: int
    done: int = 0

    def __call__(self, part: Part, **options: Any) -> Hits:
        hits = self.collection.search(part, **options)
        if hits.version != self.version:
            raise Conflict(
                f"the index of {self.collection.name!r} changed during the evaluation: "
                "run it again once indexing has ended"
            )
        self.done += 1
        if self.progress:
            self.progress(self.done, self.total)
        return hits
