"""What an evaluation found. Precision and recall run from 0 to 1."""

from collections.abc import Mapping

from pydantic import Field

from emdex.schema.base import Reply


def method_text(method: str | Mapping[str, float]) -> str:
    """As `--method` takes it."""
    if isinstance(method, str):
        return method
    return ",".join(f"{name}={weight:g}" for name, weight in method.items())


class Curve(Reply):
    """The mean precision and recall of the first `ranks[i]` hits."""

    ranks: list[int]
    precision: list[float]
    recall: list[float]


class Score(Reply):
    """Means over queries."""

    queries: int
    precision: float
    """At the cutoff."""
    recall: float
    """At the cutoff."""
    mean_average_precision: float
    """Down to the depth."""
    curve: Curve = Field(repr=False)


class ClassScore(Score):
    name: str
    images: int
    curve: Curve = Field(repr=False, exclude=True)


class MethodScore(Score):
    method: str
    margin: float
    """How far the choice of queries may have moved the mean average precision, at 95%."""
    classes: list[ClassScore] = Field(repr=False)
    """Those that had a query, in order of name."""


class Fit(Reply):
    """The best fusion for some queries, scored on the others."""

    weights: dict[str, float]
    fitted_queries: int
    fusion: MethodScore
    alone: list[MethodScore]
    """Each single method, on the same queries as `fusion`."""
    gain: float
    """In mean average precision, over the best of `alone`."""
    gain_margin: float


class Evaluation(Reply):
    """What `evaluate` found: a score for each of its `methods`, and any `fit`."""

    collection: str
    version: int
    images: int
    classes: int
    unclassified: int
    """Images at the top of the source or alone in a folder: never queries, and wrong as hits."""
    queries: int
    seed: int
    cutoff: int
    depth: int
    """How many hits of each query were looked at."""
    methods: list[MethodScore]
    fit: Fit | None

    @property
    def ranks_all(self) -> bool:
        """Whether each query ranked the whole collection."""
        return self.depth == self.images - 1

    @property
    def map_label(self) -> str:
        """Mean average precision that stops short of the collection says so in its name."""
        return "mAP" if self.ranks_all else f"mAP@{self.depth}"
