"""A collection as one tar stream of its stored values, for moving it and for backups."""

import io
import re
import secrets
import tarfile
from collections.abc import Callable, Iterator
from typing import IO

from emdex.errors import Conflict, Corrupt, InvalidRequest, NotFound, TooLarge
from emdex.index import collection
from emdex.index.collection import (
    TRASH,
    CollectionRecord,
    MaterialEntry,
    Snapshot,
    Trash,
    data_path,
    read_snapshot,
)
from emdex.index.integrity import check_segment
from emdex.index.manifest import Manifest
from emdex.index.materials import check_material, material_blobs
from emdex.index.metadata import Shard, recounted, shards_path
from emdex.index.segment import MissingSegment, read_blob
from emdex.limits import MAX_MATERIAL_BYTES
from emdex.stores.base import Store
from emdex.stores.format import Record, unseal
from emdex.stores.transaction import Transaction, delete_all, transact

MAX_MEMBER_BYTES = MAX_MATERIAL_BYTES
_MEMBER = re.compile(
    r"(segment|material)/[0-9a-f]{16}/\w{1,100}|metadata/(\d{4}|summary)", re.ASCII
)
_IMPORT_SECONDS = 86_400  # after which the remains of an import that was killed are deleted


class Contents(Record):
    """The last member. An archive without it was cut short."""

    manifest: Manifest
    shards: list[str]
    materials: dict[str, MaterialEntry] = {}


def _member(name: str, value: bytes) -> bytes:
    header = tarfile.TarInfo(name)
    header.size = len(value)
    return b"".join((header.tobuf(), value, bytes(-len(value) % tarfile.BLOCKSIZE)))


def _checked(store: Store, name: str) -> bytes:
    unseal(value := read_blob(store, name), name)
    return value


def _blobs(store: Store, collection_id: str, contents: Contents) -> set[str]:
    saved = (material_blobs(store, collection_id, entry) for entry in contents.materials.values())
    return contents.manifest.blobs().union(*saved)


def export(store: Store, snapshot: Snapshot) -> Iterator[bytes]:
    """The newest version that could be read whole; indexing may go on meanwhile."""
    record = snapshot.record
    yield _member("collection", record.replace(jobs=[]).to_bytes())
    written: set[str] = set()
    while True:
        contents = Contents(
            manifest=snapshot.manifest.replace(rebuilt=None),
            shards=[],
            materials=snapshot.record.materials,
        )
        try:
            for name in sorted(_blobs(store, record.id, contents) - written):
                yield _member(name, _checked(store, data_path(record.id) + name))
                written.add(name)
            break
        except MissingSegment:
            newest = read_snapshot(store, record.name)
            if newest.names_the_same(snapshot) or newest.record.id != record.id:
                raise
            snapshot = newest
    shards = [
        name.removeprefix(data_path(record.id)) for name in store.names(shards_path(record.id))
    ]
    for name in shards:
        yield _member(name, _checked(store, data_path(record.id) + name))
    if read_snapshot(store, record.name).record.id != record.id:
        raise NotFound(f"{record.name!r} was deleted during its export")
    yield _member("contents", contents.replace(shards=shards).to_bytes())
    yield bytes(2 * tarfile.BLOCKSIZE)


def _members(archive: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(fileobj=archive, mode="r|", bufsize=1 << 20) as tar:
        for member in tar:
            if member.size > MAX_MEMBER_BYTES:
                raise TooLarge(f"a part of the archive is larger than {MAX_MEMBER_BYTES >> 20} MB")
            content = tar.extractfile(member) if member.isreg() else None
            yield member.name, (content or io.BytesIO()).read()


def restore(
    store: Store, archive: IO[bytes], adapt: Callable[[CollectionRecord], CollectionRecord]
) -> str:
    """Add the archive's collection, whole or not at all, as `adapt` changes it. Gives its name."""
    new_id = secrets.token_hex(8)
    store.commit({}, {TRASH + new_id: Trash(after=store.now() + _IMPORT_SECONDS).to_bytes()})
    try:
        return _restore(store, new_id, _members(archive), adapt)
    except (tarfile.TarError, Corrupt) as error:
        raise InvalidRequest(f"this is not a whole emdex archive: {error}") from None
    finally:
        if store.read([TRASH + new_id])[0]:
            delete_all(store, data_path(new_id))
            store.commit({}, {TRASH + new_id: None})


def _restore(
    store: Store,
    new_id: str,
    members: Iterator[tuple[str, bytes]],
    adapt: Callable[[CollectionRecord], CollectionRecord],
) -> str:
    name, value = next(members, ("", b""))
    if name != "collection":
        raise Corrupt("it does not start with a collection")
    record = adapt(CollectionRecord.from_bytes(value, name)).replace(id=new_id, jobs=[])
    taken = Conflict(f"a collection called {record.name!r} exists: import under another name")
    if store.read([collection.record_name(record.name)])[0]:
        raise taken

    written = set()
    for name, value in members:
        if name == "contents":
            break
        if not _MEMBER.fullmatch(name):
            raise Corrupt(f"it holds {name!r:.100}")
        if name.startswith("metadata/"):
            Shard.from_bytes(value, name)
        store.commit({}, {data_path(new_id) + name: value}, grows=True)
        written.add(name)
    else:
        raise Corrupt("it ends early")
    contents = Contents.from_bytes(value, name)
    manifest = contents.manifest.replace(rebuilt=None)
    needed = _blobs(store, new_id, contents.replace(manifest=manifest)).union(contents.shards)
    if missing := needed - written:
        raise Corrupt(f"it lacks {min(missing)}")
    for entry in manifest.live.segments:
        check_segment(store, new_id, manifest.live, entry)
    for material in contents.materials.values():
        check_material(store, new_id, material)
    record = record.replace(metadata_version=len(contents.shards), materials=contents.materials)
    record = recounted(store, record)

    def publish(transaction: Transaction) -> None:
        if transaction.get(collection.record_name(record.name), CollectionRecord):
            raise taken
        if transaction.get(TRASH + new_id, Trash) is None:
            raise Conflict("the import took more than a day")
        collection.save(transaction, record)
        transaction.put(collection.manifest_name(new_id), manifest)
        transaction.delete(TRASH + new_id, *(data_path(new_id) + name for name in written - needed))

    transact(store, publish)
    return record.name
