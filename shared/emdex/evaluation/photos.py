"""Outside photos against a catalogue: search with each, by each method and set of options."""

import os
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from emdex.api.collection import Collection
from emdex.api.part import Part
from emdex.api.results import Hits
from emdex.errors import BadImage, InvalidRequest, TooLarge
from emdex.evaluation import rates
from emdex.evaluation.labels import Labelled, by_folder, by_sheet, keys_by_name, keys_by_value
from emdex.evaluation.photo_report import TOP, Outcome, Photo, PhotoEvaluation, PhotoScore
from emdex.evaluation.searches import Method, Progress, Searches
from emdex.limits import MAX_K, MIN_FRACTION
from emdex.methods import get_method
from emdex.methods.base import EmdMethod
from emdex.paths import expanded
from emdex.schema.base import FieldName, Request
from emdex.schema.collections import CollectionInfo
from emdex.schema.filters import field_named
from emdex.schema.search import Matching
from emdex.sources.keys import to_key, to_name

Trial = tuple[str | dict[str, float], dict[str, Any]]  # a method, and its options

# Of equal scores the earlier is advised.
_USUAL_OPTIONS: tuple[dict[str, Any], ...] = (
    {"phone_photo": True},
    {},
    {"phone_photo": True, "fraction": 0.3},
    {"phone_photo": True, "colour": 0.0},
)


class _Tried(Matching):
    fraction: float | None = Field(None, ge=MIN_FRACTION, le=1)


class _Options(Request):
    methods: list[str | dict[str, float]] = Field(max_length=50)
    options: list[_Tried] = Field(max_length=50)
    field: FieldName | None


def evaluate_photos(
    collection: Collection,
    photos: str | os.PathLike[str],
    methods: Method | Sequence[Method] = (),
    *,
    labels: str | os.PathLike[str] | None = None,
    field: str | None = None,
    options: Mapping[str, Any] | Sequence[Mapping[str, Any]] = (),
    progress: Progress | None = None,
) -> PhotoEvaluation:
    """Search a catalogue with labelled photos from outside it, and score each way of searching.

    Parameters
    ----------
    collection
        The catalogue.
    photos
        A folder on this machine. A photo's label is the name of the folder that holds it.
    methods
        Each is a name or `{name: weight}`; by default, all that are indexed.
    labels
        In place of folders, a CSV file or workbook with the columns `photo`, `label` and, if
        wanted, `box`. An empty label marks a product that the catalogue lacks.
    field
        The metadata field whose values the labels are. Without it, or a column of labels that is
        named after a field, a label names a key or a folder of the catalogue.
    options
        The sets to try, each with any of `phone_photo`, the `any_` options, `colour` and
        `fraction`. By default `phone_photo`, none, and `phone_photo` with a `fraction` of 0.3 and
        with a `colour` of 0.
    progress
        Called with the number of searches done and the number in all.

    Returns
    -------
    PhotoEvaluation

    Raises
    ------
    InvalidRequest
        If the labels are faulty, or no readable photo shows a product of the catalogue.
    Conflict
        If the index changes meanwhile.

    Examples
    --------
    >>> from emdex.evaluation import evaluate_photos
    >>> import os, PIL.Image
    >>> os.makedirs("sent/gravel")
    >>> PIL.Image.open("photos/gravel.png").rotate(90).save("sent/gravel/1.jpg")
    >>> best = evaluate_photos(walls, "sent", options={"phone_photo": True}).best
    >>> best.method, best.first.share
    ('texture', 1.0)
    """
    asked = _Options.checked(
        methods=[methods] if isinstance(methods, str | Mapping) else methods,
        options=[options] if isinstance(options, Mapping) else options,
        field=field,
    )
    info, folder = collection.info(), expanded(photos)
    if not info.images:
        raise InvalidRequest("the collection has no images: index it first")
    field = field_named(field, info.fields) if field else None
    given = by_folder(folder) if labels is None else by_sheet(folder, labels, field)
    field = field or next((name for name in info.fields if name.lower() == given.column), None)
    keys = _product_keys(collection, info, field, given)
    trials = _trials(asked.methods or info.indexed_methods, asked.options)

    search = Searches(collection, info.version, progress, len(given.photos) * len(trials))
    counted, rows, faults = [], [], {}
    for photo in given.photos:
        own = keys.get(photo.label, set())
        try:
            rows.append(_outcomes(search, folder, photo, own, field, trials))
            counted.append(photo.model_copy(update={"product": min(own, default=None)}))
        except (BadImage, TooLarge) as error:
            faults[photo.name] = str(error)
            search.done = (len(counted) + len(faults)) * len(trials)
    if not any(photo.product for photo in counted):
        name = next(photo.name for photo in given.photos if photo.label in keys)
        raise InvalidRequest(f"no photo of a product can be read: {name!r}: {faults[name]}")
    return PhotoEvaluation(
        collection=collection.name,
        version=info.version,
        folder=to_key(str(folder.absolute())),
        field=field,
        photos=counted,
        skipped=dict(sorted((given.skipped | faults).items())),
        scores=scores(counted, trials, list(zip(*rows, strict=True))),
    )


def _product_keys(
    collection: Collection, info: CollectionInfo, field: str | None, given: Labelled
) -> dict[str, set[str]]:
    wanted = sorted({photo.label for photo in given.photos} - {""})
    if field:
        keys = keys_by_value(collection, field, wanted)
        meaning = f"a value of the field {field!r}"
    else:
        keys = keys_by_name(collection.keys(), info.settings.source, wanted)
        meaning = "a key or a folder of the catalogue"
        if info.fields:
            meaning += f": for values of {' or '.join(info.fields)}, name the field (--field)"
    if not keys:
        example = f", such as {wanted[0]!r}," if wanted else ""
        raise InvalidRequest(f"no label{example} is {meaning}")
    for text, own in keys.items():
        if len(own) == info.images:
            raise InvalidRequest(f"the label {text!r} means every image, so no hit could be wrong")
        if len(own) >= MAX_K and not field:
            raise InvalidRequest(f"the label {text!r} means {len(own):,} images: use a field")
    return keys


def _trials(methods: Sequence[str | dict[str, float]], options: Sequence[_Tried]) -> list[Trial]:
    """A method of one vector takes none of the usual options."""
    trials: list[Trial] = []
    for method in methods:
        names = [method] if isinstance(method, str) else method
        clustered = [isinstance(get_method(name), EmdMethod) for name in names]
        usual = _USUAL_OPTIONS[: None if all(clustered) else 2] if any(clustered) else [{}]
        for tried in [each.model_dump(exclude_defaults=True) for each in options] or usual:
            if (method, tried) not in trials:
                trials.append((method, tried))
    return trials


def _outcomes(
    search: Searches,
    folder: Path,
    photo: Photo,
    own: Set[str],
    field: str | None,
    trials: Sequence[Trial],
) -> list[Outcome]:
    """One photo's trials follow each other, so that they share its description."""

    def hits(method: Method, fraction: float | None = None, **options: Any) -> Hits:
        part = Part(folder / to_name(photo.name), box=photo.box, fraction=fraction)
        k = TOP if field else max(TOP, len(own) + 1)
        return search(part, method=method, k=k, group_by=field, **options)

    try:
        return [_outcome(hits(method, **options), own) for method, options in trials]
    except InvalidRequest as error:
        raise InvalidRequest(f"searching with {photo.name!r}: {error}") from None


def _outcome(hits: Hits, own: Set[str]) -> Outcome:
    """A filter changes no distance, so the first other hit is what leaving `own` out would give."""
    return Outcome(
        rank=next((at for at, hit in enumerate(hits[:TOP], 1) if hit.key in own), None),
        key=hits[0].key,
        distance=hits[0].distance,
        nearest_other=next(hit.distance for hit in hits if hit.key not in own),
    )


def scores(
    photos: Sequence[Photo], trials: Sequence[Trial], outcomes: Sequence[Sequence[Outcome]]
) -> list[PhotoScore]:
    """The best first. `outcomes` has, for each trial, one for each photo."""
    present = np.array([photo.product is not None for photo in photos])
    names = [photo.product or photo.label or photo.name for photo in photos]
    products = np.unique(names, return_inverse=True)[1]

    def firsts(found: Sequence[Outcome]) -> Any:
        return np.array([outcome.rank == 1 for outcome in found])

    def score(trial: Trial, found: Sequence[Outcome]) -> PhotoScore:
        right = np.where(firsts(found), [outcome.distance for outcome in found], np.inf)
        absent = np.array([outcome.nearest_other for outcome in found])
        listed = np.array([outcome.rank is not None for outcome in found])
        limit = rates.limit(absent)
        return PhotoScore(
            method=trial[0],
            options=trial[1],
            first=rates.rate(firsts(found)[present], products[present]),
            top5=rates.rate(listed[present], products[present]),
            max_distance=limit if limit >= 0 else None,
            false_hits=rates.rate(absent <= limit, products),
            passed=rates.passing(right, absent, present, products),
            outcomes=list(found),
        )

    ranked = sorted(
        map(score, trials, outcomes),
        key=lambda each: (-each.first.count, -each.top5.count, -each.passed.count),
    )
    best = firsts(ranked[0].outcomes)
    return [
        each.model_copy(update={"behind": rates.is_ahead(best, firsts(each.outcomes), products)})
        for each in ranked
    ]
