"""The distance as the paper states it, and the flow that has it. POT solves the transport."""

import os
import sys
import warnings
from functools import cache
from typing import Any

import numpy as np

from emdex.emd.signature import Floats, Mask, Signature
from emdex.emd.terms import VERSION_TIE, EmdTerm, TaughtPart
from emdex.errors import InvalidRequest

_BACKENDS = {"torch": "PYTORCH", "jax": "JAX", "cupy": "CUPY", "tensorflow": "TENSORFLOW"}


@cache
def _pot() -> Any:
    for module, switch in _BACKENDS.items():  # POT would import each one that is installed
        if module not in sys.modules:
            os.environ.setdefault(f"POT_BACKEND_DISABLE_{switch}", "1")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*invalid escape sequence")  # in one of its docstrings
        import ot
    return ot


def emd(query: Signature, image: Signature, scale: float, fraction: float = 1) -> float:
    """The Earth Mover's Distance from `fraction` of a query to an image.

    The query's clusters `p[i]` supply `fraction * query.weights[i]`, and the image's clusters
    `q[j]` take at most `image.weights[j]`. The distance is the least mean cost of a flow that moves
    the whole supply (Rubner and Tomasi, 1999)::

        cost[i, j] = 1 - exp(-sum(abs(p[i] - q[j])) / scale)
        emd = min(sum(flow * cost)) / fraction

    It is what a search with default options reports, computed the slow, plain way.

    Parameters
    ----------
    query, image
        Signatures of one method, as `Collection.describe` and `Collection.signature` give them.
    scale
        D of the ground distance, as `Collection.scale` gives it.
    fraction
        The share of the image that should show the query, above 0 and at most 1.

    Returns
    -------
    float
        From 0, if the image holds that much of the query, to 1.

    Raises
    ------
    InvalidRequest
        If a signature is malformed, their dimensions differ, or a number is out of range.

    Examples
    --------
    >>> brick, yard = walls.signature("brick.png"), walls.signature("yard.png")
    >>> emdex.emd(brick, yard, walls.scale(), 0.3) < emdex.emd(brick, yard, walls.scale())
    True
    """
    _check(query)
    _check(image)
    if query.centers.shape[1] != image.centers.shape[1]:
        sizes = f"{query.centers.shape[1]} and {image.centers.shape[1]}"
        raise InvalidRequest(f"the signatures have {sizes} dimensions: describe both by one method")
    if not (scale > 0 and 0 < fraction <= 1):
        raise InvalidRequest("scale is above 0, and fraction is above 0 and at most 1")
    supply = fraction * query.weights / query.weights.sum()
    costs = ground_distances(query, image, scale)
    return _transport(supply, costs, image.weights / image.weights.sum())[0]


def _check(signature: Signature) -> None:
    centers, weights = signature.centers, signature.weights
    if centers.ndim != 2 or weights.shape != centers.shape[:1]:
        raise InvalidRequest("a signature has one weight for each row of its centres")
    if not (np.isfinite(centers).all() and 0 < weights.sum() < np.inf and weights.min() >= 0):
        raise InvalidRequest("a signature has finite numbers, a weight above 0 and none below")


def ground_distances(
    query: Signature,
    image: Signature,
    scale: float,
    emphasis: Floats | float = 1.0,
    handicap: float = 0.0,
) -> Floats:
    """Query clusters x image clusters."""
    l1 = [(np.abs(center - image.centers) * emphasis).sum(axis=1) for center in query.centers]
    return np.asarray(-np.expm1(-np.array(l1) / scale - handicap))


def _transport(supply: Floats, costs: Floats, capacity: Floats) -> tuple[float, Floats]:
    """The least cost for each unit of `supply`, and the flow that has it."""
    # One more row, free of cost, fills the capacity that a partial query leaves.
    rows = np.append(supply, max(0.0, capacity.sum() - supply.sum()))
    free = np.vstack([costs, np.zeros(len(capacity))])
    plan = _pot().emd(rows, capacity, free, numItermax=10**8)[:-1]
    return float((plan * costs).sum() / supply.sum()), plan


def flow(
    term: EmdTerm, signature: Signature, regions: Mask | None = None
) -> tuple[float, list[Floats]]:
    """The EMD, without the term's weight, and the mass that each part sends to each cluster.

    Only the clusters in `regions`, if that is given, can show a material.
    """
    supplies, costs = [], []
    for part in term.parts:
        if isinstance(part, TaughtPart):
            own = part.classifier.costs(signature.centers).astype(float)
            supplies.append(np.array([part.fraction]))
            costs.append(np.where(True if regions is None else regions, own, 1)[None])
            continue
        options = [
            (
                version.weights * part.fraction,
                ground_distances(version, signature, term.scale, term.emphasis, part.handicap(n)),
            )
            for n, version in enumerate(part.versions)
        ]
        chosen, nearest = options[0], np.inf
        for option in options if len(options) > 1 else ():
            distance, _ = _transport(*option, signature.weights)
            if distance < nearest - VERSION_TIE:
                chosen, nearest = option, distance
        supplies.append(chosen[0])
        costs.append(chosen[1])
    distance, plan = _transport(np.concatenate(supplies), np.vstack(costs), signature.weights)
    edges = np.cumsum([len(supply) for supply in supplies])[:-1]
    return distance, [rows.sum(axis=0) for rows in np.split(plan, edges)]
