"""Mean shares by a metadata value, with their intervals."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable

from emdex.schema.search import GroupShare


def group_shares(values: Iterable[str | None], shares: Iterable[float]) -> list[GroupShare]:
    """In order of value. The interval takes a group's images as a random sample of it."""
    from scipy.special import stdtrit

    groups = defaultdict(list)
    for value, share in zip(values, shares, strict=True):
        groups[value].append(share)
    summary = []
    for value in sorted(groups, key=lambda value: (value is None, value)):
        own = groups[value]
        mean, count, low, high = statistics.fmean(own), len(own), None, None
        if count > 1:
            variance = math.fsum((share - mean) ** 2 for share in own) / (count - 1)
            reach = float(stdtrit(count - 1, 0.975)) * math.sqrt(variance / count)
            low, high = max(mean - reach, 0), min(mean + reach, 1)
        summary.append(GroupShare(value=value, images=count, mean=mean, low=low, high=high))
    return summary
