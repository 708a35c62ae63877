"""A collection's record, and a consistent view of its index."""

from dataclasses import dataclass

from emdex.errors import NotFound
from emdex.index.manifest import Manifest, parse_manifest
from emdex.schema.collections import CollectionSettings, Schedule
from emdex.stores.base import Store
from emdex.stores.format import Record
from emdex.stores.transaction import Transaction, delete_all, read_record, read_records

COLLECTIONS = "collection/"
TRASH = "trash/"


class CollectionRecord(Record):
    name: str
    id: str  # never used again, so nothing of a deleted collection reaches its namesake
    settings: CollectionSettings
    schedule: Schedule | None = None
    jobs: list[str] = []  # the index job whose turn it is, then those that follow it
    last_indexed: float | None = None
    metadata_version: int = 0
    fields: list[str] = []


class Trash(Record):
    """Marks stored data that no collection owns, to be deleted from the time `after`."""

    after: float


def record_name(name: str) -> str:
    return COLLECTIONS + name.encode().hex()


def home(collection_id: str) -> str:
    return f"data/{collection_id}/"


def manifest_name(collection_id: str) -> str:
    return home(collection_id) + "manifest"


def unknown(name: str) -> NotFound:
    return NotFound(f"there is no collection called {name!r}")


def require(transaction: Transaction, name: str) -> CollectionRecord:
    record = transaction.get(record_name(name), CollectionRecord)
    if record is None:
        raise unknown(name)
    return record


def save(transaction: Transaction, record: CollectionRecord) -> None:
    transaction.put(record_name(record.name), record)


def all_records(store: Store) -> list[CollectionRecord]:
    return list(read_records(store, store.names(COLLECTIONS), CollectionRecord).values())


def save_manifest(
    transaction: Transaction, collection_id: str, old: Manifest, new: Manifest
) -> None:
    """Replaced segments go in the same step; a search that misses one starts again."""
    if new != old:
        transaction.put(manifest_name(collection_id), new.but(version=old.version + 1))
        transaction.delete(*(home(collection_id) + name for name in old.blobs() - new.blobs()))


def empty_trash(store: Store) -> None:
    for name, trash in read_records(store, store.names(TRASH), Trash).items():
        if trash.after <= store.now():
            delete_all(store, home(name.removeprefix(TRASH)))
            store.commit({}, {name: None})


@dataclass(frozen=True)
class Snapshot:
    record: CollectionRecord
    manifest: Manifest


def snapshot(store: Store, name: str) -> Snapshot:
    record = read_record(store, record_name(name), CollectionRecord)
    value = store.read([manifest_name(record.id)])[0] if record else None
    if record is None or value is None:
        raise unknown(name)
    return Snapshot(record, parse_manifest(value, manifest_name(record.id)))
