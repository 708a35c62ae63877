"""Getting the kernels ready ahead of the first search."""

import numpy as np

from emdex.emd.coverage import coverage
from emdex.emd.ranking import Candidates, nearest, prepare
from emdex.emd.signature import Signature, SignatureTable
from emdex.emd.terms import EmdTerm, PartVersions, VectorTerm
from emdex.images.decoding import decode
from emdex.images.encoding import to_bytes
from emdex.methods import get_method
from emdex.methods.base import EmdMethod


def load_kernels() -> None:
    """Load or compile the default method's kernels, so that no search waits for that."""
    method = get_method("texture")
    assert isinstance(method, EmdMethod)
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    signature, d = method.describe(decode(to_bytes(noise))), method.scale([], 0)
    table = prepare(SignatureTable.pack([signature] * 2, method.dimensions, method.grid))
    for fraction in (0.2, 1.0):
        parts = (PartVersions((signature,), fraction),)
        term = EmdTerm(method.name, 1.0, parts, d, method.emphasis())
        nearest([term], [Candidates({method.name: table})], 1)
    coverage(term, table, method.tolerance)
    vector = VectorTerm("vector", 1.0, np.ones(2), "canberra", np.ones(2))
    vectors = SignatureTable.pack([Signature(np.ones((1, 2)), np.ones(1))], 2, None)
    nearest([vector], [Candidates({"vector": prepare(vectors, coded=False)})], 1)
