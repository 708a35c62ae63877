"""Metadata, kept in shards apart from the segments, so that it outlives them.

An image's fields come from its key, from joined rows and from what was set for it, and each of
these beats the one before. A joined row belongs to a value of a field, such as one `sku`, and is
looked up when it is needed, so that it also applies to the images that get that value later.
"""

import secrets
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from cachetools import LRUCache, cached
from pydantic import Field
from xxhash import xxh3_64_intdigest

from emdex.errors import InvalidRequest
from emdex.index import collection
from emdex.index.collection import CollectionRecord
from emdex.index.key_pattern import key_pattern
from emdex.limits import MAX_FIELDS
from emdex.schema.collections import Fields, Value
from emdex.schema.filters import Filters, field_named
from emdex.schema.metadata import Notation
from emdex.stores.base import Store
from emdex.stores.format import Record
from emdex.stores.transaction import Transaction, read_record, read_records
from emdex.values import row_name

SHARDS = 1024
OWN = ""  # in place of a join's field, for what was set by key
_REMEMBERED_KEYS = 250_000

Entries = dict[str, dict[str, Any]]
Changes = Mapping[str, Mapping[str, Value | None]]


class Shard(Record):
    entries: Entries = {}  # by key
    joined: dict[str, Entries] = {}  # by the join's field, then by its value

    def of(self, join: str) -> Entries:
        return self.entries if join == OWN else self.joined.get(join, {})

    def __len__(self) -> int:
        return len(self.entries) + sum(map(len, self.joined.values()))


class Summary(Record):
    """What the shards hold. Format 1 has none until its metadata first changes."""

    # A shard's stamp is drawn anew whenever it is written, so that readers take only those again.
    stamps: list[int] = Field([0] * SHARDS, min_length=SHARDS, max_length=SHARDS)
    # By join, in the order in which they apply and with OWN last: how many entries have each field.
    counts: dict[str, dict[str, int]] = {OWN: {}}
    notation: dict[str, Notation] = {}

    @property
    def fields(self) -> list[str]:
        return sorted({field for counts in self.counts.values() for field in counts})

    def counting(self, counts: Mapping[str, Mapping[str, int]]) -> "Summary":
        """A join comes after those that give its field."""
        held = {join: dict(+Counter(counts[join])) for join in sorted(counts)}
        joins = [join for join in held if held[join] and join != OWN]
        givers = {join: [other for other in joins if join in held[other]] for join in joins}
        try:
            order = [*TopologicalSorter(givers).static_order(), OWN]
        except CycleError as error:
            circle = " and ".join(sorted(set(error.args[1])))
            raise InvalidRequest(f"a join on {circle} would set the field that it is on") from None
        summary = self.replace(counts={join: held.get(join, {}) for join in order})
        kept = self.notation.keys() & summary.fields
        return summary.replace(notation={field: self.notation[field] for field in sorted(kept)})


_parsed: LRUCache[tuple[str, int], Shard] = LRUCache(
    _REMEMBERED_KEYS, getsizeof=lambda shard: min(len(shard) + 4, _REMEMBERED_KEYS)
)
_remembering = threading.Lock()


def shards_path(collection_id: str) -> str:
    return collection.data_path(collection_id) + "metadata/"


def _summary_name(collection_id: str) -> str:
    return shards_path(collection_id) + "summary"


def _shard_name(collection_id: str, number: int) -> str:
    return f"{shards_path(collection_id)}{number:04}"


def _number(key: str) -> int:
    return xxh3_64_intdigest(key.encode()) % SHARDS


@cached(LRUCache(maxsize=64), lock=threading.Lock())
def read_summary(store: Store, collection_id: str, version: int) -> Summary:
    """That of this version of the metadata, or of a later one."""
    return (version and read_record(store, _summary_name(collection_id), Summary)) or Summary()


def read_shards(
    store: Store, collection_id: str, numbers: Sequence[int]
) -> Iterator[tuple[int, Shard]]:
    for start in range(0, len(numbers), 32):
        names = {_shard_name(collection_id, n): n for n in numbers[start : start + 32]}
        found = read_records(store, list(names), Shard)
        yield from ((number, found.get(name, Shard())) for name, number in names.items())


def _counted(store: Store, collection_id: str, summary: Summary) -> Summary:
    counts = defaultdict[str, Counter[str]](Counter)
    for _, shard in read_shards(store, collection_id, range(SHARDS)):
        for join in (OWN, *shard.joined):
            counts[join].update(field for fields in shard.of(join).values() for field in fields)
    return summary.counting(counts)


def recounted(store: Store, record: CollectionRecord) -> CollectionRecord:
    """For an import, whose shards may have been exported while they were being written."""
    if not record.metadata_version:
        return record
    name = _summary_name(record.id)
    summary = _counted(store, record.id, read_record(store, name, Summary) or Summary())
    store.commit({}, {name: summary.to_bytes()}, grows=True)
    return record.replace(fields=summary.fields)


def _in_turn(transaction: Transaction, name: str) -> CollectionRecord:
    """Every change of metadata also changes the collection's record, so all of them collide."""
    transaction.queue(collection.turn_name(name))
    return collection.require(transaction, name)


def write_metadata(
    transaction: Transaction,
    name: str,
    changes: Changes,
    join: str = OWN,
    notation: Mapping[str, Notation] | None = None,
) -> None:
    """`changes` are by key, or by `row_name` for a join."""
    record = _in_turn(transaction, name)
    summary = transaction.get(_summary_name(record.id), Summary)
    if summary is None:
        summary = Summary()
        if record.metadata_version:
            summary = _counted(transaction.store, record.id, summary)
    by_shard = defaultdict(list)
    for key in changes:
        by_shard[_number(key)].append(key)
    transaction.watch([_shard_name(record.id, number) for number in by_shard])
    counts, stamps = Counter(summary.counts.get(join, {})), list(summary.stamps)
    for number, keys in by_shard.items():
        shard = transaction.get(_shard_name(record.id, number), Shard) or Shard()
        entries = dict(shard.of(join))
        for key in keys:
            old = entries.pop(key, {})
            merged = {**old, **changes[key]}
            if fields := {field: value for field, value in merged.items() if value is not None}:
                entries[key] = fields
            counts.subtract(old.keys() - fields.keys())
            counts.update(fields.keys() - old.keys())
        new = {"entries": entries} if join == OWN else {"joined": {**shard.joined, join: entries}}
        transaction.put(_shard_name(record.id, number), shard.replace(**new))
        stamps[number] = secrets.randbits(40)
    summary = summary.replace(stamps=stamps, notation={**summary.notation, **(notation or {})})
    summary = summary.counting({**summary.counts, join: counts})
    if len(summary.fields) > MAX_FIELDS:
        raise InvalidRequest(f"a collection has at most {MAX_FIELDS} metadata fields")
    transaction.put(_summary_name(record.id), summary)
    version = record.metadata_version + 1
    collection.save(transaction, record.replace(metadata_version=version, fields=summary.fields))


def move_metadata(transaction: Transaction, name: str, renamed: Mapping[str, str]) -> None:
    """Give each old key's fields to its new key, which keeps any others that it has."""
    if not renamed or not (record := _in_turn(transaction, name)).metadata_version:
        return
    names = {old: _shard_name(record.id, _number(old)) for old in renamed}
    transaction.watch(list(set(names.values())))
    shards = {name: transaction.get(name, Shard) or Shard() for name in set(names.values())}
    changes: dict[str, Mapping[str, Value | None]] = {}
    for old, new in renamed.items():
        if fields := shards[names[old]].entries.get(old):
            changes |= {old: dict.fromkeys(fields), new: fields}
    if changes:
        write_metadata(transaction, name, changes)


def _shards(
    store: Store, collection_id: str, summary: Summary, numbers: Collection[int]
) -> dict[int, Shard]:
    marks = {n: (_shard_name(collection_id, n), summary.stamps[n]) for n in numbers}
    with _remembering:
        found = {number: _parsed[mark] for number, mark in marks.items() if mark in _parsed}
    read = dict(read_shards(store, collection_id, [n for n in numbers if n not in found]))
    with _remembering:
        _parsed.update({marks[number]: shard for number, shard in read.items()})
    return found | read


def read_metadata(store: Store, record: CollectionRecord, keys: Sequence[str]) -> list[Fields]:
    """For each key, all its fields."""
    pattern = record.settings.key_pattern
    found: list[Fields] = [{**key_pattern(pattern).match(key)} if pattern else {} for key in keys]
    if not record.metadata_version:
        return found
    summary = read_summary(store, record.id, record.metadata_version)

    def looked_up(join: str, names: Sequence[str]) -> list[Fields]:
        numbers = list(map(_number, names))
        shards = _shards(store, record.id, summary, set(numbers))
        return [shards[n].of(join).get(name, {}) for n, name in zip(numbers, names, strict=True)]

    own = looked_up(OWN, keys)
    for join in list(summary.counts)[:-1]:
        values = (
            mine.get(join, fields.get(join, "")) for mine, fields in zip(own, found, strict=True)
        )
        for fields, row in zip(found, looked_up(join, list(map(row_name, values))), strict=True):
            fields.update(row)
    return [fields | mine for fields, mine in zip(found, own, strict=True)]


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
