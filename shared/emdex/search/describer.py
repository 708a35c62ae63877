"""Turning a query's parts into the terms that the kernels take."""

import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache
from typing import TypeVar

from cachetools import LRUCache

from emdex.emd.signature import Signature
from emdex.emd.terms import EmdTerm, PartVersions, Term, VectorTerm
from emdex.errors import BadImage, Conflict, InvalidRequest, NotFound, Withheld
from emdex.images.decoding import decode
from emdex.images.picture import Picture
from emdex.images.region import region
from emdex.index.lookup import path_of
from emdex.index.reuse import content_digest
from emdex.methods.base import EmdMethod, Method, VectorMethod
from emdex.search.cache import SegmentCache
from emdex.search.tasks import Described, Query, QueryPart, StoredImage, upload_digest
from emdex.settings import Settings
from emdex.sources import open_source

T = TypeVar("T")
File = tuple[str, bytes]  # digest and content

_PICTURE_BYTES = 16 << 20


class Describer:
    def __init__(self, cache: SegmentCache, settings: Settings) -> None:
        self._cache, self._settings = cache, settings
        # Another box asks for the same picture again; paging, another fraction and explaining
        # each hit ask for the same part.
        self._pictures: LRUCache[Hashable, Picture] = LRUCache(
            _PICTURE_BYTES, getsizeof=lambda picture: picture.pixels.nbytes + 1024
        )
        self._parts: LRUCache[Hashable, list[Signature]] = LRUCache(maxsize=32)
        self._lock = threading.Lock()

    def describe(self, query: Query) -> Described:
        @cache
        def read(image: StoredImage) -> File:
            return self.stored_file(query, image)

        def versions(part: QueryPart, method: Method) -> list[Signature]:
            if ready := self._ready(query, part, method):
                return ready
            name = part.image or ""
            file = read(part.stored) if part.stored else (name, query.files[name])
            return self._from_pixels(query, part, method, file)

        return Described(
            versions={
                name: [versions(part, query.recipe.method(name)) for part in query.parts]
                for name in query.weights
            }
        )

    def terms(self, query: Query) -> list[Term]:
        terms: list[Term] = []
        for name, parts in (query.described or self.describe(query)).versions.items():
            method, weight = query.recipe.method(name), query.weights[name]
            emphasis = method.emphasis(query.matching.colour, query.matching.any_camera)
            if isinstance(method, VectorMethod):
                vector = parts[0][0].centers[0]
                terms.append(VectorTerm(name, weight, vector, method.metric, emphasis))
            else:
                wanted = tuple(map(PartVersions, map(tuple, parts), query.fractions))
                terms.append(EmdTerm(name, weight, wanted, query.scales[name], emphasis))
        return terms

    def stored(self, query: Query, image: StoredImage, method: str) -> Signature:
        segment = self._cache.get(path_of(query.collection_id, image.segment))
        return segment.table(query.recipe.method(method)).table[image.row]

    def stored_file(self, query: Query, image: StoredImage) -> File:
        """The file of a stored image, if it still shows what was indexed."""
        key = image.key
        changed = Conflict(f"{key!r} has changed or gone since it was indexed: index it again")
        indexed = self._cache.get(path_of(query.collection_id, image.segment)).digests[image.row]
        try:
            data = open_source(query.source, self._settings).read(key)
            file = upload_digest(data), data
            if content_digest(data).encode() == indexed:
                return file
            # A file whose tags were edited has other bytes and the same pixels.
            method = query.recipe.method(next(iter(query.weights)))
            if method.describe(self.picture(query, file)) == self.stored(query, image, method.name):
                return file
        except Withheld:
            raise
        except (NotFound, BadImage):
            raise changed from None
        raise changed

    def picture(self, query: Query, file: File) -> Picture:
        (name, data), reading = file, query.recipe.reading
        return self._remembered(self._pictures, (name, reading), lambda: decode(data, reading))

    def _ready(self, query: Query, part: QueryPart, method: Method) -> list[Signature] | None:
        """The versions of a part that need no pixels."""
        signature = part.signature
        if part.stored and not (part.box or part.mask or query.matching.any_scale):
            signature = self.stored(query, part.stored, method.name)
        if signature is None:
            return None
        if not (query.matching.any_rotation and isinstance(method, EmdMethod)):
            return [signature]
        # A method that cannot turn a signature can still turn the picture, if there is one.
        with suppress(*([InvalidRequest] if part.stored else [])):
            return list(method.turned(signature))
        return None

    def _from_pixels(
        self, query: Query, part: QueryPart, method: Method, file: File
    ) -> list[Signature]:
        turn, resize = query.matching.any_rotation, query.matching.any_scale

        def describe() -> list[Signature]:
            picture = self.picture(query, file)
            wanted = region(picture, part.box, query.files[part.mask] if part.mask else None)
            if isinstance(method, EmdMethod) and (turn or resize):
                return list(method.versions(picture, wanted, any_rotation=turn, any_scale=resize))
            return [method.describe(picture, wanted)]

        identity = file[0], query.recipe.reading, part.box, part.mask, method, turn, resize
        return self._remembered(self._parts, identity, describe)

    def _remembered(self, memory: LRUCache[Hashable, T], key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            value = memory.get(key)
        if value is None:
            value = make()
            with self._lock, suppress(ValueError):  # too large to keep
                memory[key] = value
        return value
