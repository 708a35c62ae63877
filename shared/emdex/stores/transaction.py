"""Records, read alone or changed together."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from emdex.stores.base import Store
from emdex.stores.format import Record

R = TypeVar("R", bound=Record)
T = TypeVar("T")


def read_records(store: Store, names: Sequence[str], kind: type[R]) -> dict[str, R]:
    """Those of the records that exist."""
    values = zip(names, store.read(names), strict=True)
    return {name: kind.from_bytes(value, name) for name, value in values if value}


def read_record(store: Store, name: str, kind: type[R]) -> R | None:
    return read_records(store, [name], kind).get(name)


class Transaction:
    """Writes that take effect together, and only if nothing that was read has changed."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.seen: dict[str, bytes | None] = {}
        self.written: dict[str, bytes | None] = {}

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
    while True:
        transaction = Transaction(store)
        result = change(transaction)
        seen, written = transaction.seen, transaction.written
        if not written or store.commit(seen, written, grows=grows):
            return result


def delete_all(store: Store, prefix: str) -> None:
    while names := store.names(prefix, limit=500):
        store.commit({}, dict.fromkeys(names))
