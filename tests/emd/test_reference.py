import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given

from emdex.emd.reference import flow
from emdex.emd.signature import Signature
from emdex.emd.terms import EmdTerm, PartVersions
from tests.emd.problems import Space, randoms


@given(randoms)
def test_each_part_sends_its_fraction_and_no_cluster_overflows(random):
    space = Space.draw(random)
    term, image = space.term(), space.stored()
    _, sent = flow(term, image)
    assert [mass.sum() for mass in sent] == pytest.approx([part.fraction for part in term.parts])
    assert np.min(sent) >= 0
    assert (np.sum(sent, axis=0) <= image.weights + 1e-9).all()


def test_mass_spills_into_the_next_nearest_cluster():
    image = Signature(np.array([[0.0], [1.0], [9.0]]), np.array([0.1, 0.4, 0.5]))
    part = PartVersions((Signature(np.zeros((1, 1)), np.ones(1)),), 0.3)
    distance, [sent] = flow(EmdTerm("emd", 1, (part,), 2, np.ones(1)), image)
    assert sent == pytest.approx([0.1, 0.2, 0])
    assert distance == pytest.approx(0.2 * (1 - np.exp(-0.5)) / 0.3)


def test_pot_is_imported_late_and_without_torch():
    script = """
import sys, numpy as np
from emdex.emd.reference import flow, EmdTerm, Signature
from emdex.emd.terms import PartVersions
assert "ot" not in sys.modules
one = Signature(np.zeros((1, 1)), np.ones(1))
flow(EmdTerm("emd", 1, (PartVersions((one,), 1),), 1, np.ones(1)), one)
assert "ot" in sys.modules and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, env={"PATH": ""})
