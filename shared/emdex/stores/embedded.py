"""An embedded library's store: records in SQLite, and blobs in a folder beside it."""

from pathlib import Path

from emdex.stores.blobs import FileBlobs
from emdex.stores.split import SplitStore
from emdex.stores.sqlite import SqliteStore

BLOB_FOLDER = "emdex-blobs"


class EmbeddedStore(SplitStore):
    """A pointer names no path, so the library's folder can be moved or copied. Blobs need no grace,
    since SQLite never takes a commit back."""

    def __init__(self, records: SqliteStore) -> None:
        self.path = records.path
        self.files = FileBlobs(records.path.with_name(BLOB_FOLDER))
        super().__init__(records, BLOB_FOLDER, lambda home: self.files)

    @classmethod
    def open(cls, folder: Path) -> "EmbeddedStore":
        return cls(SqliteStore(folder))
