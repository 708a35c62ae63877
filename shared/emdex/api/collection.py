"""A collection: the index of one source."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from emdex import operations as op
from emdex.api.job import Job
from emdex.api.options import CollectionChanges, Filtered, Matching, SearchOptions
from emdex.api.part import Part, part_data, plain
from emdex.api.protocols import LibraryLike
from emdex.api.results import Explanation, Hits
from emdex.errors import InvalidRequest
from emdex.limits import MAX_KEY_PAGE, MAX_PAGE
from emdex.operations import A, Operation
from emdex.paths import expanded
from emdex.schema.base import OfCollection
from emdex.schema.collections import (
    CollectionInfo,
    ImageEntry,
    MetadataReport,
    Schedule,
    SetMetadata,
)
from emdex.schema.search import SearchQuery, SignatureData
from emdex.sources.location import normalise

if TYPE_CHECKING:
    from emdex.emd.signature import Signature
    from emdex.images.encoding import ImageLike
    from emdex.tables.metadata import CsvOptions, CsvReport

_METADATA_AT_ONCE = 100_000


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    """None asks for an option's default."""
    return {name: plain(value) for name, value in options.items() if value is not None}


def _signature(data: SignatureData) -> Signature:
    import numpy as np

    from emdex.emd.signature import Signature

    return Signature(np.array(data.centers), np.array(data.weights))


class Collection:
    def __init__(self, library: LibraryLike, name: str) -> None:
        self._library = library
        self.name = name

    def __repr__(self) -> str:
        return f"<collection {self.name!r}>"

    def __len__(self) -> int:
        return self.info().images

    def __bool__(self) -> bool:
        return True

    def _call(self, operation: Operation[Any, A], **fields: Any) -> A:
        request = operation.request.checked(collection=self.name, **fields)
        return self._library.backend.call(operation, request)

    def info(self) -> CollectionInfo:
        """Its settings, size, schedule and state."""
        return self._call(op.GET_COLLECTION)

    def update(self, **changes: Unpack[CollectionChanges]) -> Self:
        """Change settings or the source. The next index run applies them; until it has ended,
        searches use the index as it is."""
        fields = plain(changes)
        if "source" in changes:
            fields["source"] = normalise(changes["source"])
        self._call(op.UPDATE_COLLECTION, **fields)
        return self

    def delete(self) -> None:
        """Drop the index, its metadata and its schedule. The pictures are never touched."""
        self._call(op.DELETE_COLLECTION)

    def index(self, keys: Iterable[str] | None = None, *, allow_removal: bool = False) -> Job:
        """Bring the index in line with the source, or just these keys. Returns at once.

        The job fails, and removes nothing, if it would lose more than half of the indexed images,
        unless `allow_removal` is set. With `keys`, that permission covers only those.
        """
        several = [keys] if isinstance(keys, str | Path) else keys
        named = None if several is None else plain(list(several))
        return Job(
            self._library, self._call(op.SUBMIT_INDEX, keys=named, allow_removal=allow_removal)
        )

    def schedule(self, cron: str, timezone: str = "UTC") -> Schedule:
        """Index on a schedule, which `emdex serve` or `emdex scheduler` fires."""
        return self._call(op.SET_SCHEDULE, cron=cron, timezone=timezone)

    def unschedule(self) -> None:
        self._call(op.CLEAR_SCHEDULE)

    def search(self, *parts: Part | ImageLike, **options: Unpack[SearchOptions]) -> Hits:
        """The `k` images (10 by default) nearest to the parts: exact, ties in order of key."""
        reply = self._call(op.SEARCH, parts=part_data(parts), **_given(options))
        return Hits(self, reply.hits, reply.version)

    def submit_searches(
        self, searches: Iterable[Part | list[Part]], **options: Unpack[SearchOptions]
    ) -> Job:
        """Run searches, each a part or a list of parts, as a job; see `Job.results`."""
        queries = [
            SearchQuery.checked(
                parts=part_data(parts if isinstance(parts, list | tuple) else [parts]),
                **_given(options),
            )
            for parts in searches
        ]
        return Job(self._library, self._call(op.SUBMIT_SEARCHES, searches=queries))

    def explain(
        self, key: str, *parts: Part, method: str | None = None, **options: Unpack[Matching]
    ) -> Explanation:
        """The image's distance from the parts, and where in it each part's mass went."""
        fields = {"key": plain(key), "parts": part_data(parts), "method": method, **_given(options)}
        return Explanation.of(self, plain(key), self._call(op.EXPLAIN, **fields))

    def coverage(
        self,
        part: Part,
        tolerance: float | None = None,
        *,
        method: str | None = None,
        **options: Unpack[Filtered],
    ) -> dict[str, float]:
        """By key, the estimated share of each image that shows the part's texture."""
        fields = _given({"tolerance": tolerance, "method": method, **options})
        return self._call(op.COVERAGE, part=part_data([part])[0], **fields).shares

    def signature(self, key: str, method: str | None = None) -> Signature:
        """The stored signature of an image."""
        return _signature(self._call(op.SIGNATURE, key=plain(key), method=method))

    def describe(self, part: Part, method: str | None = None) -> Signature:
        """The signature that a part searches with, before its fraction scales the weights."""
        return _signature(self._call(op.DESCRIBE, part=part_data([part])[0], method=method))

    def scale(self, method: str | None = None) -> float:
        """D of the ground distance; for `haar` and `moments`, their divisor in a fusion."""
        return self._call(op.SCALE, method=method).scale

    def keys(self, prefix: str = "") -> list[str]:
        """The keys of the indexed images, in order."""
        keys: list[str] = []
        while True:
            after = keys[-1] if keys else ""
            page = self._call(op.LIST_KEYS, prefix=prefix, after=after, limit=MAX_KEY_PAGE).keys
            keys += page
            if len(page) < MAX_KEY_PAGE:
                return keys

    def images(self, prefix: str = "") -> Iterator[ImageEntry]:
        """The indexed images in order of key, each with `key` and `metadata`."""
        after = ""
        while True:
            page = self._call(op.LIST_IMAGES, prefix=prefix, after=after, limit=MAX_PAGE).images
            yield from page
            if len(page) < MAX_PAGE:
                return
            after = page[-1].key

    def thumbnail(self, key: str, side: int = 320) -> bytes:
        """A small, upright picture of a stored image, which any browser can show."""
        return self._call(op.THUMBNAIL, key=plain(key), side=side).content

    def set_metadata(self, metadata: Mapping[str, Mapping[str, Any]]) -> MetadataReport:
        """Set fields by key; others stay, and None removes one. Reports keys not in the index."""
        if not isinstance(metadata, Mapping):
            raise InvalidRequest("metadata has the form {key: {field: value}}")
        items, requests = iter(metadata.items()), list[SetMetadata]()
        while (some := dict(islice(items, _METADATA_AT_ONCE))) or not requests:
            requests.append(SetMetadata.checked(collection=self.name, metadata=plain(some)))
        reports = [self._library.backend.call(op.SET_METADATA, request) for request in requests]
        return MetadataReport(
            updated=sum(report.updated for report in reports),
            unknown=[key for report in reports for key in report.unknown],
        )

    def load_metadata(
        self, path: str | os.PathLike[str], **options: Unpack[CsvOptions]
    ) -> CsvReport:
        """Set metadata from a CSV file as a spreadsheet saves it. A faulty file changes nothing."""
        from emdex.tables.metadata import read_metadata
        from emdex.tables.names import Names

        info = self.info()
        names = Names(self.keys(), info.settings.source)
        metadata, report = read_metadata(Path(path), names, info.fields, options)
        self.set_metadata(metadata)
        return report

    def verify(self) -> list[str]:
        """What is damaged or missing in the stored index; empty if nothing is."""
        return self._call(op.VERIFY).faults

    def check_source(self) -> None:
        """Raise unless every query worker can list the source and read its first indexed image."""
        self._call(op.CHECK_SOURCE)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the index, settings, metadata and schedule to one file, whole or not at all."""
        target = expanded(path)
        partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
        try:
            with partial.open("wb") as file:
                file.writelines(self._library.backend.export(OfCollection(collection=self.name)))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        except OSError as error:
            raise InvalidRequest(f"cannot write {target}: {error.strerror}") from None
        finally:
            partial.unlink(missing_ok=True)
