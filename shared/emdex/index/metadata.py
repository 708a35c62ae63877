"""Metadata, kept by key in shards apart from the segments, so that it outlives them."""

import re
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from cachetools import LRUCache
from xxhash import xxh3_64_intdigest

from emdex.errors import InvalidRequest
from emdex.index import collection
from emdex.index.collection import CollectionRecord
from emdex.limits import MAX_FIELDS
from emdex.schema.collections import Fields, Value
from emdex.schema.filters import Filters, field_named
from emdex.stores.base import Store
from emdex.stores.format import Record
from emdex.stores.transaction import Transaction, read_records

_SHARDS = 1024
_REMEMBERED_KEYS = 250_000


class Shard(Record):
    entries: dict[str, dict[str, Any]] = {}


_parsed: LRUCache[tuple[str, int], Shard] = LRUCache(
    _REMEMBERED_KEYS, getsizeof=lambda shard: min(len(shard.entries) + 4, _REMEMBERED_KEYS)
)
_remembering = threading.Lock()


def shards_path(collection_id: str) -> str:
    return collection.data_path(collection_id) + "metadata/"


def _shard_name(collection_id: str, key: str) -> str:
    return f"{shards_path(collection_id)}{xxh3_64_intdigest(key.encode()) % _SHARDS:04}"


def _in_turn(transaction: Transaction, name: str) -> CollectionRecord:
    """Every change of metadata also changes the collection's record, so all of them collide."""
    transaction.queue(collection.turn_name(name))
    return collection.require(transaction, name)


def write_metadata(
    transaction: Transaction, name: str, changes: Mapping[str, Mapping[str, Value | None]]
) -> None:
    record = _in_turn(transaction, name)
    named = {f for fields in changes.values() for f, value in fields.items() if value is not None}
    if len(known := named.union(record.fields)) > MAX_FIELDS:
        raise InvalidRequest(f"a collection has at most {MAX_FIELDS} metadata fields")
    by_shard = defaultdict(list)
    for key in changes:
        by_shard[_shard_name(record.id, key)].append(key)
    transaction.watch(list(by_shard))
    for shard_name, keys in by_shard.items():
        entries = dict((transaction.get(shard_name, Shard) or Shard()).entries)
        for key in keys:
            merged = {**entries.pop(key, {}), **changes[key]}
            if fields := {field: value for field, value in merged.items() if value is not None}:
                entries[key] = fields
        transaction.put(shard_name, Shard(entries=entries))
    version = record.metadata_version + 1
    collection.save(transaction, record.replace(metadata_version=version, fields=sorted(known)))


def move_metadata(transaction: Transaction, name: str, renamed: Mapping[str, str]) -> None:
    """Give each old key's fields to its new key, which keeps any others that it has."""
    if not renamed or not (record := _in_turn(transaction, name)).metadata_version:
        return
    names = {old: _shard_name(record.id, old) for old in renamed}
    transaction.watch(list(set(names.values())))
    shards = {name: transaction.get(name, Shard) or Shard() for name in set(names.values())}
    changes: dict[str, Mapping[str, Value | None]] = {}
    for old, new in renamed.items():
        if fields := shards[names[old]].entries.get(old):
            changes |= {old: dict.fromkeys(fields), new: fields}
    if changes:
        write_metadata(transaction, name, changes)


def _shards(store: Store, names: Collection[str], version: int) -> dict[str, Shard]:
    with _remembering:
        found = {name: _parsed[name, version] for name in names if (name, version) in _parsed}
    missing = [name for name in names if name not in found]
    read = read_records(store, missing, Shard) if missing else {}
    with _remembering:
        for name in missing:
            found[name] = _parsed[name, version] = read.get(name) or Shard()
    return found


def read_metadata(store: Store, record: CollectionRecord, keys: Sequence[str]) -> list[Fields]:
    """For each key, what the key pattern gives, overlaid with what was set."""
    pattern = record.settings.key_pattern
    found: list[Fields] = [{**key_pattern(pattern).match(key)} if pattern else {} for key in keys]
    if record.metadata_version:
        names = [_shard_name(record.id, key) for key in keys]
        shards = _shards(store, set(names), record.metadata_version)
        for key, name, fields in zip(keys, names, found, strict=True):
            fields.update(shards[name].entries.get(key, {}))
    return found


def field_values(store: Store, collection_id: str, field: str) -> Iterator[tuple[str, Value]]:
    """Each key that has this field set, with its value."""
    names = store.names(shards_path(collection_id))
    for start in range(0, len(names), 32):
        for shard in read_records(store, names[start : start + 32], Shard).values():
            for key, fields in shard.entries.items():
                if field in fields:
                    yield key, fields[field]


def fields_in_use(record: CollectionRecord) -> list[str]:
    pattern = record.settings.key_pattern
    return sorted({*record.fields, *(key_pattern(pattern).fields if pattern else [])})


def group_field(record: CollectionRecord, name: str | None) -> str | None:
    return name and field_named(name, fields_in_use(record))


def checked_filters(record: CollectionRecord, filters: Filters) -> Filters:
    """Just the filters of a request, with each field spelled as the collection has it."""
    fields = fields_in_use(record)
    where = {field_named(name, fields): condition for name, condition in filters.where.items()}
    if len(where) < len(filters.where):
        raise InvalidRequest("where names a field twice, in different letter case")
    return Filters.model_construct(prefix=filters.prefix, where=where)


_WILDCARD = re.compile(r"(\{[^{}]*\}|\*)")


class KeyPattern:
    """A field or a `*` stands for text within one folder or file name, up to the first place
    where the pattern's next text follows. The pattern matches the end of a key, from the start
    of any folder. Nothing is tried twice, so no pattern can make matching slow."""

    def __init__(self, pattern: str) -> None:
        lead, *rest = _WILDCARD.split(pattern)
        wildcards, texts = rest[::2], rest[1::2]
        self.fields = [wildcard[1:-1].strip() for wildcard in wildcards if wildcard != "*"]
        if (
            not self.fields
            or not all(self.fields)
            or len(set(self.fields)) < len(self.fields)
            or not all(texts[:-1])
            or re.search("[{}]", lead + "".join(texts))
        ):
            raise InvalidRequest(
                f"key_pattern {pattern!r} needs distinct fields in braces with text between them, "
                "as in '{sku}/{view}.*'"
            )
        steps = [
            ("[^/]*?" if wildcard == "*" else "([^/]+?)") + re.escape(text)
            for wildcard, text in zip(wildcards, texts, strict=True)
        ]
        body = "".join(f"(?>{step})" for step in steps[:-1]) + steps[-1]
        self._regex = re.compile(rf"(?:^|/){re.escape(lead)}{body}\Z", re.IGNORECASE)

    def match(self, key: str) -> dict[str, str]:
        found = self._regex.search(key)
        return dict(zip(self.fields, found.groups(), strict=True)) if found else {}


key_pattern = lru_cache(maxsize=64)(KeyPattern)
