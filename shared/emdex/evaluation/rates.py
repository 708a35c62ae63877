"""Rates over photos, how sure they are, and the distance that keeps false hits to 5%.

Photos of one product succeed or fail together, so products, not photos, are the sample.
`products` numbers each photo's product.
"""

import math

import numpy as np
from numpy.typing import NDArray

from emdex.emd.signature import Floats, Mask
from emdex.evaluation.photo_report import Rate

Products = NDArray[np.intp]

ONE_IN = 20  # photos of absent products may get a hit
_STEPS = 10_000  # of a limit in one unit of distance, so that it can be printed in full
_RESAMPLES = 1_000


def rate(flags: Mask, products: Products) -> Rate:
    """Wilson's interval, for as many independent photos as would vary as these products do."""
    from scipy.special import stdtrit

    _, own, sizes = np.unique(products, return_inverse=True, return_counts=True)
    share, low, high = float(flags.mean()), 0.0, 1.0
    if (groups := len(sizes)) > 1:
        spread = np.square(np.bincount(own, flags - share)).sum() * groups / (groups - 1)
        # Where all agree, nothing shows that a product's photos are independent.
        worth: float = groups
        if 0 < share < 1:
            worth = len(flags) / max(1, spread / (len(flags) * share * (1 - share)))
        pull = float(stdtrit(groups - 1, 0.975)) ** 2 / worth
        reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    low, high = max(0.0, min(low, share)), min(1.0, max(high, share))
    return Rate(count=int(flags.sum()), photos=len(flags), share=share, low=low, high=high)


def limit(absent: Floats) -> float:
    """The greatest distance that one in 20 new photos of absent products is expected to reach.

    A new one is nearer than the jth of n with a chance of j / (n + 1), whatever the distribution.
    Negative if even a distance of 0 lets too many through.
    """
    jth = float(np.sort(absent)[max((len(absent) + 1) // ONE_IN, 1) - 1])
    steps = math.floor(jth * _STEPS)
    return (steps if steps / _STEPS < jth else steps - 1) / _STEPS


def passing(right: Floats, absent: Floats, present: Mask, products: Products) -> Rate:
    """The present photos whose `right` distance is within the limit that `absent` gives.

    The limit is an estimate too, so the interval also spans those of resampled products.
    """
    found = rate(right[present] <= limit(absent), products[present])
    rng, shares = np.random.default_rng(0), []
    count, photos = int(products.max()) + 1, np.arange(len(products))
    for times in rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES):
        drawn = photos.repeat(times[products])
        if (asked := right[drawn][present[drawn]]).size:
            shares.append((asked <= limit(absent[drawn])).mean())
    low, high = np.quantile(shares, [0.025, 0.975]).tolist()
    return found.model_copy(update={"low": min(low, found.low), "high": max(high, found.high)})


def is_ahead(one: Mask, other: Mask, products: Products) -> bool:
    """A two-sided sign test at 5%, over the products that one of the two finds more often."""
    from scipy.special import bdtr

    leads = np.bincount(products, one.astype(int) - other)
    wins, losses = int((leads > 0).sum()), int((leads < 0).sum())
    return bool(wins > losses and bdtr(losses, wins + losses, 0.5) < 0.025)
