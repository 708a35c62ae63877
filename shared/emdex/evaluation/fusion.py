"""The weights that fuse methods best, from distances that are fetched once."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations

import numpy as np

from emdex.emd.signature import Floats, Mask
from emdex.evaluation.classes import Classes
from emdex.evaluation.metrics import average_precision, right_hits

Ranking = Mapping[str, float]  # distance by key, nearest first
Percents = tuple[int, ...]

_STEPS = (32, 16, 8, 4, 2, 1)


@dataclass(frozen=True, eq=False)
class RankedImages:
    """The images that any method ranked for one query, in order of key."""

    query: str
    distances: Floats  # methods x images
    right: Mask
    depth: int

    @classmethod
    def of(cls, query: str, rankings: Sequence[Ranking], candidates: int) -> "RankedImages":
        """The rankings may stop short of the number of `candidates` that there are."""
        keys = sorted({key for ranking in rankings for key in ranking})
        ends = [_distance_beyond(ranking, candidates) for ranking in rankings]
        distances = [
            [r.get(key, end) for key in keys] for r, end in zip(rankings, ends, strict=True)
        ]
        return cls(query, np.array(distances), right_hits(query, keys), len(rankings[0]))

    def fused(self, weights: Sequence[float]) -> Mask:
        """The right hits of the ranking by the weighted sum, with ties in order of key."""
        total = (np.reshape(weights, (-1, 1)) * self.distances).sum(axis=0)
        return self.right[np.argsort(total, kind="stable")[: self.depth]]


def _distance_beyond(ranking: Ranking, candidates: int) -> float:
    """An estimate for an image that only other methods ranked.

    The last distance would flatter it, and make every fusion look worse than a single method.
    So it is put halfway from there to the last candidate in the logarithm of rank, along which
    distances rise about evenly.
    """
    distances = list(ranking.values())
    rise = distances[-1] - distances[len(distances) // 4]
    return distances[-1] + rise * math.log(candidates / len(distances), 4) / 2


def best_weights(pools: Sequence[RankedImages], classes: Classes) -> list[float]:
    """One for each method, in hundredths that add up to 1, by mean average precision."""
    shares = classes.shares([pool.query for pool in pools])

    def quality(percents: Percents) -> float:
        weights = [percent / 100 for percent in percents]
        each = [average_precision(p.fused(weights), classes.right_answers(p.query)) for p in pools]
        return float(shares @ each)

    return [percent / 100 for percent in climb(quality, len(pools[0].distances))]


def climb(quality: Callable[[Percents], float], methods: int) -> Percents:
    """From the best single method, move weight between pairs in ever smaller steps.

    Only a gain moves it, so a method that adds nothing keeps a weight of 0.
    """
    quality = cache(quality)
    alone = (tuple(100 * (at == one) for at in range(methods)) for one in range(methods))
    best = max(alone, key=quality)
    for step in _STEPS:
        while (better := max([best, *_moves(best, step)], key=quality)) != best:
            best = better
    return best


def _moves(percents: Percents, step: int) -> list[Percents]:
    return [
        tuple(
            percent + min(step, percents[giver]) * ((at == taker) - (at == giver))
            for at, percent in enumerate(percents)
        )
        for giver, taker in permutations(range(len(percents)), 2)
    ]
