"""The store protocol."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Protocol

from emdex.errors import Unavailable
from emdex.stores.format import unseal
from emdex.stores.mapping import View

Values = Mapping[str, bytes | None]  # None stands for "absent"


class StoreUnavailable(Unavailable):
    """The store does not answer."""


class Store(Protocol):
    """Named values with atomic compare-and-swap. Names are ASCII.

    Any call may raise StoreUnavailable. A commit that raises it may or may not have happened.
    """

    def read(self, names: Sequence[str]) -> list[bytes | None]:
        """The values as they all stood at one moment."""

    def names(self, prefix: str, *, after: str = "", limit: int | None = None) -> list[str]:
        """The names with this prefix that sort after `after`, in order."""

    def commit(self, expect: Values, write: Values, *, grows: bool = False) -> bool:
        """Write everything, durably, if all expected values still hold; else write nothing.

        A commit that `grows` the store raises StoreFull while there is still room for others.
        """

    def mark(self) -> Hashable:
        """Cheap to get, and equal to an earlier one only if nothing has been written since."""

    def now(self) -> float:
        """Seconds since 1970 by the one clock that all users of the store share."""

    def close(self) -> None: ...

    def maps(self, name: str) -> bool:
        """Whether a value written under this name would be viewed in a file."""
        return False

    def view(self, name: str) -> View | None:
        """For a value that will be held long. Raises Corrupt if it fails its checksum."""
        (value,) = self.read([name])
        return None if value is None else View(unseal(value, name))

    def uncached(self) -> "Store":
        """The same store, read past any local copies, which would hide damage."""
        return self


def name_range(prefix: str, after: str) -> tuple[str, str]:
    """The first name that `Store.names` may give, and the first past its last."""
    return max(prefix, after + " "), prefix + "\x7f"
