"""An evaluation from start to end: draw queries, search, score, fit a fusion."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from pydantic import Field

from emdex.api.collection import Collection
from emdex.api.part import Part
from emdex.errors import InvalidRequest
from emdex.evaluation.classes import Classes
from emdex.evaluation.fusion import RankedImages, Ranking, best_weights
from emdex.evaluation.metrics import QueryScore, Scorer
from emdex.evaluation.report import Evaluation, Fit, method_text
from emdex.evaluation.searches import Method, Progress, Searches
from emdex.limits import MAX_K
from emdex.schema.base import Request

MAX_DEPTH = MAX_K - 1  # the query takes one place among its own hits
_DEFAULT_DEPTH = 1_000
_MOST_FITTED = 150  # ample for a few weights, and it bounds the distances held in memory


class _Options(Request):
    methods: list[str | dict[str, float]] = Field(max_length=50)
    cutoff: int = Field(ge=1, le=MAX_DEPTH)
    queries: int = Field(ge=1)
    depth: int | None = Field(ge=1, le=MAX_DEPTH)
    seed: int


@dataclass(frozen=True)
class _Ranker:
    search: Searches
    depth: int

    def __call__(self, query: str, method: Method) -> Ranking:
        # With a weight of 1, a method's distances come divided as they are in a fusion.
        weights = {method: 1.0} if isinstance(method, str) else method
        hits = self.search(Part(key=query), k=self.depth + 1, method=weights)
        # Among exact copies the query need not come first, nor at all.
        return dict(islice(((h.key, h.distance) for h in hits if h.key != query), self.depth))


def evaluate(
    collection: Collection,
    methods: Method | Sequence[Method] = (),
    *,
    cutoff: int = 10,
    queries: int = 300,
    depth: int | None = None,
    fit: bool = False,
    seed: int = 0,
    progress: Progress | None = None,
) -> Evaluation:
    """Have stored images ask for the others in their folder, and score each method's answers.

    Parameters
    ----------
    collection
        Its folders are its classes.
    methods
        Each is a name or `{name: weight}`; by default, all that are indexed.
    cutoff
        Precision and recall count this many hits.
    queries
        At most this many images ask, drawn from every class.
    depth
        Average precision counts this many hits; 1,000 by default.
    fit
        Have some of the queries choose fusion weights, and the others score them.
    seed
        Draws the queries.
    progress
        Called with the number of searches done and the number in all.

    Returns
    -------
    Evaluation

    Raises
    ------
    InvalidRequest
        If the folders make no classes, `depth` is below `cutoff`, or `fit` has only one method.
    Conflict
        If the index changes meanwhile.

    Examples
    --------
    >>> from emdex.evaluation import evaluate
    >>> import shutil
    >>> for folder in ("sorted/a", "sorted/b"):
    ...     _ = shutil.copytree("photos", folder)
    >>> classes = library.create_collection("classes", source="sorted/", methods=["moments"])
    >>> _ = classes.index().wait()
    >>> evaluation = evaluate(classes, cutoff=3)
    >>> evaluation.classes, [score.method for score in evaluation.methods]
    (2, ['moments'])
    """
    listed = [methods] if isinstance(methods, str | Mapping) else methods
    asked = _Options.checked(methods=listed, cutoff=cutoff, queries=queries, depth=depth, seed=seed)
    if asked.depth and asked.depth < asked.cutoff:
        raise InvalidRequest(f"a depth of {depth} does not reach the cutoff of {cutoff}")
    info = collection.info()
    classes = Classes.of(collection.keys())
    depth = min(asked.depth or max(asked.cutoff, _DEFAULT_DEPTH), classes.images - 1)
    cutoff = min(asked.cutoff, depth)
    sample = classes.sample(asked.queries, asked.seed)

    chosen = asked.methods or info.indexed_methods
    names = _fusable(chosen, sample) if fit else []
    compared: dict[str, Method] = {method_text(m): m for m in [*chosen, *names]}
    fitted = set(sample[1 :: max(2, math.ceil(len(sample) / _MOST_FITTED))] if fit else ())
    searches = len(sample) * len(compared) + fit * (len(sample) - len(fitted))
    rank = _Ranker(Searches(collection, info.version, progress, searches), depth)
    scorer = Scorer(classes, cutoff, depth)

    outcomes: dict[str, list[QueryScore]] = {text: [] for text in compared}
    pools = []
    for query in sample:
        rankings = {text: rank(query, method) for text, method in compared.items()}
        for text, ranking in rankings.items():
            outcomes[text].append(scorer.outcome(query, list(ranking)))
        if query in fitted:
            pools.append(
                RankedImages.of(query, [rankings[name] for name in names], classes.images - 1)
            )

    fusion = None
    if fit:
        weights = {n: w for n, w in zip(names, best_weights(pools, classes), strict=True) if w}
        held_out = {name: [o for o in outcomes[name] if o.query not in fitted] for name in names}
        fusion = _score_fusion(weights, len(fitted), held_out, rank, scorer)
    return Evaluation(
        collection=collection.name,
        version=info.version,
        images=classes.images,
        classes=len(classes.members),
        unclassified=classes.images - classes.classified,
        queries=len(sample),
        seed=asked.seed,
        cutoff=cutoff,
        depth=depth,
        methods=[scorer.score(text, found) for text, found in outcomes.items()],
        fit=fusion,
    )


def _fusable(methods: Sequence[Method], sample: Sequence[str]) -> list[str]:
    """Every method that is named, alone or in a fusion, in the order in which a search sums."""
    names = sorted({name for m in methods for name in ([m] if isinstance(m, str) else m)})
    if len(names) < 2:
        raise InvalidRequest("fitting weights takes two methods or more: index and name several")
    if len(sample) < 2:
        raise InvalidRequest("fitting weights takes two queries or more")
    return names


def _score_fusion(
    weights: dict[str, float],
    fitted_queries: int,
    held_out: Mapping[str, Sequence[QueryScore]],
    rank: _Ranker,
    scorer: Scorer,
) -> Fit:
    """By real searches, so the figures are exact even where the fit rested on estimates."""
    alone = [scorer.score(name, outcomes) for name, outcomes in held_out.items()]
    best = max(alone, key=lambda score: score.mean_average_precision)
    rival = held_out[best.method]
    fused = [scorer.outcome(o.query, list(rank(o.query, weights))) for o in rival]
    fusion = scorer.score(method_text(weights), fused)
    gains = [a.average_precision - b.average_precision for a, b in zip(fused, rival, strict=True)]
    return Fit(
        weights=weights,
        fitted_queries=fitted_queries,
        fusion=fusion,
        alone=alone,
        gain=fusion.mean_average_precision - best.mean_average_precision,
        gain_margin=scorer.margin([o.query for o in rival], gains),
    )
