"""One wanted texture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from emdex.errors import InvalidRequest
from emdex.images.encoding import to_bytes
from emdex.schema.search import PartData

if TYPE_CHECKING:
    from emdex.emd.signature import Signature
    from emdex.images.encoding import ImageLike


def _as_text(value: Any) -> Any:
    if type(value) is date:  # a datetime has no one form that sorts with dates
        return value.isoformat()
    return value.as_posix() if isinstance(value, PurePath) else value


def plain(value: Any) -> Any:
    """NumPy's arrays and numbers as Python's, and paths and dates as text, at any depth."""
    if isinstance(value, dict):
        return {_as_text(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else _as_text(value)


@dataclass(frozen=True, eq=False)
class Part:
    """A texture to look for: from a picture, a stored image or a ready signature.

    It is checked by the call that takes it, which raises `InvalidRequest` or `BadImage`.

    Parameters
    ----------
    image
        A path, the bytes of a file, a NumPy array (not a masked one) or a PIL image.
    key
        In its place, a stored image. Without a box or mask, its stored signature is used.
    signature
        In its place, a ready `Signature`.
    box
        `(x, y, w, h)` in pixels of the upright original.
    mask
        In place of a box, a picture or array that is non-zero where wanted.
    fraction
        The share of an image that should show it. Parts without one share what is left equally.

    Examples
    --------
    >>> brick = Part("photos/brick.png", box=(32, 32, 128, 128), fraction=0.4)
    >>> walls.search(brick, Part(key="grass.png", fraction=0.4))[0].key
    'yard.png'
    """

    image: ImageLike | None = None
    _: KW_ONLY
    key: str | None = None
    signature: Signature | None = None
    box: Sequence[float] | None = None
    mask: ImageLike | None = None
    fraction: float | None = None

    def data(self) -> PartData:
        """As a request carries it.

        :meta private:
        """
        signature: Any = self.signature
        if hasattr(signature, "centers"):
            signature = {"centers": signature.centers, "weights": signature.weights}
        box = plain(self.box)
        if box is not None and (not isinstance(box, list) or len(box) != 4):
            raise InvalidRequest(f"a box is four numbers, (x, y, w, h), not {self.box!r:.100}")
        return PartData.checked(
            image=None if self.image is None else to_bytes(self.image),
            key=plain(self.key),
            signature=plain(signature),
            box=box,
            mask=None if self.mask is None else to_bytes(self.mask),
            fraction=plain(self.fraction),
        )


def part_data(parts: Sequence[Part | ImageLike]) -> list[PartData]:
    """A bare picture stands for a part that is all of it."""
    if not parts:
        raise InvalidRequest("give at least one part to look for")
    return [(part if isinstance(part, Part) else Part(part)).data() for part in parts]
