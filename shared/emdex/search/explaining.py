"""Where a query's mass went: the optimal flow, mapped back to pixels."""

import numpy as np

from emdex.core.flow import flow
from emdex.core.signature import Floats, Signature
from emdex.core.terms import EmdTerm
from emdex.errors import BadImage, Conflict, NotFound
from emdex.images.decoding import decode
from emdex.images.picture import Picture
from emdex.index.lookup import path_of
from emdex.index.recall import content_digest
from emdex.index.segment import read_catalog
from emdex.methods.base import EmdMethod
from emdex.schema.search import ExplainReply
from emdex.search.tasks import ExplainTask
from emdex.sources import Source
from emdex.stores.base import Store

_CELLS = 96  # along a map's longest side, at most


def explain(
    store: Store, source: Source, task: ExplainTask, term: EmdTerm, signature: Signature
) -> ExplainReply:
    method = task.query.recipe.method(term.method)
    assert isinstance(method, EmdMethod)
    picture = _indexed_picture(store, source, task, method, signature)
    distance, received = flow(term, signature)
    owners = method.owners(picture, signature)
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
        distance=distance, maps=list(map(spread, received)), step=step, width=width, height=height
    )


def _indexed_picture(
    store: Store, source: Source, task: ExplainTask, method: EmdMethod, signature: Signature
) -> Picture:
    """The picture, if it is still the one that the signature was made from."""
    key = task.image.key
    changed = Conflict(f"{key!r} has changed or gone since it was indexed: index it again")
    try:
        data = source.read(key)
        picture = decode(data, task.query.recipe.reading)
        catalog = read_catalog(store, path_of(task.query.collection_id, task.image.segment))
        # A file whose tags were edited has other bytes and the same pixels.
        same = content_digest(data) == catalog.digests[task.image.row]
        if same or method.describe(picture) == signature:
            return picture
    except (NotFound, BadImage):
        raise changed from None
    raise changed
