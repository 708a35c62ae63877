"""A store in two parts: small records that change, and the blobs that those point to.

At every moment a blob is named by exactly one record, which is either its pointer or a list of
loose blobs. It is listed as loose before it is written, and passes between the two only inside
one commit. A sweep deletes only what such a list names, once it has marked the list as doomed,
after which no commit can take a blob from it. So no kill, pause or race loses a blob that is in
use, and no sweep, which never lists a bucket, can meet anything that this store did not write.
"""

import random
import re
import secrets
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from emdex.errors import Corrupt, EmdexError
from emdex.stores.base import Store, Values
from emdex.stores.blobs import BLOB_ID, Blobs, BlobsUnavailable
from emdex.stores.cache import BlobCache, CachedBlobs
from emdex.stores.format import Record, seal
from emdex.stores.mapping import View

POINTERS, LOOSE = "blob/", "loose/"
WRITE_SECONDS = 900  # after which a sweep takes a commit's blobs for those of a dead process
_BLOB = re.compile(r"data/[^/]+/(segment|material)/")
_WRITERS = 4
_PAGE = 1000


class Pointer(Record):
    """It names its home, so a process reads it whatever its own setting is."""

    home: str
    id: Annotated[str, Field(pattern=f"^{BLOB_ID}$")]


class Loose(Record):
    """Blobs without a pointer. The record's name starts with the time from which they may go."""

    blobs: list[Pointer]
    doomed: bool


def _loose_name(due: float) -> str:
    return f"{LOOSE}{int(due):012}-{secrets.token_hex(8)}"


def _pointer_names(names: Sequence[str]) -> list[str]:
    return [POINTERS + name for name in names if _BLOB.match(name)]


class SplitStore(Store):
    """Segments and saved materials are written to the blobs at `home`, or without one stay among
    the records. A blob that has lost its pointer is kept for `grace` seconds.
    """

    def __init__(
        self,
        records: Store,
        home: str | None,
        open_blobs: Callable[[str], Blobs],
        grace: float = 0,
        cache: BlobCache | None = None,
    ) -> None:
        self.records, self.home = records, home
        self._open, self._grace, self._cache = open_blobs, grace, cache

    def _blobs(self, home: str) -> Blobs:
        return CachedBlobs(self._open(home), self._cache) if self._cache else self._open(home)

    def uncached(self) -> Store:
        return SplitStore(self.records, self.home, self._open, self._grace)

    def read(self, names: Sequence[str]) -> list[bytes | None]:
        if not (pointers := _pointer_names(names)):
            return self.records.read(names)
        while True:
            stored = self.records.read([*names, *pointers])
            values, pointed = stored[: len(names)], stored[len(names) :]
            fetched = {
                name.removeprefix(POINTERS): self._fetch(Pointer.from_bytes(value, name))
                for name, value in zip(pointers, pointed, strict=True)
                if value
            }
            # A blob that is gone was swept meanwhile, unless its pointer still stands.
            if None not in fetched.values() or self.records.read(pointers) == pointed:
                return [fetched.get(name, value) for name, value in zip(names, values, strict=True)]

    def maps(self, name: str) -> bool:
        return bool(self.home and _BLOB.match(name))

    def view(self, name: str) -> View | None:
        if value := self.records.read([POINTERS + name])[0]:
            pointer = Pointer.from_bytes(value, POINTERS + name)
            if view := self._blobs(pointer.home).view(pointer.id, name):
                return view
        return super().view(name)  # it lies among the records, has just moved, or is gone

    def _fetch(self, pointer: Pointer) -> bytes | None:
        return self._blobs(pointer.home).get(pointer.id)

    def names(self, prefix: str, *, after: str = "", limit: int | None = None) -> list[str]:
        return self.records.names(prefix, after=after, limit=limit)

    def commit(self, expect: Values, write: Values, *, grows: bool = False) -> bool:
        if any(map(_BLOB.match, expect)):
            raise ValueError("a blob never changes, so a commit cannot depend on its value")
        if not any(map(_BLOB.match, write)):
            return self.records.commit(expect, write, grows=grows)
        return self._commit(expect, write, grows)

    def _commit(self, expect: Values, write: Values, grows: bool) -> bool:
        """`expect` is compared with the records as they are stored."""
        new = {name: value for name, value in write.items() if value and _BLOB.match(name)}
        if self.home is None or not new:
            return self._swap(expect, write, {}, grows)
        pointers = {name: Pointer(home=self.home, id=secrets.token_hex(16)) for name in new}
        loose = _loose_name(self.now() + WRITE_SECONDS)
        listed = Loose(blobs=list(pointers.values()), doomed=False).to_bytes()
        self.records.commit({}, {loose: listed}, grows=grows)
        try:
            blobs = self._blobs(self.home)
            with ThreadPoolExecutor(_WRITERS) as pool:
                list(pool.map(lambda name: blobs.put(pointers[name].id, new[name]), new))
            if self._swap({**expect, loose: listed}, {**write, loose: None}, pointers, grows):
                return True
            if self.records.read([loose]) != [listed]:
                again = Loose(blobs=list(pointers.values()), doomed=True)
                self.records.commit({}, {_loose_name(0): again.to_bytes()})
                raise BlobsUnavailable(f"writing to the index took over {WRITE_SECONDS} s")
            return False
        finally:
            if not self._grace:
                with suppress(EmdexError):
                    self._sweep(loose)

    def _swap(
        self, expect: Values, write: Values, pointers: Mapping[str, Pointer], grows: bool
    ) -> bool:
        """Commit, with `pointers` in place of their values, and let go of the blobs replaced."""
        names = _pointer_names(list(write))
        changes = {**write, **dict.fromkeys(names)}
        for name, pointer in pointers.items():
            # What stays under the name is listed, and tells an earlier release to upgrade.
            changes |= {name: seal(b""), POINTERS + name: pointer.to_bytes()}
        while True:
            old = dict(zip(names, self.records.read(names), strict=True))
            freed = {}
            if replaced := list(_sound_pointers(old).values()):
                loose = Loose(blobs=replaced, doomed=True)
                freed[_loose_name(self.now() + self._grace)] = loose.to_bytes()
            if self.records.commit({**old, **expect}, changes | freed, grows=grows):
                break
            if self.records.read(list(expect)) != list(expect.values()):
                return False
        if not self._grace:
            with suppress(EmdexError):  # the next sweep finds what is left
                self.sweep()
        return True

    def sweep(self) -> None:
        """Delete the loose blobs whose time has come."""
        past = f"{LOOSE}{int(self.now()) + 1:012}"
        for name in self._all_names(LOOSE):
            if name >= past:
                break
            with suppress(Corrupt):  # nobody knows which its blobs are, so they stay
                self._sweep(name)

    def _sweep(self, name: str) -> None:
        if not (value := self.records.read([name])[0]):
            return
        loose = Loose.from_bytes(value, name)
        doomed = {name: loose.replace(doomed=True).to_bytes()}
        if loose.doomed or self.records.commit({name: value}, doomed):
            for pointer in loose.blobs:
                self._blobs(pointer.home).delete(pointer.id)
            self.records.commit({}, {name: None})

    def strays(self) -> list[str]:
        """The blobs that are not at home: among the records, or in a bucket that was set before."""
        names = list(filter(_BLOB.match, self._all_names("data/"))) if self.home else []
        strays = []
        for start in range(0, len(names), _PAGE):
            pointers = _pointer_names(names[start : start + _PAGE])
            stored = dict(zip(pointers, self.records.read(pointers), strict=True))
            away = {name for name, p in _sound_pointers(stored).items() if p.home != self.home}
            strays += [name for name in pointers if not stored[name] or name in away]
        return [name.removeprefix(POINTERS) for name in strays]

    def move_home(self, stopped: Callable[[], bool] = lambda: False) -> int:
        """Move each stray in a commit of its own, which readers do not notice. Gives how many."""
        names, moved = self.strays(), 0
        random.shuffle(names)  # so that processes seldom move the same one
        for name in names:
            if stopped():
                break
            both = [name, POINTERS + name]
            value, pointed = stored = self.records.read(both)
            if pointed:
                pointer = Pointer.from_bytes(pointed, POINTERS + name)
                value = None if pointer.home == self.home else self._fetch(pointer)
            if value:
                moved += self._commit(dict(zip(both, stored, strict=True)), {name: value}, False)
        return moved

    def _all_names(self, prefix: str) -> Iterator[str]:
        names = [""]
        while names := self.records.names(prefix, after=names[-1], limit=_PAGE):
            yield from names

    def mark(self) -> Hashable:
        return self.records.mark()

    def now(self) -> float:
        return self.records.now()

    def close(self) -> None:
        self.records.close()


def _sound_pointers(stored: Values) -> dict[str, Pointer]:
    """A damaged one must not keep its collection from being deleted."""
    pointers = {}
    for name, value in stored.items():
        with suppress(Corrupt):
            if value:
                pointers[name] = Pointer.from_bytes(value, name)
    return pointers
