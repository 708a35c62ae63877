"""A folder on a disk or a mounted share."""

import contextlib
import errno
import io
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from emdex.errors import BadSource, EmdexError, Forbidden, NotFound, Unavailable, Withheld
from emdex.images.formats import HEAD_BYTES, identify
from emdex.sources.keys import INDEX_FILE, is_clutter, steps, to_key, to_name
from emdex.sources.location import escapes

_ABSENT = {errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG}
_REFUSED = {errno.EACCES, errno.EPERM}


class FolderSource:
    """Follows links that stay inside the folder; the others are clutter.

    A path crosses at most one link to a folder, and none to a folder above it. That ends loops,
    and keeps folders that all link to each other from multiplying without bound.

    A library's data folder is clutter too. `allowed` is EMDEX_SOURCES, which every call checks.
    """

    def __init__(self, location: str, allowed: Sequence[str] = ()) -> None:
        self._location, self._allowed = location, allowed

    def check(self) -> None:
        self._has_entries()

    def list(self) -> Iterator[tuple[str, str | None]]:
        self.check()
        root = self._root()
        pending = [(root, "", False)]
        folder = root
        try:
            before = root.stat()
            while pending:
                folder, prefix, linked = pending.pop()
                for entry in _entries(folder):
                    key = prefix + to_key(entry.name)
                    if is_clutter(entry.name):
                        yield key, None
                    elif entry.is_file(follow_symlinks=False):
                        try:
                            yield key, _token(entry.stat())
                        except FileNotFoundError:
                            continue
                    elif entry.is_dir(follow_symlinks=False):
                        if _holds_an_index(folder / entry.name):
                            yield key, None
                        else:
                            pending.append((folder / entry.name, key + "/", linked))
                    elif not (found := _follow(root, folder / entry.name, linked)):
                        yield key, None
                    elif stat.S_ISDIR(found[1].st_mode):
                        pending.append((found[0], key + "/", True))
                    else:
                        yield key, _token(found[1])
            # What vanished on the way was deleted, unless the whole share went.
            folder = root
            if not os.path.samestat(before, root.stat()):
                raise BadSource(
                    f"folder {_show(root)} was unmounted or replaced while being listed"
                )
        except OSError as error:
            raise _source_error(folder, error) from error

    def token(self, key: str) -> str | None:
        try:
            found = self._find(key)
        except OSError as error:
            raise _source_error(Path(self._location, key).parent, error) from error
        return _token(found[1]) if found else None

    def read(self, key: str) -> bytes:
        with self._open(key, piecewise=False) as file:
            return file.read()

    def open(self, key: str) -> BinaryIO:
        return self._open(key, piecewise=True)

    def _open(self, key: str, piecewise: bool) -> BinaryIO:
        with self._errors(key), contextlib.ExitStack() as on_failure:
            found = self._find(key)
            if found is None:
                raise NotFound(f"the source has no file {key!r}")
            path, seen = found
            file = on_failure.enter_context(_File(path, lambda: self._errors(key)))
            now = os.fstat(file.fileno())
            if not os.path.samestat(seen, now):
                raise Withheld("the file was replaced while being opened")
            identify(file.read(HEAD_BYTES), now.st_size, key, piecewise=piecewise)
            file.seek(0)
            on_failure.pop_all()
            return file

    @contextlib.contextmanager
    def _errors(self, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._require_mounted()  # past this, the trouble is the one file's
            if error.errno in _ABSENT:
                raise NotFound(f"the source has no file {key!r}") from error
            raise Withheld(f"the file cannot be read: {error.strerror}") from error

    def _root(self) -> Path:
        root = os.path.realpath(self._location)
        if escapes(self._location, root, self._allowed):
            # Where the link leads is not the caller's to know.
            raise Forbidden(
                f"folder {_show(self._location)} leads outside EMDEX_SOURCES through a link: "
                "remove the link, or add its target to that setting"
            )
        return Path(root)

    def _find(self, key: str) -> tuple[Path, os.stat_result] | None:
        """The file that `list` names by this key, reached by the same rules."""
        path = root = self._root()
        linked, found = False, None
        for step in steps(key):
            name = to_name(step)
            if not name or is_clutter(name) or to_key(name) != step or Path(name).name != name:
                return None
            found = _follow(root, path / name, linked)
            if found is None:
                self._require_mounted()
                return None
            linked |= found[0] != path / name
            path = found[0]
        return found if found and stat.S_ISREG(found[1].st_mode) else None

    def _require_mounted(self) -> None:
        if not self._has_entries():
            raise BadSource(f"folder {_show(self._location)} is empty; is its share mounted?")

    def _has_entries(self) -> bool:
        try:
            with os.scandir(self._root()) as entries:
                return next(entries, None) is not None
        except OSError as error:
            raise _source_error(self._location, error) from error


class _File(io.BufferedReader):
    """Raises the source's own errors when a read fails."""

    def __init__(self, path: Path, errors: Callable[[], AbstractContextManager[None]]) -> None:
        super().__init__(io.FileIO(path, opener=_open_without_waiting))
        self._errors = errors

    def read(self, size: int | None = -1) -> bytes:
        with self._errors():
            return super().read(size)


def _token(status: os.stat_result) -> str:
    # Programs can set the modification time back, but not the change time. The inode is left
    # out, since some mounts make up new ones as they go.
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            yield from entries
    except FileNotFoundError:
        return


def _follow(root: Path, path: Path, linked: bool) -> tuple[Path, os.stat_result] | None:
    """The file or folder that an entry of a real folder stands for, if the source includes it."""
    try:
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            target = Path(os.path.realpath(path))
            if not target.is_relative_to(root) or path.is_relative_to(target):
                return None
            if _is_part_of_an_index(root, target):
                return None
            path, status = target, target.lstat()
            if linked and stat.S_ISDIR(status.st_mode):
                return None
    except OSError as error:
        if error.errno in _ABSENT:
            return None
        raise
    if stat.S_ISDIR(status.st_mode):
        return None if _holds_an_index(path) else (path, status)
    return (path, status) if stat.S_ISREG(status.st_mode) else None


def _holds_an_index(folder: Path) -> bool:
    return os.path.lexists(folder / INDEX_FILE)


def _is_part_of_an_index(root: Path, path: Path) -> bool:
    folders = path.relative_to(root).parents[:-1]
    return path.name.startswith(INDEX_FILE) or any(_holds_an_index(root / f) for f in folders)


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


def _source_error(path: str | Path, error: OSError) -> EmdexError:
    if error.errno == errno.ENOENT:
        return BadSource(f"folder {_show(path)} does not exist")
    if error.errno in _ABSENT | _REFUSED:
        return BadSource(f"folder {_show(path)} cannot be listed: {error.strerror}")
    return Unavailable(f"{_show(path)} does not answer: {error.strerror}")


def _show(path: str | Path) -> str:
    return to_key(str(path))
