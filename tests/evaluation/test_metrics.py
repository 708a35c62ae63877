import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, precision_score, recall_score

from emdex.evaluation.classes import Classes
from emdex.evaluation.metrics import Scorer, average_precision


@settings(max_examples=30)
@given(st.lists(st.booleans(), min_size=2, max_size=80).filter(any), st.integers(1, 80))
def test_a_ranking_scores_as_in_scikit_learn(right, cutoff):
    hits, cutoff = (
        [f"{'a' if r else 'b'}/{n}" for n, r in enumerate(right)],
        min(cutoff, len(right)),
    )
    scorer = Scorer(Classes.of([*hits, "a/query", "stray"]), cutoff, len(hits))
    score = scorer.score("any", [scorer.outcome("a/query", hits)])
    places = np.arange(len(right))
    assert score.precision == pytest.approx(precision_score(right, places < cutoff))
    assert score.recall == pytest.approx(recall_score(right, places < cutoff))
    assert score.mean_average_precision == pytest.approx(average_precision_score(right, -places))
    curve = score.curve
    assert curve.precision == pytest.approx([np.mean(right[:n]) for n in curve.ranks])
    assert curve.recall == pytest.approx([sum(right[:n]) / sum(right) for n in curve.ranks])


def test_a_short_ranking_is_judged_by_what_would_fit_in_it():
    assert average_precision(np.ones(5, bool), 500) == 1
    assert average_precision(np.array([True, False, False, False]), 2) == 0.5
    assert average_precision(np.zeros(5, bool), 3) == 0


def test_the_margin_covers_the_mean_of_all_queries():
    rng = np.random.default_rng(0)
    sizes = {"a": 500, "b": 80, "c": 20}
    values = {f"{name}/{n}": rng.beta(2, 3) for name, size in sizes.items() for n in range(size)}
    classes, truth = Classes.of(values), np.mean(list(values.values()))
    scorer, covered = Scorer(classes, 1, 1), []
    for seed in range(300):
        sample = classes.sample(40, seed)
        drawn = [values[key] for key in sample]
        covered.append(abs(classes.shares(sample) @ drawn - truth) <= scorer.margin(sample, drawn))
    assert 0.91 < np.mean(covered) < 0.99
    assert scorer.margin(list(values), list(values.values())) == 0
