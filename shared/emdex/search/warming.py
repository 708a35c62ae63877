"""Getting the kernels ready ahead of the first search."""

import math
from dataclasses import replace

import numpy as np

from emdex.emd.classifier import Classifier
from emdex.emd.coverage import coverage
from emdex.emd.ranking import Candidates, PreparedTable, nearest, prepare
from emdex.emd.signature import Signature, SignatureTable, rounded
from emdex.emd.terms import EmdTerm, PartVersions, TaughtPart, VectorTerm
from emdex.features.clustering import cluster
from emdex.images.decoding import decode
from emdex.images.encoding import to_bytes
from emdex.images.picture import Picture
from emdex.methods import get_method
from emdex.methods.clustered import ClusteredMethod


def _method() -> ClusteredMethod:
    method = get_method("texture")
    assert isinstance(method, ClusteredMethod)
    return method


def _noise() -> Picture:
    return decode(to_bytes(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)))


def _features() -> None:
    _method().feature_map(_noise())


def _clustering() -> None:
    cluster(np.eye(4, dtype=np.float32), np.ones(4, np.float32), 2, 0.0)


def _search(max_distance: float = math.inf) -> tuple[EmdTerm, PreparedTable]:
    method = _method()
    signature = rounded(np.eye(4, method.dimensions), np.ones(4), method.grid)
    table = prepare(SignatureTable.pack([signature] * 2, method.dimensions, method.grid))
    for fraction in (0.2, 1.0):
        parts = (PartVersions((signature,), fraction),)
        term = EmdTerm(method.name, 1.0, parts, method.scale([], 0), method.emphasis())
        nearest([term], [Candidates({method.name: table})], 1, max_distance=max_distance)
    return term, table


def _scan() -> None:
    _search(max_distance=-1)  # so that nothing is solved


# What an index run and a plain search need. Two processes that take these in turn end together.
STAGES = (_features, _scan, _clustering, _search)


def load_kernels() -> None:
    """Load or compile the default method's kernels, so that no search waits for that."""
    _method().describe(_noise())
    term, table = _search()
    coverage(term, table, 0.5)
    signature = table.table[0]
    taught = TaughtPart(Classifier(signature.centers, signature.weights, term.emphasis, 0), 0.2)
    nearest([replace(term, parts=(taught,))], [Candidates({term.method: table})], 1)
    vector = VectorTerm("vector", 1.0, np.ones(2), "canberra", np.ones(2))
    vectors = SignatureTable.pack([Signature(np.ones((1, 2)), np.ones(1))], 2, None)
    nearest([vector], [Candidates({"vector": prepare(vectors, coded=False)})], 1)
