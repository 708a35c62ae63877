"""From a request to a Query: checked, with its methods, stored images and materials looked up."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from emdex.errors import InvalidRequest, NotFound
from emdex.index.collection import Snapshot
from emdex.index.lookup import locate
from emdex.index.materials import entry_named, read_marks, upload_digest
from emdex.limits import MIN_FRACTION
from emdex.methods import get_method
from emdex.methods.base import EmdMethod, Method, VectorMethod
from emdex.schema.lengths import metres
from emdex.schema.search import Matching, MaterialData, PartData, Region, SignatureData
from emdex.search.tasks import Query, QueryMark, QueryPart, StoredImage, Version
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


def indexed_methods(snapshot: Snapshot) -> list[str]:
    """In the order of the settings, so that the first is the default."""
    indexed = snapshot.manifest.live.recipe.methods
    return [
        name
        for name in {**dict.fromkeys(snapshot.record.settings.methods), **indexed}
        if name in indexed
    ]


def indexed_method(snapshot: Snapshot, name: str | None) -> Method:
    names = indexed_methods(snapshot)
    if name is not None and name not in names:
        get_method(name)
        remedy = (
            "index it again" if name in snapshot.record.settings.methods else "add it and index"
        )
        raise InvalidRequest(
            f"{snapshot.record.name!r} is indexed with {', '.join(names)}, not {name}: {remedy}"
        )
    return snapshot.manifest.live.recipe.method(name or names[0])


def scale(snapshot: Snapshot, method: Method) -> float:
    if isinstance(method, VectorMethod):
        return method.spread
    assert isinstance(method, EmdMethod)
    live = snapshot.manifest.live
    return method.scale(live.sums.get(method.name) or [0] * method.sum_count, live.images)


def stored_images(store: Store, snapshot: Snapshot, keys: Iterable[str]) -> dict[str, StoredImage]:
    """Those of the keys that are images of the index."""
    wanted, segments = list(set(keys)), snapshot.manifest.live.segments
    return {
        wanted[at]: StoredImage(key=wanted[at], segment=entry, number=number)
        for entry, which, numbers in locate(
            store, snapshot.record.id, segments if wanted else [], wanted
        )
        for at, number in zip(which.tolist(), numbers.tolist(), strict=True)
        if number < entry.images
    }


def _unknown(snapshot: Snapshot, key: str, subject: str = "") -> NotFound:
    return NotFound(f"{subject}{snapshot.record.name!r} has no image with the key {key!r}")


def stored_image(store: Store, snapshot: Snapshot, key: str) -> StoredImage:
    if image := stored_images(store, snapshot, [key]).get(key):
        return image
    raise _unknown(snapshot, key)


def _weighted(snapshot: Snapshot, choice: str | Mapping[str, float] | None) -> dict[Method, float]:
    if choice is None or isinstance(choice, str):
        return {indexed_method(snapshot, choice): 1.0}
    # In order of name, so that the sum rounds alike however the caller wrote it.
    weights = {indexed_method(snapshot, name): choice[name] for name in sorted(choice)}
    if not any(weights.values()):
        raise InvalidRequest("method needs at least one weight above 0")
    return {
        method: weight / method.spread if isinstance(method, VectorMethod) else weight
        for method, weight in weights.items()
        if weight
    }


def _resolved(matching: Matching, methods: Iterable[Method]) -> Matching:
    """With `phone_photo` spelled out. A fusion gets the options that any of its methods wants."""
    wanted = {name: True for m in methods if matching.phone_photo for name in m.phone_options}
    return matching.model_copy(update=wanted | {"phone_photo": False})


def _check(methods: Sequence[Method], parts: Sequence[PartData], matching: Matching) -> None:
    vectors = [method.name for method in methods if isinstance(method, VectorMethod)]
    if vectors and any(part.material for part in parts):
        raise InvalidRequest(
            f"{vectors[0]} describes a picture by one vector, so it has no regions to learn a "
            "material from: use texture, gabor or learned"
        )
    if vectors and (len(parts) > 1 or any(part.fraction not in (None, 1) for part in parts)):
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


def _normalised(data: SignatureData) -> Version:
    return Version(
        centers=np.array(data.centers), weights=np.array(data.weights) / sum(data.weights)
    )


def _mark_name(yes: bool, number: int, key: str | None) -> str:
    return f"{'yes' if yes else 'no'} mark {number}" + (f" (on {key!r})" if key else "")


class _Locator:
    """Looks up what parts name, and gathers the files that they bring."""

    def __init__(self, store: Store, snapshot: Snapshot, parts: Sequence[PartData]) -> None:
        self._store, self._snapshot = store, snapshot
        given = (p.material for p in parts if isinstance(p.material, MaterialData))
        regions = [*parts, *(mark for material in given for mark in material.yes + material.no)]
        self._images = stored_images(store, snapshot, (r.key for r in regions if r.key))
        self.files: dict[str, bytes] = {}

    def part(self, part: PartData) -> QueryPart:
        if isinstance(part.material, str):
            return QueryPart(marks=self._saved(part.material))
        if part.material:
            return QueryPart(marks=self._marks(part.material))
        signature = _normalised(part.signature) if part.signature else None
        return QueryPart(signature=signature, **self._region(part))

    def _attach(self, data: bytes | None) -> str | None:
        if data is None:
            return None
        self.files[name := upload_digest(data)] = data
        return name

    def _region(self, region: Region, subject: str = "") -> dict[str, Any]:
        if region.key and region.key not in self._images:
            raise _unknown(self._snapshot, region.key, subject)
        return {
            "image": self._attach(region.image),
            "stored": self._images.get(region.key or ""),
            "page": region.page,
            "pixel_size": metres(region.pixel_size) if region.pixel_size else None,
            "box": region.box,
            "mask": self._attach(region.mask),
            "polygon": region.polygon,
        }

    def _marks(self, material: MaterialData) -> list[QueryMark]:
        pictures, marks = list(map(self._attach, material.pictures)), []
        for yes, side in ((True, material.yes), (False, material.no)):
            for number, mark in enumerate(side, 1):
                region = self._region(mark, f"{_mark_name(yes, number, None)}: ")
                if mark.picture is not None:
                    region["image"] = pictures[mark.picture]
                name = _mark_name(yes, number, mark.key)
                marks.append(QueryMark(yes=yes, name=name, key=mark.key, **region))
        return marks

    def _saved(self, name: str) -> list[QueryMark]:
        record = self._snapshot.record
        entry, numbers = entry_named(record, name), {True: count(1), False: count(1)}
        return [
            QueryMark(
                name=_mark_name(mark.yes, next(numbers[mark.yes]), mark.key),
                saved=entry,
                **mark.model_dump(exclude={"indexed"}),
            )
            for mark in read_marks(self._store, record.id, entry).marks
        ]


def make_query(
    store: Store,
    snapshot: Snapshot,
    parts: Sequence[PartData],
    method: str | Mapping[str, float] | None,
    matching: Matching,
) -> Query:
    weights = _weighted(snapshot, method)
    matching = _resolved(matching, weights)
    _check(list(weights), parts, matching)
    locator = _Locator(store, snapshot, parts)
    return Query(
        collection_id=snapshot.record.id,
        source=snapshot.record.settings.source,
        recipe=snapshot.manifest.live.recipe,
        matching=matching,
        weights={method.name: weight for method, weight in weights.items()},
        scales={m.name: scale(snapshot, m) for m in weights if isinstance(m, EmdMethod)},
        fractions=fractions(parts),
        parts=list(map(locator.part, parts)),
        files=locator.files,
    )


def files_query(store: Store, snapshot: Snapshot, keys: Sequence[str]) -> Query:
    """One that only names some stored images, for a task that opens their files."""
    parts = [PartData(key=key) for key in keys]
    located = list(map(_Locator(store, snapshot, parts).part, parts))
    return make_query(store, snapshot, [], None, Matching()).model_copy(update={"parts": located})
