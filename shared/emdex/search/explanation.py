"""Where a query's mass went: the optimal flow, mapped back to pixels."""

import numpy as np

from emdex.emd.reference import flow
from emdex.emd.signature import Floats, Signature
from emdex.emd.terms import EmdTerm
from emdex.images.picture import Picture
from emdex.methods.base import EmdMethod, Method
from emdex.schema.search import ExplainReply

_CELLS = 96  # along a map's longest side, at most


def explain(
    method: Method, picture: Picture, term: EmdTerm, signature: Signature, page: int
) -> ExplainReply:
    assert isinstance(method, EmdMethod)
    distance, received = flow(term, signature, method.region_clusters(signature.centers))
    owners = picture.untrimmed(method.owners(picture.trimmed(), signature), -1)
    height, width = owners.shape
    step = -(-max(height, width) // _CELLS)
    rows, columns = -(-height // step), -(-width // step)

    # How many pixels of each cluster lie in each cell; slot 0 takes those that show nothing.
    slots = len(signature.weights) + 1
    cells = np.arange(height)[:, None] // step * columns + np.arange(width) // step
    counts = np.bincount((cells * slots + owners + 1).ravel(), minlength=rows * columns * slots)
    pixels = counts.reshape(-1, slots)[:, 1:]

    def spread(mass: Floats) -> list[list[float]]:
        heat = pixels @ (mass / np.maximum(pixels.sum(axis=0), 1)) / method.region_share
        return list(heat.reshape(rows, columns).round(12).tolist())

    return ExplainReply(
        distance=distance,
        maps=list(map(spread, received)),
        step=step,
        width=width,
        height=height,
        page=page,
        box=picture.box,
    )
