"""Listing, opening and deleting saved materials. Saving one takes a query worker."""

from emdex.engine.context import Deployment
from emdex.index import materials
from emdex.index.collection import Snapshot, read_snapshot
from emdex.index.lookup import on_newest, stored_files
from emdex.schema.base import Nothing, OfCollection
from emdex.schema.materials import MaterialInfo, MaterialList, OfMaterial
from emdex.schema.search import MarkData, MaterialData
from emdex.stores.transaction import transact


def list_all(deployment: Deployment, request: OfCollection) -> MaterialList:
    saved = read_snapshot(deployment.store, request.collection).record.materials
    return MaterialList(
        materials=[MaterialInfo(name=name, yes=e.yes, no=e.no) for name, e in sorted(saved.items())]
    )


def get(deployment: Deployment, request: OfMaterial) -> MaterialData:
    """A mark has its key while the index has the same file there, and otherwise the kept copy."""
    store = deployment.store

    def opened(snapshot: Snapshot) -> MaterialData:
        record = snapshot.record
        entry = materials.entry_named(record, request.name)
        marks = materials.read_marks(store, record.id, entry).marks
        keys = {mark.key for mark in marks if mark.key}
        files = stored_files(store, record.id, snapshot.manifest.live, keys)
        pictures: dict[str, int] = {}
        sides: dict[bool, list[MarkData]] = {True: [], False: []}
        for mark in marks:
            same = mark.key in files and files[mark.key].digest == mark.indexed
            data = MarkData(
                key=mark.key if same else None,
                picture=None if same else pictures.setdefault(mark.image, len(pictures)),
                page=mark.page,
                pixel_size=None if same or not mark.pixel_size else f"{mark.pixel_size!r}m",
                box=mark.box,
                mask=materials.read_copy(store, record.id, entry, mark.mask) if mark.mask else None,
                polygon=mark.polygon,
            )
            sides[mark.yes].append(data)
        copies = [materials.read_copy(store, record.id, entry, digest) for digest in pictures]
        return MaterialData(yes=sides[True], no=sides[False], pictures=copies)

    return on_newest(store, request.collection, opened)


def delete(deployment: Deployment, request: OfMaterial) -> Nothing:
    transact(
        deployment.store, lambda t: materials.delete_material(t, request.collection, request.name)
    )
    return Nothing()
