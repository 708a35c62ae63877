"""Turning a query's parts into the terms that the kernels take."""

import threading
from contextlib import suppress
from functools import cached_property

import numpy as np
from cachetools import LRUCache
from xxhash import xxh3_128_digest

from emdex.core.signature import Mask, Signature
from emdex.core.terms import EmdTerm, Term, VectorTerm, WantedPart
from emdex.errors import InvalidRequest
from emdex.images.picture import Picture
from emdex.index.lookup import path_of
from emdex.methods.base import EmdMethod, Method, VectorMethod
from emdex.schema.search import PartData
from emdex.search.shelf import Shelf
from emdex.search.tasks import Described, Query, StoredImage
from emdex.settings import Settings
from emdex.sources import open_source


class _Pixels:
    """A part's picture, read and decoded at most once for all the methods."""

    def __init__(self, part: PartData, query: Query, settings: Settings) -> None:
        self._part, self._query, self._settings = part, query, settings

    @cached_property
    def _data(self) -> bytes:
        if self._part.key is None:
            return self._part.image or b""
        return open_source(self._query.source, self._settings).read(self._part.key)

    @property
    def identity(self) -> tuple[object, ...]:
        mask = None if self._part.mask is None else xxh3_128_digest(self._part.mask)
        return xxh3_128_digest(self._data), mask, self._part.box, self._query.recipe.reading

    @cached_property
    def shown(self) -> tuple[Picture, Mask | None]:
        from emdex.images.decoding import decode
        from emdex.images.region import region

        picture = decode(self._data, self._query.recipe.reading)
        return picture, region(picture, self._part.box, self._part.mask)


class Describer:
    def __init__(self, shelf: Shelf, settings: Settings) -> None:
        self._shelf, self._settings = shelf, settings
        # Paging, another fraction and explaining each hit all ask for the same parts again.
        self._recent: LRUCache[object, list[Signature]] = LRUCache(maxsize=32)
        self._lock = threading.Lock()

    def describe(self, query: Query) -> Described:
        versions: dict[str, list[list[Signature]]] = {name: [] for name in query.weights}
        for part in query.parts:
            pixels = _Pixels(part, query, self._settings)
            for name, each in versions.items():
                method = query.recipe.method(name)
                each.append(self._ready(query, part, method) or self._made(query, pixels, method))
        return Described(versions=versions)

    def terms(self, query: Query) -> list[Term]:
        terms: list[Term] = []
        for name, parts in (query.described or self.describe(query)).versions.items():
            method, weight = query.recipe.method(name), query.weights[name]
            emphasis = method.emphasis(query.matching.colour, query.matching.any_camera)
            if isinstance(method, VectorMethod):
                vector = parts[0][0].centers[0]
                terms.append(VectorTerm(name, weight, vector, method.metric, emphasis))
            else:
                wanted = tuple(map(WantedPart, map(tuple, parts), query.fractions))
                terms.append(EmdTerm(name, weight, wanted, query.scales[name], emphasis))
        return terms

    def stored(self, query: Query, image: StoredImage, method: str) -> Signature:
        held = self._shelf.get(path_of(query.collection_id, image.segment))
        return held.table(method, query.scales.get(method)).table[image.row]

    def _ready(self, query: Query, part: PartData, method: Method) -> list[Signature] | None:
        """The versions of a part that need no pixels."""
        if part.signature:
            weights = np.array(part.signature.weights)
            signature = Signature(np.array(part.signature.centers), weights / weights.sum())
        elif part.key and not part.has_region and not query.matching.any_scale:
            signature = self.stored(query, query.stored[part.key], method.name)
        else:
            return None
        if not (query.matching.any_rotation and isinstance(method, EmdMethod)):
            return [signature]
        # A method that cannot turn a signature can still turn the picture, if there is one.
        with suppress(*([InvalidRequest] if part.key else [])):
            return list(method.turned(signature))
        return None

    def _made(self, query: Query, pixels: _Pixels, method: Method) -> list[Signature]:
        turn, resize = query.matching.any_rotation, query.matching.any_scale
        identity = (*pixels.identity, method, turn, resize)
        with self._lock:
            versions = self._recent.get(identity)
        if versions is None:
            if isinstance(method, EmdMethod) and (turn or resize):
                versions = list(method.versions(*pixels.shown, any_rotation=turn, any_scale=resize))
            else:
                versions = [method.describe(*pixels.shown)]
            with self._lock:
                self._recent[identity] = versions
        return versions
