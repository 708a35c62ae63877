"""How much of each image shows a texture."""

import numpy as np
from numpy.typing import NDArray

from emdex.core.flow import _costs
from emdex.core.ranking import Prepared
from emdex.core.signature import Floats
from emdex.core.terms import EmdTerm


def coverage(
    term: EmdTerm, prepared: Prepared, tolerance: float, rows: NDArray[np.intp] | None = None
) -> Floats:
    """Rows x parts: the weight of the clusters within `tolerance` of any cluster of the part."""
    rows = np.arange(len(prepared.table)) if rows is None else rows
    shares = np.zeros((len(rows), len(term.parts)))
    for at, row in enumerate(rows):
        image = prepared.table[row]
        for index, part in enumerate(term.parts):
            costs = np.vstack([_costs(term, version, image) for version in part.versions])
            shares[at, index] = image.weights[costs.min(axis=0) <= tolerance].sum()
    return shares
