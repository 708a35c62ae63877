"""The pictures that a query names, read from their source or the store and kept for a while."""

import math
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO, Generic, TypeVar

from cachetools import LRUCache

from emdex.emd.signature import Mask, Signature
from emdex.errors import BadImage, Conflict, InvalidRequest, NotFound, Withheld
from emdex.images.excerpt import is_excerpt, read_excerpt, write_excerpt
from emdex.images.file import PictureFile, open_picture
from emdex.images.page import Page, check_box
from emdex.images.picture import Box, Picture, Reading
from emdex.images.polygon import polygon_box, polygon_region
from emdex.images.region import mask_box, region
from emdex.index.lookup import path_of
from emdex.index.materials import SavedMark, read_copy, upload_digest
from emdex.index.reuse import bytes_if_small, content_digest
from emdex.methods.clustered import CONTEXT
from emdex.search.cache import LoadedSegment, SegmentCache
from emdex.search.tasks import Query, QueryMark, QueryRegion, StoredImage
from emdex.settings import Settings
from emdex.sources import open_source
from emdex.stores.base import Store

T = TypeVar("T")

_PICTURE_BYTES = 32 << 20
_HASHED = 1 << 20  # bytes; a larger file is hashed again only if its token has changed
_KEPT_WHOLE = 8 << 20  # bytes; of a larger file, a saved material keeps only excerpts
_DECODED_ONCE = 4096**2  # pixels
_ALIGNMENT = 16  # working pixels: a window's cells are those of the whole page


class SharedCache(Generic[T]):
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


def around(page: Page, box: Box) -> Box:
    """The box with the surroundings that its features depend on."""
    x, y, w, h = page.to_working(box)
    left, top, *_ = page.to_working(page.content)
    starts = [
        max(origin + (start - origin - CONTEXT) // _ALIGNMENT * _ALIGNMENT, min(origin, start))
        for start, origin in ((x, left), (y, top))
    ]
    right, bottom = map(min, (x + w + CONTEXT, y + h + CONTEXT), page.working_size)
    return page.to_original((starts[0], starts[1], right - starts[0], bottom - starts[1]))


class Pictures:
    def __init__(self, store: Store, cache: SegmentCache, settings: Settings) -> None:
        self._store, self._cache, self._settings = store, cache, settings
        self._pictures = SharedCache[Picture](_PICTURE_BYTES, lambda p: p.pixels.nbytes + 1024)
        self._digests = SharedCache[str](4096)
        # A large PNG or JPEG has to be decoded whole for any region of it.
        self._decoded = SharedCache[tuple[PictureFile, threading.Lock]](1)

    def segment(self, query: Query, image: StoredImage) -> LoadedSegment:
        segment = self._cache.get(path_of(query.collection_id, image.segment))
        segment.table(query.recipe.method(next(iter(query.weights))))
        return segment

    def signature(self, query: Query, part: QueryRegion, method: str) -> Signature | None:
        """The stored one, if the part is a stored image's whole page or one of its places."""
        if not part.stored or part.mask or part.polygon or part.pixel_size:
            return None
        segment, wanted = self.segment(query, part.stored), (part.page, *(part.box or (0,) * 4))
        first, end = segment.starts[part.stored.number : part.stored.number + 2]
        for row in (segment.places[first:end, : len(wanted)] == wanted).all(axis=1).nonzero()[0]:
            if part.box is None or part.box[2]:
                return segment.table(query.recipe.method(method)).table[first + row]
        return None

    def indexed_digest(self, query: Query, image: StoredImage) -> str:
        digests = self._cache.get(path_of(query.collection_id, image.segment)).digests
        return str(digests[image.number].decode())

    def _pixel_size(self, query: Query, part: QueryRegion) -> float | None:
        """The part's own, or else the one that metadata gave when its image was indexed."""
        if part.pixel_size or not (part.stored and query.recipe.reading.pixel_size):
            return part.pixel_size
        segment = self.segment(query, part.stored)
        return segment.place(segment.starts[part.stored.number]).given_size or None

    def origin(self, query: Query, part: QueryRegion) -> Hashable:
        """Equal for parts of the same file. It reads none."""
        if part.stored:
            return query.collection_id, self.indexed_digest(query, part.stored)
        return part.image

    def identity(self, query: Query, part: QueryRegion) -> Hashable:
        """Equal for parts for which `picture` gives the same."""
        reading = query.recipe.reading
        window = (part.box, part.mask, part.polygon) if reading.tile else None
        return self.origin(query, part), reading, part.page, self._pixel_size(query, part), window

    def attached(self, query: Query, part: QueryRegion, digest: str) -> bytes:
        if part.saved:
            return read_copy(self._store, query.collection_id, part.saved, digest)
        return query.files[digest]

    @contextmanager
    def content(self, query: Query, part: QueryRegion) -> Iterator[bytes | BinaryIO]:
        """That of a stored image only if it still shows what was indexed."""
        if not (image := part.stored):
            yield self.attached(query, part, part.image or "")
            return
        with ExitStack() as stack:
            try:
                source = open_source(query.source, self._settings)
                content = bytes_if_small(stack.enter_context(source.open(image.key)), _HASHED)
                token = None if isinstance(content, bytes) else source.token(image.key)
                same = self._is_as_indexed(query, part, image, content, token)
            except Withheld:
                raise
            except (NotFound, BadImage):
                same = False
            if not same:
                raise Conflict(
                    f"{image.key!r} has changed or gone since it was indexed: index it again"
                )
            yield content

    def _is_as_indexed(
        self,
        query: Query,
        part: QueryRegion,
        image: StoredImage,
        content: bytes | BinaryIO,
        token: str | None,
    ) -> bool:
        segment = self._cache.get(path_of(query.collection_id, image.segment))
        if token is None:
            digest = content_digest(content)
        elif f"{segment.tokens[image.number]} ".startswith(f"{token} "):
            return True
        else:
            name = query.source, image.key, token
            digest = self._digests.get(name, lambda: content_digest(content))
        if digest == self.indexed_digest(query, image):
            return True
        # A photo whose tags were edited has other bytes and the same pixels.
        method = query.recipe.method(next(iter(query.weights)))
        stored = self.signature(query, QueryRegion(stored=image, page=part.page), method.name)
        size = self._pixel_size(query, QueryRegion(stored=image))
        file = open_picture(content, query.recipe.reading, size)
        if stored is None or part.page >= len(file.pages) or file.page(part.page).tiled:
            return False
        return method.describe(file.read(part.page).trimmed()) == stored

    @contextmanager
    def opened(
        self, name: Hashable, content: bytes | BinaryIO, reading: Reading, size: float | None = None
    ) -> Iterator[PictureFile]:
        """`name` is equal for equal content."""
        file = open_picture(content, reading, size)
        first = file.pages[0]
        if first.piecewise or not reading.tile or math.prod(first.size) < _DECODED_ONCE:
            yield file
            return

        def in_memory() -> tuple[PictureFile, threading.Lock]:
            return open_picture(bytes_if_small(content, math.inf), reading, size), threading.Lock()

        file, turn = self._decoded.get((name, reading, size), in_memory)
        with turn:
            yield file

    @contextmanager
    def file(self, query: Query, part: QueryRegion) -> Iterator[PictureFile]:
        name, size = self.origin(query, part), self._pixel_size(query, part)
        with (
            self.content(query, part) as content,
            self.opened(name, content, query.recipe.reading, size) as file,
        ):
            yield file

    def check(self, query: Query, part: QueryRegion) -> None:
        """Refuse a stored image whose file has changed, even if its old pixels are at hand."""
        if part.stored:
            with self.content(query, part):
                pass

    def picture(self, query: Query, part: QueryRegion) -> Picture:
        """The part's page, or of one that is cut into places, the surroundings of its region."""

        def read() -> Picture:
            if not part.stored and is_excerpt(data := self.attached(query, part, part.image or "")):
                return read_excerpt(data, query.recipe.reading)
            with self.file(query, part) as file:
                return self._window(query, part, file)

        return self._pictures.get(self.identity(query, part), read)

    def _window(self, query: Query, part: QueryRegion, file: PictureFile) -> Picture:
        page, box = file.page(part.page), part.box
        if not page.tiled:
            return file.read(part.page)
        if part.mask:
            box = mask_box(self.attached(query, part, part.mask), page.size)
        elif part.polygon:
            box = polygon_box(part.polygon)
        elif box:
            check_box(box, page.size)
        return file.read(part.page, box and around(page, box))

    def region(self, query: Query, part: QueryRegion, picture: Picture) -> Mask | None:
        if part.polygon:
            return polygon_region(picture, part.polygon)
        return region(
            picture, part.box, self.attached(query, part, part.mask) if part.mask else None
        )

    def _copy(self, query: Query, mark: QueryMark) -> bytes:
        with self.content(query, mark) as content:
            data = bytes_if_small(content, _KEPT_WHOLE)
            if isinstance(data, bytes) and (len(data) <= _KEPT_WHOLE or is_excerpt(data)):
                return data
        picture = self.picture(query, mark)
        with self.file(query, mark) as file:
            return write_excerpt(file, mark.page, picture)

    def copies(
        self, query: Query, marks: Sequence[QueryMark]
    ) -> tuple[list[SavedMark], dict[str, bytes]]:
        """The marks as they are saved, and by digest the files that they name."""
        saved, files, digests = [], {}, dict[Hashable, str]()
        for mark in marks:
            if (picture := self.identity(query, mark)) not in digests:
                with naming(mark):
                    data = self._copy(query, mark)
                files[digests.setdefault(picture, upload_digest(data))] = data
            if mark.mask:
                files[mark.mask] = self.attached(query, mark, mark.mask)
            saved.append(
                SavedMark(
                    image=digests[picture],
                    indexed=self.indexed_digest(query, mark.stored) if mark.stored else None,
                    pixel_size=self._pixel_size(query, mark),
                    **mark.model_dump(include={"yes", "key", "page", "box", "mask", "polygon"}),
                )
            )
        return saved, files
