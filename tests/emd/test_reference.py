import inspect
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from scipy.optimize import linprog

import emdex
from emdex.emd.reference import flow
from emdex.emd.signature import Signature
from emdex.emd.terms import EmdTerm, PartVersions
from emdex.errors import InvalidRequest
from tests.emd.problems import Space, ground, plain_distance, randoms

POINT = Signature(np.zeros((1, 1)), np.ones(1))


@given(randoms)
def test_the_distance_is_the_papers_linear_program(random):
    """By another solver than POT's, and with inequalities in place of a free row."""
    space = Space.draw(random, most=6)
    term, image = space.plain_term(), space.stored()
    (part,) = term.parts
    costs = ground(term, part.versions[0], image)
    rows, columns = costs.shape
    taken = np.tile(np.eye(columns), rows), image.weights
    sent = np.eye(rows).repeat(columns, axis=1), part.fraction * part.versions[0].weights
    least = linprog(costs.ravel(), *taken, *sent).fun
    assert plain_distance(term, image) == pytest.approx(least / part.fraction, abs=1e-5)


@given(randoms)
def test_the_distance_of_whole_images_is_a_metric(random):
    space = Space.draw(random)
    (a, b, c), scale = (space.stored() for _ in range(3)), space.term().scale
    assert emdex.emd(a, a, scale) == pytest.approx(0, abs=1e-12)
    assert emdex.emd(a, b, scale) == pytest.approx(emdex.emd(b, a, scale), abs=1e-12)
    assert emdex.emd(a, c, scale) <= emdex.emd(a, b, scale) + emdex.emd(b, c, scale) + 1e-12


@given(randoms)
def test_the_distance_rises_with_the_fraction_and_falls_with_the_scale(random):
    space = Space.draw(random)
    query, image, scale = space.wanted(), space.stored(), space.term().scale
    rising = [emdex.emd(query, image, 2 * scale, 0.1)]
    rising += [emdex.emd(query, image, scale, fraction) for fraction in (0.1, 0.5, 1)]
    assert np.diff([0, *rising, 1]).min() > -1e-12


@given(randoms)
def test_an_image_that_holds_the_fraction_is_at_zero_whatever_its_weights_sum_to(random):
    space = Space.draw(random)
    query, rest, share = space.stored(), space.stored(), random.uniform(0.05, 1)
    weights = np.append(share * query.weights, (1 - share) * rest.weights)
    image = Signature(np.vstack([query.centers, rest.centers]), 7 * weights)
    assert emdex.emd(query, image, 1, share) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("scale", "fraction"), [(0, 1), (-1, 1), (np.nan, 1), (1, 0), (1, 1.1), (1, np.nan)]
)
def test_a_scale_or_fraction_out_of_range_is_refused(scale, fraction):
    with pytest.raises(InvalidRequest, match="above 0"):
        emdex.emd(POINT, POINT, scale, fraction)


@pytest.mark.parametrize(
    ("centers", "weights", "fault"),
    [
        ([[0, 0]], [1], "dimensions: describe both by one method"),
        ([0], [1], "one weight for each row"),
        ([[0], [1]], [1], "one weight for each row"),
        ([[np.nan]], [1], "finite"),
        ([[0]], [0], "above 0"),
        ([[0], [1]], [2, -1], "none below"),
    ],
)
def test_a_faulty_signature_is_refused(centers, weights, fault):
    faulty = Signature(np.array(centers), np.array(weights))
    for pair in ((faulty, POINT), (POINT, faulty)):
        with pytest.raises(InvalidRequest, match=fault):
            emdex.emd(*pair, 1)


def test_the_package_has_the_functions_parameters():
    assert str(inspect.signature(emdex.emd)) == str(inspect.signature(emdex.emd.reference.emd))
    assert emdex.emd(query=POINT, image=POINT, scale=1, fraction=0.5) == 0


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
    part = PartVersions((POINT,), 0.3)
    distance, [sent] = flow(EmdTerm("emd", 1, (part,), 2, np.ones(1)), image)
    assert sent == pytest.approx([0.1, 0.2, 0])
    assert distance == pytest.approx(0.2 * (1 - np.exp(-0.5)) / 0.3)
    assert emdex.emd(POINT, image, 2, 0.3) == pytest.approx(distance)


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
