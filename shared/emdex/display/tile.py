"""One picture with its caption."""

from dataclasses import dataclass

from PIL import Image


@dataclass(frozen=True)
class Tile:
    picture: Image.Image | None  # None if it could not be read
    title: str
    notes: tuple[str, ...] = ()
