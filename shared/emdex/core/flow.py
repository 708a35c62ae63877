"""Where a query's mass goes in one image, by POT."""

import os
import sys
import warnings
from functools import cache
from typing import Any

import numpy as np

from emdex.core.distances import VERSION_TIE
from emdex.core.signature import Floats, Signature
from emdex.core.terms import EmdTerm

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


def _transport(supply: Floats, costs: Floats, capacity: Floats) -> tuple[float, Floats]:
    """The least cost for each unit of `supply`, and the flow that has it."""
    # One more row, free of cost, fills the capacity that a partial query leaves.
    rows = np.append(supply, max(0.0, capacity.sum() - supply.sum()))
    free = np.vstack([costs, np.zeros(len(capacity))])
    plan = _pot().emd(rows, capacity, free, numItermax=10**8)[:-1]
    return float((plan * costs).sum() / supply.sum()), plan


def _costs(term: EmdTerm, version: Signature, signature: Signature) -> Floats:
    spans = [np.abs(center - signature.centers) @ term.emphasis for center in version.centers]
    return np.asarray(-np.expm1(-np.array(spans) / term.scale))


def flow(term: EmdTerm, signature: Signature) -> tuple[float, list[Floats]]:
    """The EMD, without the term's weight, and the mass that each part sends to each cluster."""
    supplies, costs = [], []
    for part in term.parts:
        options = [(v.weights * part.fraction, _costs(term, v, signature)) for v in part.versions]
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
