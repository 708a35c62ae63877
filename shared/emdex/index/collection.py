"""A collection's record, and a consistent view of its index."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from emdex.errors import Corrupt, NotFound
from emdex.index.manifest import Manifest, parse_manifest
from emdex.schema.collections import CollectionSettings, Schedule
from emdex.stores.base import Store
from emdex.stores.format import Record
from emdex.stores.transaction import (
    Transaction,
    delete_all,
    read_record,
    read_records,
    sound_records,
)

COLLECTIONS = "collection/"
TRASH = "trash/"


class MaterialEntry(Record):
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]  # new whenever it is saved
    yes: int
    no: int


class CollectionRecord(Record):
    name: str
    id: str  # never used again, so nothing of a deleted collection reaches its namesake
    settings: CollectionSettings
    schedule: Schedule | None = None
    jobs: list[str] = []  # the index job whose turn it is, then those that follow it
    last_indexed: float | None = None
    metadata_version: int = 0
    fields: list[str] = []
    materials: dict[str, MaterialEntry] = {}


class Trash(Record):
    """Marks stored data that no collection owns, to be deleted from the time `after`."""

    after: float


def record_name(name: str) -> str:
    return COLLECTIONS + name.encode().hex()


def turn_name(name: str) -> str:
    return "turn/" + name.encode().hex()


def data_path(collection_id: str) -> str:
    return f"data/{collection_id}/"


def manifest_name(collection_id: str) -> str:
    return data_path(collection_id) + "manifest"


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
    """Those that are not damaged."""
    return list(sound_records(store, store.names(COLLECTIONS), CollectionRecord).values())


def all_names(store: Store) -> list[str]:
    return [bytes.fromhex(n.removeprefix(COLLECTIONS)).decode() for n in store.names(COLLECTIONS)]


def save_manifest(
    transaction: Transaction, collection_id: str, old: Manifest, new: Manifest
) -> None:
    """Replaced segments go in the same step; a search that misses one starts again."""
    if new != old:
        transaction.put(manifest_name(collection_id), new.replace(version=old.version + 1))
        transaction.delete(*(data_path(collection_id) + name for name in old.blobs() - new.blobs()))


def empty_trash(store: Store) -> None:
    for name, trash in sound_records(store, store.names(TRASH), Trash).items():
        if trash.after <= store.now():
            delete_all(store, data_path(name.removeprefix(TRASH)))
            store.commit({}, {name: None})


def trash_ownerless(store: Store) -> None:
    """Find what a damaged record left when it was deleted. Another such record may own any of it,
    so nothing is done while there is one."""
    ids = list[str]()
    while first := store.names("data/", after=data_path(ids[-1]) + "~" if ids else "", limit=1):
        ids.append(first[0].split("/")[1])
    # In this order, since an import passes from the trash to a record.
    owned = {name.removeprefix(TRASH) for name in store.names(TRASH)}
    with suppress(Corrupt):
        records = read_records(store, store.names(COLLECTIONS), CollectionRecord).values()
        ownerless = set(ids) - owned - {record.id for record in records}
        store.commit({}, {TRASH + each: Trash(after=0).to_bytes() for each in ownerless})


@dataclass(frozen=True)
class Snapshot:
    record: CollectionRecord
    manifest: Manifest

    def names_the_same(self, other: "Snapshot") -> bool:
        """Whether both are made of the same stored values."""
        return (self.manifest, self.record.materials) == (other.manifest, other.record.materials)


def read_snapshot(store: Store, name: str) -> Snapshot:
    record = read_record(store, record_name(name), CollectionRecord)
    if record is None:
        raise unknown(name)
    path = manifest_name(record.id)
    if value := store.read([path])[0]:
        return Snapshot(record, parse_manifest(value, path))
    if read_record(store, record_name(name), CollectionRecord) != record:  # deleted meanwhile
        return read_snapshot(store, name)
    raise Corrupt(f"{path} is missing: restore the collection or build it anew")
