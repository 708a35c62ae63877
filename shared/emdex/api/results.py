"""What searches and explanations give back."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from emdex.schema.collections import Fields
from emdex.schema.search import ExplainReply, HitData

if TYPE_CHECKING:
    from emdex.api.collection import Collection
    from emdex.core.signature import Floats


@dataclass(frozen=True)
class Hit:
    key: str
    distance: float
    metadata: Fields = field(default_factory=dict, hash=False)
    coverage: tuple[float, ...] | None = None  # for each part, if the search asked for it


class Hits(list[Hit]):
    """Nearest first. `version` is that of the index that answered."""

    def __init__(self, collection: Collection, hits: Iterable[HitData], version: int) -> None:
        super().__init__(
            Hit(hit.key, hit.distance, hit.metadata, tuple(hit.coverage) if hit.coverage else None)
            for hit in hits
        )
        self.collection = collection
        self.version = version


@dataclass(frozen=True, eq=False)
class Explanation:
    """`maps` has, for each part, the mass that went to each pixel at the working size."""

    key: str
    distance: float
    maps: list[Floats] = field(repr=False)
    collection: Collection = field(repr=False)

    @classmethod
    def of(cls, collection: Collection, key: str, reply: ExplainReply) -> Explanation:
        import numpy as np

        rows, columns = (np.arange(side) // reply.step for side in (reply.height, reply.width))
        areas = np.outer(np.bincount(rows), np.bincount(columns))
        maps = [(np.array(cells) / areas)[rows][:, columns] for cells in reply.maps]
        return cls(key, reply.distance, maps, collection)
