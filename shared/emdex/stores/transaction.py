"""Records, read alone or changed together."""

import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from typing import TypeVar

from emdex.errors import Corrupt
from emdex.stores.base import Store
from emdex.stores.format import Record

R = TypeVar("R", bound=Record)
T = TypeVar("T")
_LOSSES = 2  # then a transaction makes the others in its queue wait


def read_records(store: Store, names: Sequence[str], kind: type[R]) -> dict[str, R]:
    """Those of the records that exist."""
    values = zip(names, store.read(names), strict=True)
    return {name: kind.from_bytes(value, name) for name, value in values if value}


def read_record(store: Store, name: str, kind: type[R]) -> R | None:
    return read_records(store, [name], kind).get(name)


def sound_records(store: Store, names: Sequence[str], kind: type[R]) -> dict[str, R]:
    """Those that exist and are not damaged, for work that one of them must not hold up."""
    records = {}
    for name, value in zip(names, store.read(names), strict=True):
        with suppress(Corrupt):
            if value:
                records[name] = kind.from_bytes(value, name)
    return records


class Turn(Record):
    """Held by a transaction that keeps losing to quicker ones, until it commits."""

    writer: str
    expires: float


def _await_turn(store: Store, name: str, writer: str) -> bytes | None:
    while value := store.read([name])[0]:
        turn = Turn.from_bytes(value, name)
        if turn.writer == writer or turn.expires <= store.now():
            break
        time.sleep(0.01)
    return value


class Transaction:
    """Writes that take effect together, and only if nothing that was read has changed."""

    def __init__(self, store: Store, writer: str = "") -> None:
        self.store, self._writer = store, writer
        self.seen: dict[str, bytes | None] = {}
        self.written: dict[str, bytes | None] = {}
        self.turn: str | None = None
        self.began = time.monotonic()

    def queue(self, turn: str) -> None:
        """Take turns with all that name this `turn`, so that quick ones starve no slow one."""
        if self.turn is None:
            asked = time.monotonic()
            self.turn, self.seen[turn] = turn, _await_turn(self.store, turn, self._writer)
            self.began += time.monotonic() - asked
            if self.seen[turn]:
                self.delete(turn)

    def watch(self, names: Sequence[str]) -> None:
        """Read ahead, in one call to the store."""
        unseen = [name for name in names if name not in self.seen]
        if unseen:
            self.seen.update(zip(unseen, self.store.read(unseen), strict=True))

    def get(self, name: str, kind: type[R]) -> R | None:
        self.watch([name])
        value = self.written.get(name, self.seen[name])
        return kind.from_bytes(value, name) if value else None

    def put(self, name: str, value: Record | bytes) -> None:
        self.written[name] = value if isinstance(value, bytes) else value.to_bytes()

    def delete(self, *names: str) -> None:
        self.written.update(dict.fromkeys(names))


def transact(store: Store, change: Callable[[Transaction], T], *, grows: bool = False) -> T:
    """Run `change` until its writes commit. It may run several times, so it does nothing else."""
    writer = secrets.token_hex(8)
    for losses in count(1):
        transaction = Transaction(store, writer)
        result = change(transaction)
        seen, written = transaction.seen, transaction.written
        if not written or store.commit(seen, written, grows=grows):
            break
        seconds = 1 + losses * (time.monotonic() - transaction.began)
        while (name := transaction.turn) and losses >= _LOSSES:
            free = _await_turn(store, name, writer)
            turn = Turn(writer=writer, expires=store.now() + seconds)
            if store.commit({name: free}, {name: turn.to_bytes()}):
                break
    return result


def delete_all(store: Store, prefix: str) -> None:
    while names := store.names(prefix, limit=500):
        store.commit({}, dict.fromkeys(names))
