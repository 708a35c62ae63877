"""The pictures that a query names, read from their source or the store and kept for a while."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Generic, TypeVar

from cachetools import LRUCache

from emdex.emd.signature import Mask, Signature
from emdex.errors import BadImage, Conflict, InvalidRequest, NotFound, Withheld
from emdex.images.decoding import decode
from emdex.images.picture import Picture
from emdex.images.polygon import polygon_region
from emdex.images.region import region
from emdex.index.lookup import path_of
from emdex.index.materials import SavedMark, read_copy, upload_digest
from emdex.index.reuse import content_digest
from emdex.search.cache import SegmentCache
from emdex.search.tasks import Query, QueryMark, QueryRegion, StoredImage
from emdex.settings import Settings
from emdex.sources import open_source
from emdex.stores.base import Store

T = TypeVar("T")

_PICTURE_BYTES = 32 << 20


class Memory(Generic[T]):
    """The values that were asked for last, up to a total size. Threads may share it."""

    def __init__(self, size: int, size_of: Callable[[T], int] = lambda value: 1) -> None:
        self._values: LRUCache[Hashable, T] = LRUCache(size, getsizeof=size_of)
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            value = self._values.get(key)
        if value is None:
            value = make()
            with self._lock, suppress(ValueError):  # too large to keep
                self._values[key] = value
        return value


@contextmanager
def naming(mark: QueryMark) -> Iterator[None]:
    try:
        yield
    except (InvalidRequest, BadImage, Conflict) as error:
        raise type(error)(f"{mark.name}: {error}") from None


class Pictures:
    def __init__(self, store: Store, cache: SegmentCache, settings: Settings) -> None:
        self._store, self._cache, self._settings = store, cache, settings
        self._pictures = Memory[Picture](_PICTURE_BYTES, lambda p: p.pixels.nbytes + 1024)

    def signature(self, query: Query, image: StoredImage, method: str) -> Signature:
        segment = self._cache.get(path_of(query.collection_id, image.segment))
        return segment.table(query.recipe.method(method)).table[image.row]

    def indexed_digest(self, query: Query, image: StoredImage) -> str:
        digests = self._cache.get(path_of(query.collection_id, image.segment)).digests
        return str(digests[image.row].decode())

    def identity(self, query: Query, part: QueryRegion) -> Hashable:
        """Equal for parts whose pictures have the same pixels. It reads no file."""
        name = (
            (query.collection_id, self.indexed_digest(query, part.stored)) if part.stored else None
        )
        return name or part.image, query.recipe.reading

    def attached(self, query: Query, part: QueryRegion, digest: str) -> bytes:
        if part.saved:
            return read_copy(self._store, query.collection_id, part.saved, digest)
        return query.files[digest]

    def file(self, query: Query, part: QueryRegion) -> bytes:
        """That of a stored image only if it still shows what was indexed."""
        if not (image := part.stored):
            return self.attached(query, part, part.image or "")
        changed = Conflict(
            f"{image.key!r} has changed or gone since it was indexed: index it again"
        )
        try:
            data = open_source(query.source, self._settings).read(image.key)
            if content_digest(data) == self.indexed_digest(query, image):
                return data
            # A file whose tags were edited has other bytes and the same pixels.
            method = query.recipe.method(next(iter(query.weights)))
            described = method.describe(decode(data, query.recipe.reading).trimmed())
            if described == self.signature(query, image, method.name):
                return data
        except Withheld:
            raise
        except (NotFound, BadImage):
            raise changed from None
        raise changed

    def picture(self, query: Query, part: QueryRegion, data: bytes | None = None) -> Picture:
        """`data` is its file, if the caller has read that."""
        return self._pictures.get(
            self.identity(query, part),
            lambda: decode(self.file(query, part) if data is None else data, query.recipe.reading),
        )

    def current(self, query: Query, part: QueryRegion) -> Picture:
        """As `picture`, but a file that has changed is refused even if its pixels are at hand."""
        return self.picture(query, part, self.file(query, part))

    def copies(
        self, query: Query, marks: Sequence[QueryMark]
    ) -> tuple[list[SavedMark], dict[str, bytes]]:
        """The marks as they are saved, and by digest the files that they name."""
        saved, files, digests = [], {}, dict[Hashable, str]()
        for mark in marks:
            if (picture := self.identity(query, mark)) not in digests:
                with naming(mark):
                    data = self.file(query, mark)
                files[digests.setdefault(picture, upload_digest(data))] = data
            if mark.mask:
                files[mark.mask] = self.attached(query, mark, mark.mask)
            saved.append(
                SavedMark(
                    image=digests[picture],
                    key=mark.stored.key if mark.stored else None,
                    indexed=self.indexed_digest(query, mark.stored) if mark.stored else None,
                    **mark.model_dump(include={"yes", "box", "mask", "polygon"}),
                )
            )
        return saved, files

    def region(self, query: Query, part: QueryRegion, picture: Picture) -> Mask | None:
        if part.polygon:
            return polygon_region(picture, part.polygon)
        return region(
            picture, part.box, self.attached(query, part, part.mask) if part.mask else None
        )
