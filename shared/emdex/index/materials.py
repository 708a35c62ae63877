"""Saved materials: their marks, and a copy of every picture and mask that those are on.

Copies are what lets a material be learned again under other settings, whatever has become of the
marked files. All values of one saving are immutable, and are replaced together.
"""

import hashlib
import zlib
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field

from emdex.errors import Conflict, Corrupt, NotFound, TooLarge
from emdex.index import collection
from emdex.index.collection import CollectionRecord, MaterialEntry, data_path
from emdex.index.segment import read_blob
from emdex.limits import MAX_MATERIAL_BYTES, MAX_MATERIALS
from emdex.schema.base import Box
from emdex.schema.search import Polygon
from emdex.stores.base import Store
from emdex.stores.format import Record, seal, unseal
from emdex.stores.transaction import Transaction, transact

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
_MARKS = "marks"
_MOST_INFLATED = 2 << 30


def upload_digest(data: bytes) -> str:
    """Cryptographic, since workers remember pictures by it on behalf of all callers."""
    return hashlib.sha256(data).hexdigest()


class SavedMark(Record):
    yes: bool
    image: Digest
    key: str | None  # of the stored image that it was made on
    indexed: str | None  # the digest that the index had for that image
    page: int = 0
    pixel_size: float | None = None  # in metres, if the file's own was not used
    box: Box | None
    mask: Digest | None
    polygon: Polygon | None


class SavedMarks(Record):
    marks: list[SavedMark]

    def files(self) -> set[str]:
        return {name for mark in self.marks for name in (mark.image, mark.mask) if name}


def material_path(entry: MaterialEntry) -> str:
    """Below its collection."""
    return f"material/{entry.id}/"


def entry_named(record: CollectionRecord, name: str) -> MaterialEntry:
    if name not in record.materials:
        known = ", ".join(map(repr, sorted(record.materials)[:20]))
        others = f"it has {known}" if known else "none is saved yet"
        raise NotFound(f"{record.name!r} has no material called {name!r}: {others}")
    return record.materials[name]


def read_marks(store: Store, collection_id: str, entry: MaterialEntry) -> SavedMarks:
    name = data_path(collection_id) + material_path(entry) + _MARKS
    return SavedMarks.from_bytes(read_blob(store, name), name)


def read_copy(store: Store, collection_id: str, entry: MaterialEntry, digest: str) -> bytes:
    name = data_path(collection_id) + material_path(entry) + digest
    try:
        data = zlib.decompressobj().decompress(unseal(read_blob(store, name), name), _MOST_INFLATED)
    except zlib.error:
        data = b""
    if upload_digest(data) != digest:
        raise Corrupt(f"{name} is not the picture that was saved: save the material again")
    return data


def material_blobs(store: Store, collection_id: str, entry: MaterialEntry) -> set[str]:
    """The names, below the collection, of all that it is stored as."""
    files = read_marks(store, collection_id, entry).files()
    return {material_path(entry) + name for name in (_MARKS, *files)}


def check_material(store: Store, collection_id: str, entry: MaterialEntry) -> None:
    for digest in read_marks(store, collection_id, entry).files():
        read_copy(store, collection_id, entry, digest)


def _drop(transaction: Transaction, collection_id: str, entry: MaterialEntry) -> None:
    transaction.delete(*transaction.store.names(data_path(collection_id) + material_path(entry)))


def save_material(
    store: Store,
    owner: tuple[str, str],
    name: str,
    entry: MaterialEntry,
    marks: Sequence[SavedMark],
    files: Mapping[str, bytes],
) -> None:
    """`owner` is the collection's name and id. Safe to repeat."""
    copies = {digest: seal(zlib.compress(data, 1)) for digest, data in files.items()}
    if sum(map(len, copies.values())) > MAX_MATERIAL_BYTES:
        raise TooLarge(
            f"a saved material keeps at most {MAX_MATERIAL_BYTES >> 20} MB of marked pictures: "
            "put the marks on fewer"
        )

    def save(transaction: Transaction) -> None:
        record = collection.require(transaction, owner[0])
        if record.id != owner[1]:
            raise Conflict(f"{record.name!r} was deleted and made again meanwhile")
        if old := record.materials.get(name):
            _drop(transaction, record.id, old)
        elif len(record.materials) >= MAX_MATERIALS:
            raise TooLarge(f"a collection has at most {MAX_MATERIALS} materials: delete one first")
        for part, value in (copies | {_MARKS: SavedMarks(marks=list(marks)).to_bytes()}).items():
            transaction.put(data_path(record.id) + material_path(entry) + part, value)
        collection.save(transaction, record.replace(materials=record.materials | {name: entry}))

    transact(store, save, grows=True)


def delete_material(transaction: Transaction, owner: str, name: str) -> None:
    record = collection.require(transaction, owner)
    _drop(transaction, record.id, entry_named(record, name))
    others = {other: entry for other, entry in record.materials.items() if other != name}
    collection.save(transaction, record.replace(materials=others))
