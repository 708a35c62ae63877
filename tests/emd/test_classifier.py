import numpy as np
import pytest
from hypothesis import given

from emdex.emd.prepared import prepare
from emdex.emd.taught import shares
from emdex.emd.terms import TaughtPart
from tests.emd.problems import Space, randoms


@given(randoms)
def test_scores_follow_the_formula_up_to_the_rounding_of_coordinates(random):
    space = Space.draw(random)
    classifier, points = space.classifier(), space.table(5).centers * (space.grid or 1.0)
    points[0] += random.choice([0, 1e4])
    gaps = (points[:, None] - classifier.supports) * classifier.gains
    kernels = np.exp(-np.linalg.norm(gaps, axis=2))
    widest = np.ptp(classifier.supports * classifier.gains, axis=0).max()
    rounding = np.expm1(2 * space.dimensions**0.5 * max(widest / 1022, 1e-6))
    room = (kernels * rounding + 0.0005) @ np.abs(classifier.coefficients) + 1e-5
    expected = kernels @ classifier.coefficients + classifier.bias
    assert (np.abs(classifier.scores(points) - expected) <= room).all()


@given(randoms)
def test_a_share_is_the_weight_times_the_probability_whatever_else_the_table_holds(random):
    space = Space.draw(random)
    part, table = TaughtPart(space.classifier(), 1), space.table(9)
    found = shares(prepare(table), part)
    for row in range(len(table)):
        alone = table.take(np.array([row]))
        assert shares(prepare(alone), part)[0] == found[row]
        costs = part.classifier.costs(alone.centers, alone.grid)
        assert found[row] == pytest.approx(table[row].weights @ (1 - costs), abs=1e-6)
