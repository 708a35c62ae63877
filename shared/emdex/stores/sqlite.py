"""An embedded library's records: one SQLite file that several processes may share."""

import sqlite3
import threading
import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

from emdex.errors import Corrupt, EmdexError, InvalidRequest, StoreFull
from emdex.stores.base import Store, StoreUnavailable, Values, name_range

FILE_NAME = "emdex.sqlite"
_BUSY_SECONDS = 30
_SETUP = """
PRAGMA page_size = 8192;
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS entries (name TEXT PRIMARY KEY, value BLOB NOT NULL);
"""
_ERRORS: dict[int, type[EmdexError]] = {
    sqlite3.SQLITE_CORRUPT: Corrupt,
    sqlite3.SQLITE_NOTADB: Corrupt,
}
# SQLite says "full" only if a plain write meets ENOSPC. A quota, a limit of file size or a full
# disk under its shared memory give these others.
_NO_ROOM = {
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR_WRITE,
    sqlite3.SQLITE_IOERR_FSYNC,
    sqlite3.SQLITE_IOERR_SHMSIZE,
    sqlite3.SQLITE_IOERR_TRUNCATE,
}


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


class SqliteStore(Store):
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self._idle: list[sqlite3.Connection] = []
        self._watcher: list[sqlite3.Connection] = []
        self._watching = threading.Lock()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidRequest(f"cannot keep an index in {folder}: {error.strerror}") from None
        with self._connection(self._idle) as db:
            self._set_up(db)

    @staticmethod
    @retry(  # SQLite does not wait for the lock that switching to WAL needs
        retry=retry_if_exception(lambda error: _code(error) == sqlite3.SQLITE_BUSY),
        wait=wait_random(0, 0.05),
        stop=stop_after_delay(_BUSY_SECONDS),
        reraise=True,
    )
    def _set_up(db: sqlite3.Connection) -> None:
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'entries'").fetchall():
            db.executescript(_SETUP)

    def _connect(self, idle: list[sqlite3.Connection]) -> sqlite3.Connection:
        try:
            return idle.pop()
        except IndexError:
            db = sqlite3.connect(
                self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            db.execute("PRAGMA journal_size_limit = 4000000")
            db.execute("PRAGMA synchronous = FULL")  # a commit must outlast the blobs that it frees
            return db

    @contextmanager
    def _connection(self, idle: list[sqlite3.Connection]) -> Iterator[sqlite3.Connection]:
        try:
            db = self._connect(idle)
            try:
                with db:
                    yield db
            finally:
                idle.append(db)
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) in _NO_ROOM:
                raise StoreFull(f"the disk of {self.path} is full or failing: {error}") from None
            raise _ERRORS.get(_code(error), StoreUnavailable)(f"{self.path}: {error}") from None

    @staticmethod
    def _value(db: sqlite3.Connection, name: str) -> bytes | None:
        found = db.execute("SELECT value FROM entries WHERE name = ?", (name,)).fetchall()
        return found[0][0] if found else None

    def read(self, names: Sequence[str]) -> list[bytes | None]:
        with self._connection(self._idle) as db:
            if len(names) > 1:
                db.execute("BEGIN")
            return [self._value(db, name) for name in names]

    def names(self, prefix: str, *, after: str = "", limit: int | None = None) -> list[str]:
        with self._connection(self._idle) as db:
            rows = db.execute(
                "SELECT name FROM entries WHERE name >= ? AND name < ? ORDER BY name LIMIT ?",
                (*name_range(prefix, after), -1 if limit is None else limit),
            )
            return [name for (name,) in rows]

    def commit(self, expect: Values, write: Values, *, grows: bool = False) -> bool:
        with self._connection(self._idle) as db:
            db.execute("BEGIN IMMEDIATE")
            if any(self._value(db, name) != value for name, value in expect.items()):
                return False
            db.executemany("DELETE FROM entries WHERE name = ?", [(name,) for name in write])
            kept = [(name, value) for name, value in write.items() if value is not None]
            db.executemany("INSERT INTO entries VALUES (?, ?)", kept)
            return True

    def mark(self) -> Hashable:
        """SQLite tells a connection of what others have written, so one is kept that never does."""
        with self._watching, self._connection(self._watcher) as db:
            return db, *db.execute("PRAGMA data_version").fetchall()

    def now(self) -> float:
        return time.time()

    def close(self) -> None:
        for idle in (self._idle, self._watcher):
            while idle:
                idle.pop().close()
