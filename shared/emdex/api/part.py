"""One wanted texture, and a material: a texture taught by marks, each of which is a part."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from emdex.errors import EmdexError, InvalidRequest
from emdex.images.encoding import to_bytes
from emdex.limits import MAX_MARKS
from emdex.schema.search import MarkData, MaterialData, PartData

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
    """A texture to look for: from a picture, a stored image, a ready signature or a material.

    It is checked by the call that takes it, which raises `InvalidRequest` or `BadImage`.

    Parameters
    ----------
    image
        A path, the bytes of a file, a NumPy array (not a masked one) or a PIL image.
    key
        In its place, a stored image. Without a box or mask, its stored signature is used.
    signature
        In its place, a ready `Signature`.
    material
        In its place, a `Material` or the name of a saved one.
    page
        Of a file with several, from 0.
    pixel_size
        As in `"0.5um"`: the picture's, where the collection has one and the file states none.
    box
        `(x, y, w, h)` in pixels of the upright original.
    mask
        In place of a box, a picture or array that is non-zero where wanted.
    polygon
        In place of a box, its corners `[(x, y), ...]`, or several such rings. A ring inside another
        is a hole.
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
    material: Material | str | None = None
    page: int = 0
    pixel_size: str | None = None
    box: Sequence[float] | None = None
    mask: ImageLike | None = None
    polygon: Sequence[Any] | None = None
    fraction: float | None = None

    def data(self) -> PartData:
        """As a request carries it.

        :meta private:
        """
        signature: Any = self.signature
        if hasattr(signature, "centers"):
            signature = {"centers": signature.centers, "weights": signature.weights}
        return PartData.checked(
            image=None if self.image is None else to_bytes(self.image),
            signature=plain(signature),
            material=None if self.material is None else material_data(self.material),
            fraction=plain(self.fraction),
            **self._region(),
        )

    def _region(self) -> dict[str, Any]:
        box, polygon = plain(self.box), plain(self.polygon)
        if box is not None and (not isinstance(box, list) or len(box) != 4):
            raise InvalidRequest(f"a box is four numbers, (x, y, w, h), not {self.box!r:.100}")
        match polygon:
            case [[int() | float(), _], *_]:
                polygon = [polygon]
        mask = None if self.mask is None else to_bytes(self.mask)
        origin = {
            "key": plain(self.key),
            "page": plain(self.page or 0),
            "pixel_size": self.pixel_size,
        }
        return origin | {"box": box, "mask": mask, "polygon": polygon}


@dataclass(frozen=True, eq=False, kw_only=True)
class Material:
    """A texture taught by examples of what it is and what it is not.

    Unlike one example, that says where the texture ends, so a material has a share of each image
    and a mask. It is learned, and checked, by the call that takes it. Materials add up: `a + b` has
    the marks of both.

    Parameters
    ----------
    yes, no
        The marks: parts with pixels, from stored images or from any picture. At least one of each.
        A bare picture stands for a mark that is all of it.

    Examples
    --------
    >>> brick = emdex.Material(yes=[Part(key="brick.png")], no=[Part(key="grass.png")])
    >>> round(walls.coverage(Part(material=brick))["yard.png"], 1)
    0.5
    """

    yes: Sequence[Part] = ()
    no: Sequence[Part] = ()

    def __post_init__(self) -> None:
        for side in ("yes", "no"):
            given = getattr(self, side)
            alone = isinstance(given, Part | str | bytes | os.PathLike) or hasattr(given, "size")
            marks = [_as_part(mark) for mark in ([given] if alone else given)]
            object.__setattr__(self, side, marks)

    def __repr__(self) -> str:
        return f"<material with {len(self.yes)} yes and {len(self.no)} no marks>"

    def __add__(self, other: Material) -> Material:
        return Material(yes=[*self.yes, *other.yes], no=[*self.no, *other.no])

    @classmethod
    def from_labels(
        cls,
        labels: ImageLike,
        *,
        image: ImageLike | None = None,
        key: str | None = None,
        yes: int | str | Sequence[int | str] | None = None,
        no: int | str | Sequence[int | str] | None = None,
    ) -> Material:
        """The marks in a label image, as ilastik, Fiji and QuPath export them.

        Parameters
        ----------
        labels
            A picture or array with a whole number, or a colour, for each pixel.
        image, key
            The picture that was labelled, or in its place a stored image.
        yes
            The labels of the material: numbers, or colours such as `"#ff0000"`. A mask with one
            label besides 0 needs none.
        no
            Those of what is not. Unless given, all others but 0, which is taken as unlabelled; or 0
            itself, if there is no other.

        Returns
        -------
        Material
            With a mark for each connected area. Where a side has many, the smallest are joined.

        Raises
        ------
        InvalidRequest
            If a label is not in the picture. The message lists those that are.

        Examples
        --------
        >>> import numpy as np
        >>> labels = np.zeros((256, 256), np.uint8)
        >>> labels[40:200, 20:100], labels[40:200, 160:240] = 1, 2
        >>> emdex.Material.from_labels(labels, key="yard.png", yes=1)
        <material with 1 yes and 1 no marks>
        """
        from emdex.images.annotations import label_masks

        sides = label_masks(to_bytes(labels), plain(yes), plain(no))
        wanted, others = ([Part(image, key=key, mask=mask) for mask in side] for side in sides)
        return cls(yes=wanted, no=others)

    @classmethod
    def from_geojson(
        cls,
        path: str | os.PathLike[str],
        *,
        image: ImageLike | None = None,
        key: str | None = None,
        yes: str | Sequence[str],
        no: str | Sequence[str] | None = None,
    ) -> Material:
        """The marks in a GeoJSON file of outlines in pixels, as QuPath exports its annotations.

        Parameters
        ----------
        path
            A feature's class is its `classification`, or else its `class`, `label` or `name`.
        image, key
            The picture that was annotated, or in its place a stored image.
        yes
            The classes of the material.
        no
            Those of what is not; all others unless given. Features without a class are left out.

        Returns
        -------
        Material
            With a mark for each polygon.

        Raises
        ------
        InvalidRequest
            If the file is not GeoJSON, a class is not in it, or a chosen feature has no area.

        Examples
        --------
        >>> import json
        >>> def feature(name, x):
        ...     ring = [[x, 20], [x + 90, 20], [x + 45, 200], [x, 20]]
        ...     outline = {"type": "Polygon", "coordinates": [ring]}
        ...     return {"type": "Feature", "geometry": outline, "properties": {"class": name}}
        >>> with open("yard.geojson", "w") as file:
        ...     json.dump([feature("brick", 10), feature("lawn", 150)], file)
        >>> emdex.Material.from_geojson("yard.geojson", key="yard.png", yes="brick")
        <material with 1 yes and 1 no marks>
        """
        from emdex.images.annotations import outlines

        sides = outlines(path, plain(yes), plain(no))
        wanted, others = ([Part(image, key=key, polygon=rings) for rings in side] for side in sides)
        return cls(yes=wanted, no=others)


def material_data(material: Material | Part | str) -> MaterialData | str:
    """As a request carries it, with each picture once."""
    if isinstance(material, Part) and material.material is None:
        raise InvalidRequest(
            "one example cannot say where its texture ends: give Part(material=...), with marks of "
            "what is and what is not that texture"
        )
    if isinstance(material, Part) and material.material is not None:
        return material_data(material.material)
    if isinstance(material, str):
        return material
    if not isinstance(material, Material):
        raise InvalidRequest(f"a material is a Material or a name, not {type(material).__name__}")
    if (count := len(material.yes) + len(material.no)) > MAX_MARKS:
        raise InvalidRequest(f"a material has at most {MAX_MARKS:,} marks, not {count:,}")
    numbers: dict[object, int] = {}
    pictures: list[bytes] = []

    def number_of(image: ImageLike) -> int:
        name = os.fspath(image) if isinstance(image, str | os.PathLike) else id(image)
        if name not in numbers:
            numbers[name] = len(pictures)
            pictures.append(to_bytes(image))
        return numbers[name]

    def data(side: str, number: int, mark: Part) -> MarkData:
        try:
            if (mark.image is None) == (mark.key is None) or mark.signature or mark.material:
                raise InvalidRequest("a mark needs pixels: give it a picture or a key")
            if mark.fraction is not None:
                raise InvalidRequest("a mark takes no fraction: give that to Part(material=...)")
            picture = None if mark.image is None else number_of(mark.image)
            return MarkData.checked(picture=picture, **mark._region())
        except EmdexError as error:
            raise type(error)(f"{side} mark {number}: {error}") from None

    sides = {
        side: [data(side, number, mark) for number, mark in enumerate(marks, 1)]
        for side, marks in (("yes", material.yes), ("no", material.no))
    }
    return MaterialData.checked(**sides, pictures=pictures)


def material_of(data: MaterialData) -> Material:
    def part(mark: MarkData) -> Part:
        image = mark.image if mark.picture is None else data.pictures[mark.picture]
        return Part(image, **mark.model_dump(exclude={"image", "picture"}))

    return Material(yes=list(map(part, data.yes)), no=list(map(part, data.no)))


def _as_part(part: Part | Material | ImageLike) -> Part:
    if isinstance(part, Material):
        return Part(material=part)
    return part if isinstance(part, Part) else Part(part)


def part_data(parts: Sequence[Part | Material | ImageLike]) -> list[PartData]:
    """A bare picture or material stands for a part that is all of it."""
    if not parts:
        raise InvalidRequest("give at least one part to look for")
    return [_as_part(part).data() for part in parts]
