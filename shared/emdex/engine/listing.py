"""Listing a collection's images, and their metadata."""

import threading
from bisect import bisect_right
from collections import Counter
from functools import cached_property, partial
from itertools import chain, compress, groupby
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from emdex.emd.signature import Indices
from emdex.engine.context import Deployment
from emdex.index.collection import CollectionRecord, Snapshot, read_snapshot
from emdex.index.fields import UNSET, FieldIndex, as_number, field_index
from emdex.index.lookup import locate, on_newest, path_of
from emdex.index.metadata import (
    OWN,
    Changes,
    checked_filters,
    fields_in_use,
    read_metadata,
    write_metadata,
)
from emdex.index.segment import read_catalog
from emdex.schema import metadata as schema
from emdex.schema.collections import ImageEntry, MetadataReport, Value
from emdex.schema.filters import field_named
from emdex.search.conditions import stored
from emdex.search.coordinator import thumbnail_url
from emdex.search.filters import passing
from emdex.stores.base import Store
from emdex.stores.transaction import transact
from emdex.values import folded, row_name


class _Files:
    """The keys of a collection, each once and in order."""

    def __init__(self, keys: list[str]) -> None:
        self.keys = keys

    @cached_property
    def folded(self) -> NDArray[Any]:
        return np.array(list(map(folded, self.keys)), np.dtypes.StringDType())


@cached(
    LRUCache(maxsize=2),
    key=lambda store, snapshot: (store, snapshot.record.id, snapshot.manifest.version),
    lock=threading.Lock(),
)
def _files(store: Store, snapshot: Snapshot) -> _Files:
    live = chain.from_iterable(
        compress(
            read_catalog(store, path_of(snapshot.record.id, entry)).keys,
            entry.live()[: entry.images].tolist(),
        )
        for entry in snapshot.manifest.live.segments
    )
    return _Files([key for key, _ in groupby(sorted(live))])


def sorted_keys(store: Store, snapshot: Snapshot) -> list[str]:
    return _files(store, snapshot).keys


def _field(store: Store, record: CollectionRecord, name: str) -> FieldIndex:
    return field_index(store, record.id, record.settings.key_pattern, record.metadata_version, name)


def _chosen(store: Store, snapshot: Snapshot, files: _Files, request: schema.Listing) -> Indices:
    """The places of the files that pass."""
    filters = checked_filters(snapshot.record, request)
    (mask,) = passing(filters, partial(_field, store, snapshot.record), [files])
    places = np.arange(len(files.keys)) if mask is None else np.flatnonzero(mask)
    if piece := folded(request.contains):
        places = places[np.strings.find(files.folded, piece)[places] >= 0]
    return places


def _key_page(store: Store, snapshot: Snapshot, request: schema.ListImages) -> schema.KeyPage:
    files = _files(store, snapshot)
    places = _chosen(store, snapshot, files, request)
    first = int(places.searchsorted(bisect_right(files.keys, request.after))) + request.offset
    page = places[first : first + request.limit].tolist()
    return schema.KeyPage(keys=[files.keys[place] for place in page], total=len(places))


def list_keys(deployment: Deployment, request: schema.ListKeys) -> schema.KeyPage:
    store = deployment.store
    return on_newest(
        store, request.collection, lambda snapshot: _key_page(store, snapshot, request)
    )


def list_images(deployment: Deployment, request: schema.ListImages) -> schema.ImagePage:
    def described(snapshot: Snapshot) -> schema.ImagePage:
        page, url = _key_page(deployment.store, snapshot, request), thumbnail_url(snapshot.record)
        metadata = read_metadata(deployment.store, snapshot.record, page.keys)
        images = [
            ImageEntry(key=key, metadata=fields, thumbnail=url(key))
            for key, fields in zip(page.keys, metadata, strict=True)
        ]
        return schema.ImagePage(images=images, total=page.total)

    return on_newest(deployment.store, request.collection, described)


def list_values(deployment: Deployment, request: schema.ListValues) -> schema.ValuePage:
    store = deployment.store

    def counted(snapshot: Snapshot) -> schema.ValuePage:
        record, files = snapshot.record, _files(store, snapshot)
        field = _field(store, record, field_named(request.field, fields_in_use(record)))
        counts = np.bincount(field.codes(files)[_chosen(store, snapshot, files, request)], None, 1)
        missing, counts[UNSET] = int(counts[UNSET]), 0
        codes, each = np.flatnonzero(counts), field.vocabulary.each
        if piece := folded(request.matching):
            codes = codes[np.strings.find(each(folded)[codes], piece) >= 0]
        codes = codes[np.argsort(each(str)[codes])]
        by_number = each(as_number, float)[codes] if field.type == "number" else counts[codes]
        page = codes[np.lexsort((by_number, -counts[codes]))][request.offset :][: request.limit]
        return schema.ValuePage(
            field=field.name,
            type=field.type,
            values=[
                schema.ValueCount(value=field.value(code), images=int(counts[code]))
                for code in page.tolist()
            ],
            total=len(codes),
            missing=missing,
        )

    return on_newest(store, request.collection, counted)


def _as_stored(store: Store, record: CollectionRecord, typed: Changes) -> Changes:
    def read(name: str, value: Value | None) -> Value | None:
        return stored(_field(store, record, name), value) if isinstance(value, str) else value

    return {key: {f: read(f, value) for f, value in typed[key].items()} for key in typed}


def _keys_report(store: Store, keys: list[str], snapshot: Snapshot) -> MetadataReport:
    absent = np.ones(len(keys), np.bool_)
    segments = snapshot.manifest.live.segments
    for entry, which, rows in locate(store, snapshot.record.id, segments, keys):
        absent[which[rows < entry.images]] = False
    return MetadataReport(updated=int((~absent).sum()), unknown=list(compress(keys, absent)))


def _join_report(store: Store, join: str, names: list[str], snapshot: Snapshot) -> MetadataReport:
    field, images = _field(store, snapshot.record, join), Counter[str]()
    for code, count in enumerate(np.bincount(field.codes(_files(store, snapshot))).tolist()):
        images[row_name(field.texts[code] or "")] += count
    unknown = [name for name in names if not images[name]]
    return MetadataReport(updated=sum(images[name] for name in names), unknown=unknown)


def set_metadata(deployment: Deployment, request: schema.SetMetadata) -> MetadataReport:
    store, name, join = deployment.store, request.collection, OWN
    changes: Changes = request.metadata
    report = partial(_keys_report, store, list(changes))
    if request.typed:
        changes = _as_stored(store, read_snapshot(store, name).record, changes)
    if request.join:
        join = field_named(request.join, fields_in_use(read_snapshot(store, name).record))
        changes = {row_name(value): fields for value, fields in changes.items()}
        report = partial(_join_report, store, join, list(changes))
    transact(store, lambda t: write_metadata(t, name, changes, join, request.notation), grows=True)
    return on_newest(store, name, report)
