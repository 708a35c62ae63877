"""A query as the kernels see it: a sum of weighted distances, one term a method."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from emdex.emd.signature import Floats, Signature

if TYPE_CHECKING:
    from emdex.emd.classifier import Classifier

Metric = Literal["canberra", "cityblock"]

# A later version of a part is chosen only if it is nearer by more than rounding can explain.
VERSION_TIE = 1e-10


@dataclass(frozen=True)
class PartVersions:
    """`fraction` of one texture. Each image is compared with the nearest of its `versions`.

    A version's handicap, 0 or more, is added to the exponent of each of its ground distances.
    """

    versions: tuple[Signature, ...]
    fraction: float
    handicaps: tuple[float, ...] = ()  # by version; if empty, all are 0

    def handicap(self, version: int) -> float:
        return self.handicaps[version] if self.handicaps else 0.0


@dataclass(frozen=True)
class TaughtPart:
    """`fraction` of a material: one supply, which moves into a cluster at the classifier's cost."""

    classifier: "Classifier"
    fraction: float


@dataclass(frozen=True)
class EmdTerm:
    """`weight` x the EMD of the joined parts, whose fractions sum to at most 1.

    The ground distance of a plain part is `1 - exp(-sum(emphasis * |p - q|) / scale - handicap)`.
    """

    method: str
    weight: float
    parts: tuple[PartVersions | TaughtPart, ...]
    scale: float
    emphasis: Floats


@dataclass(frozen=True)
class VectorTerm:
    """`weight` x the sum, over the dimensions, of `emphasis` x the metric's own term."""

    method: str
    weight: float
    vector: Floats
    metric: Metric
    emphasis: Floats


Term = EmdTerm | VectorTerm
