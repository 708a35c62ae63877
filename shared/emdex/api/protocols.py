"""What the classes of this package need of the ones that make them."""

from typing import Any, Protocol

from emdex.operations import A, Backend, Operation


class CollectionLike(Protocol):
    name: str

    def __len__(self) -> int: ...

    def _call(self, operation: Operation[Any, A], **fields: Any) -> A: ...


class LibraryLike(Protocol):
    backend: Backend

    def _collection(self, name: str) -> CollectionLike: ...
