"""From a caller's request to a query: its methods, fractions and stored images, all checked."""

from collections.abc import Mapping, Sequence

import numpy as np

from emdex.core.signature import Signature
from emdex.errors import InvalidRequest, NotFound
from emdex.index.collection import Snapshot
from emdex.index.lookup import locate
from emdex.limits import MIN_FRACTION
from emdex.methods import get_method
from emdex.methods.base import EmdMethod, Method, VectorMethod
from emdex.schema.search import Matching, PartData, SignatureData
from emdex.search.tasks import Query, QueryPart, StoredImage, digest
from emdex.stores.base import Store

_ROUNDING = 1e-9


def fractions(parts: Sequence[PartData]) -> list[float]:
    """Parts without a fraction share what is left equally."""
    given = sum(part.fraction or 0 for part in parts)
    if given > 1 + _ROUNDING:
        raise InvalidRequest(f"the fractions add up to {given:g}, more than a whole image")
    free = sum(part.fraction is None for part in parts)
    if free and (1 - given) / free < MIN_FRACTION:
        raise InvalidRequest("the fractions leave nothing for the parts that have none")
    return [part.fraction or (1 - given) / free for part in parts]


def indexed_methods(found: Snapshot) -> list[str]:
    """In the order of the settings, so that the first is the default."""
    indexed = found.manifest.live.recipe.methods
    return [
        name
        for name in {**dict.fromkeys(found.record.settings.methods), **indexed}
        if name in indexed
    ]


def indexed_method(found: Snapshot, name: str | None) -> Method:
    names = indexed_methods(found)
    if name is not None and name not in names:
        get_method(name)
        remedy = "index it again" if name in found.record.settings.methods else "add it and index"
        raise InvalidRequest(
            f"{found.record.name!r} is indexed with {', '.join(names)}, not {name}: {remedy}"
        )
    return found.manifest.live.recipe.method(name or names[0])


def scale(found: Snapshot, method: Method) -> float:
    if isinstance(method, VectorMethod):
        return method.spread
    assert isinstance(method, EmdMethod)
    live = found.manifest.live
    return method.scale(live.sums.get(method.name) or [0] * method.sum_count, live.images)


def stored_image(store: Store, found: Snapshot, key: str) -> StoredImage:
    for entry, _, (row,) in locate(store, found.record.id, found.manifest.live.segments, [key]):
        if row < entry.images:
            return StoredImage(key=key, segment=entry, row=int(row))
    raise NotFound(f"{found.record.name!r} has no image with the key {key!r}")


def _weighted(found: Snapshot, choice: str | Mapping[str, float] | None) -> dict[Method, float]:
    if choice is None or isinstance(choice, str):
        return {indexed_method(found, choice): 1.0}
    # In order of name, so that the sum rounds alike however the caller wrote it.
    weights = {indexed_method(found, name): choice[name] for name in sorted(choice)}
    if not any(weights.values()):
        raise InvalidRequest("method needs at least one weight above 0")
    return {
        method: weight / method.spread if isinstance(method, VectorMethod) else weight
        for method, weight in weights.items()
        if weight
    }


def _check(methods: Sequence[Method], parts: Sequence[PartData], matching: Matching) -> None:
    vectors = [method.name for method in methods if isinstance(method, VectorMethod)]
    if vectors and (len(parts) > 1 or parts[0].fraction not in (None, 1)):
        raise InvalidRequest(
            f"{vectors[0]} describes a picture by one vector, so it takes one part and no fraction"
        )
    if len(vectors) == len(methods) and (matching.any_rotation or matching.any_scale):
        raise InvalidRequest(f"{vectors[0]} takes neither any_rotation nor any_scale")
    for signature in filter(None, (part.signature for part in parts)):
        if len(methods) > 1 or matching.any_scale:
            raise InvalidRequest(
                "a signature belongs to one method and size: for several, give a picture or a key"
            )
        if (size := len(signature.centers[0])) != methods[0].dimensions:
            raise InvalidRequest(
                f"the signature has {size} dimensions, but {methods[0].name} has "
                f"{methods[0].dimensions}"
            )
        if vectors and len(signature.centers) > 1:
            raise InvalidRequest(f"a signature of {vectors[0]} has one centre")


def _normalised(data: SignatureData) -> Signature:
    return Signature(np.array(data.centers), np.array(data.weights) / sum(data.weights))


def make_query(
    store: Store,
    found: Snapshot,
    parts: Sequence[PartData],
    method: str | Mapping[str, float] | None,
    matching: Matching,
) -> Query:
    weights = _weighted(found, method)
    _check(list(weights), parts, matching)
    files: dict[str, bytes] = {}

    def attach(data: bytes | None) -> str | None:
        if data is None:
            return None
        files[name := digest(data)] = data
        return name

    located = [
        QueryPart(
            image=attach(part.image),
            mask=attach(part.mask),
            stored=stored_image(store, found, part.key) if part.key else None,
            signature=_normalised(part.signature) if part.signature else None,
            box=part.box,
        )
        for part in parts
    ]
    return Query(
        collection_id=found.record.id,
        source=found.record.settings.source,
        recipe=found.manifest.live.recipe,
        matching=matching,
        weights={method.name: weight for method, weight in weights.items()},
        scales={m.name: scale(found, m) for m in weights if isinstance(m, EmdMethod)},
        fractions=fractions(parts),
        parts=located,
        files=files,
    )
