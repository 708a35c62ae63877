import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from emdex import Part
from emdex.errors import Conflict, InvalidRequest
from emdex.evaluation import evaluate, experiment
from emdex.evaluation.classes import class_of
from tests.evaluation.conftest import METHODS, indexed, muddled_files
from tests.pictures import png, sample_files, texture


def by_hand(collection, method, queries, cutoff=10):
    """Mean precision, recall and average precision of plain searches."""
    figures = []
    for query in queries:
        hits = collection.search(Part(key=query), k=100, method=method)
        right = [class_of(hit.key) == class_of(query) for hit in hits if hit.key != query]
        found, order = sum(right[:cutoff]), -np.arange(len(right))
        figures.append([found / cutoff, found / sum(right), average_precision_score(right, order)])
    return pytest.approx(np.mean(figures, axis=0).tolist())


def figures(score):
    return [score.precision, score.recall, score.mean_average_precision]


def classified():
    return [key for key in muddled_files() if class_of(key) not in ("", "alone")]


def test_every_method_is_scored_overall_and_by_class(muddled):
    report = evaluate(muddled, cutoff=3)
    assert [score.method for score in report.methods] == METHODS
    assert (report.images, report.classes, report.unclassified) == (23, 4, 2)
    assert (report.queries, report.cutoff, report.depth, report.fit) == (21, 3, 22, None)
    for score in report.methods:
        assert figures(score) == by_hand(muddled, score.method, classified(), 3)
        assert score.margin == 0
        assert score.curve.recall[-1] == 1
    inner = report.methods[0].classes[2]
    assert (inner.name, inner.images, inner.queries) == ("b/inner", 4, 4)
    assert figures(inner) == by_hand(muddled, "texture", [f"b/inner/{n}.png" for n in range(4)], 3)


def test_a_given_fusion_is_scored(muddled):
    weights = {"haar": 0.25, "moments": 0.75}
    (score,) = evaluate(muddled, weights).methods
    assert score.method == "haar=0.25,moments=0.75"
    assert figures(score) == by_hand(muddled, weights, classified())


def test_a_fit_is_reported_on_the_other_queries(muddled, monkeypatch):
    seen, fit_weights, steps = set(), experiment.best_weights, []

    def watched(pools, classes):
        seen.update(pool.query for pool in pools)
        return fit_weights(pools, classes)

    monkeypatch.setattr(experiment, "best_weights", watched)
    fit = evaluate(muddled, fit=True, progress=lambda *step: steps.append(step)).fit
    assert (fit.fitted_queries, fit.fusion.queries, len(seen)) == (10, 11, 10)
    assert sum(fit.weights.values()) == pytest.approx(1)
    for score, method in [(fit.fusion, fit.weights), *((s, s.method) for s in fit.alone)]:
        for part in score.classes:
            others = [key for key in classified() if class_of(key) == part.name and key not in seen]
            assert figures(part) == by_hand(muddled, method, others)
    best = max(score.mean_average_precision for score in fit.alone)
    assert fit.gain == fit.fusion.mean_average_precision - best
    assert steps == [(done, 3 * 21 + 11) for done in range(1, 3 * 21 + 12)]


def test_a_sample_and_a_depth_are_reported(muddled):
    report = evaluate(muddled, "haar", cutoff=2, queries=6, depth=4, seed=5)
    assert (report.queries, report.depth, report.seed) == (6, 4, 5)
    assert report.methods[0].margin > 0
    assert report.methods[0].curve.ranks == [1, 2, 3, 4]
    assert report == evaluate(muddled, "haar", cutoff=2, queries=6, depth=4, seed=5)


def test_a_cutoff_past_the_collection_shrinks_to_it(muddled):
    report = evaluate(muddled, "haar", cutoff=500)
    assert (report.cutoff, report.methods[0].recall) == (22, 1)


def test_copies_are_hits_but_the_query_is_not(embedded, tmp_path):
    files = dict.fromkeys(["a/1.png", "a/2.png", "b/1.png", "b/2.png"], png(texture("dots")))
    report = evaluate(indexed(embedded, tmp_path, files, ["haar"]), cutoff=1, depth=1)
    assert [score.precision for score in report.methods[0].classes] == [1, 0]


def test_an_index_that_changes_meanwhile_gives_no_figures(embedded, tmp_path):
    collection = indexed(embedded, tmp_path, sample_files(2, 32), ["haar"])

    def remove_one(done, total):
        (tmp_path / "dots/0.png").unlink(missing_ok=True)
        collection.index().wait()

    with pytest.raises(Conflict, match="changed during the evaluation"):
        evaluate(collection, progress=remove_one)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cutoff": 0}, "cutoff: "),
        ({"queries": 0}, "queries: "),
        ({"depth": 10_000}, "depth: .* 9999"),
        ({"depth": 5}, "does not reach the cutoff"),
        ({"methods": "gabor"}, "not gabor"),
        ({"methods": [{"haar": 0}]}, "weight above 0"),
        ({"methods": "haar", "fit": True}, "two methods"),
        ({"queries": 1, "fit": True}, "two queries"),
    ],
)
def test_bad_options_are_named(muddled, options, message):
    with pytest.raises(InvalidRequest, match=message):
        evaluate(muddled, **options)


def test_a_gateway_gives_the_same_figures(muddled, remote, tmp_path):
    options = {"queries": 8, "fit": True}
    far = evaluate(indexed(remote, tmp_path, muddled_files()), **options)
    near = evaluate(muddled, **options)
    assert (far.methods, far.fit) == (near.methods, near.fit)
