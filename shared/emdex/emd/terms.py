"""A query as the kernels see it: a sum of weighted distances, one term a method."""

from dataclasses import dataclass
from typing import Literal

from emdex.emd.signature import Floats, Signature

Metric = Literal["canberra", "cityblock"]

# A later version of a part is chosen only if it is nearer by more than rounding can explain.
VERSION_TIE = 1e-10


@dataclass(frozen=True)
class PartVersions:
    """`fraction` of one texture. Each image is compared with the nearest of its `versions`."""

    versions: tuple[Signature, ...]
    fraction: float


@dataclass(frozen=True)
class EmdTerm:
    """`weight` x the EMD of the joined parts, whose fractions sum to at most 1.

    The ground distance is `1 - exp(-sum(emphasis * |p - q|) / scale)`.
    """

    method: str
    weight: float
    parts: tuple[PartVersions, ...]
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
