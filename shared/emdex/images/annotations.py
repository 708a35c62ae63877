"""Marks that other tools made: label images, and outlines in GeoJSON."""

import io
import os
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import pydantic_core
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from emdex.errors import InvalidRequest
from emdex.images.formats import identify
from emdex.images.limits import MAX_PIXELS
from emdex.paths import expanded

Label = TypeVar("Label", bound=int | str)
Rings = list[list[list[float]]]

MOST_AREAS = 16  # marks on each side from one label image
MOST_LABELS = 256
MAX_GEOJSON_BYTES = 256 << 20
_SHOWN = 12


def _sides(
    present: Sequence[Label], yes: Any, no: Any, noun: str, unlabelled: Label | None = None
) -> tuple[list[Label], list[Label]]:
    """Which of the labels that are `present` are on each side. Letter case does not count."""
    choices = f"it has {', '.join(map(repr, present[:_SHOWN])) or 'none'}"
    marked = [label for label in present if label != unlabelled]

    def named(given: Any) -> list[Label]:
        names = given if isinstance(given, list) else [given]
        for name in names:
            alike = [label for label in present if str(label).casefold() == str(name).casefold()]
            if not alike:
                raise InvalidRequest(f"the file has no {noun} {name!r}: {choices}")
        exact = {str(label) for label in present} & set(map(str, names))
        loose = {str(name).casefold() for name in names if str(name) not in exact}
        return [each for each in present if str(each) in exact or str(each).casefold() in loose]

    if yes is None and len(marked) != 1:
        raise InvalidRequest(f"say which {noun} is the material: {choices}")
    wanted = marked if yes is None else named(yes)
    if no is None:
        others = [label for label in present if label not in wanted]
        return wanted, [label for label in others if label != unlabelled] or others
    if both := set(wanted) & set(others := named(no)):
        raise InvalidRequest(f"the {noun} {both.pop()!r} is given as both yes and no")
    return wanted, others


def _label_plane(data: bytes) -> tuple[NDArray[Any], bool]:
    """The values as they are stored, since showing a picture rescales them; and whether they are
    colours, packed as 0xRRGGBB."""
    if (kind := identify(data, len(data))) not in ("PNG", "TIFF", "GIF", "BMP"):
        raise InvalidRequest(f"labels are read from PNG, TIFF, GIF or BMP, not from {kind}")
    try:
        if kind == "TIFF":
            import tifffile

            with tifffile.TiffFile(io.BytesIO(data)) as file:
                if file.series[0].size > MAX_PIXELS:
                    raise InvalidRequest("the label image is too large: export outlines as GeoJSON")
                values = np.squeeze(file.series[0].asarray())
        else:
            values = np.asarray(Image.open(io.BytesIO(data)))
    except (OSError, ValueError, Image.DecompressionBombError, RuntimeError) as error:
        raise InvalidRequest(f"the label image cannot be read: {error}") from None
    if values.ndim == 3 and values.shape[2] in (2, 4):
        values = values[..., :-1] * (values[..., -1:] > 0)
    if values.ndim == 3 and values.shape[2] <= 3 and (values == values[..., :1]).all():
        values = values[..., 0]
    if values.ndim == 3 and values.shape[2] == 3 and values.dtype == np.uint8:
        return values @ np.array([1 << 16, 1 << 8, 1], np.int32), True
    if values.ndim != 2 or (values != np.rint(values)).any():
        raise InvalidRequest("a label image is one plane of whole numbers or of colours")
    return values, False


def _areas(mask: NDArray[np.bool_]) -> Iterator[bytes]:
    """Its connected areas as PNG files, the largest first; the smallest are joined."""
    numbered, count = ndimage.label(mask, np.ones((3, 3)))
    largest = np.argsort(-np.bincount(numbered.ravel())[1:], kind="stable") + 1
    ranks = np.full(count + 1, -1, np.int8)
    ranks[largest] = np.minimum(np.arange(count), MOST_AREAS - 1)
    ranked = ranks[numbered]
    for rank in range(min(count, MOST_AREAS)):
        Image.fromarray(ranked == rank).save(file := io.BytesIO(), "PNG")
        yield file.getvalue()


def label_masks(data: bytes, yes: Any, no: Any) -> tuple[list[bytes], list[bytes]]:
    """The masks of the yes marks and of the no marks."""
    plane, coloured = _label_plane(data)
    values = np.unique(plane).astype(int).tolist()
    if len(values) > MOST_LABELS:
        raise InvalidRequest(f"the picture has {len(values):,} values, so it is no label image")
    names: dict[int | str, int] = {f"#{v:06x}" if coloured else v: v for v in values}
    sides = _sides(list(names), yes, no, "label", "#000000" if coloured else 0)
    wanted, others = (list(_areas(np.isin(plane, [names[n] for n in side]))) for side in sides)
    return wanted, others


def _class_of(properties: dict[str, Any]) -> str | None:
    for field in ("classification", "class", "label", "name"):
        value = properties.get(field)
        if isinstance(value, dict):  # QuPath's, in which a derived class has several names
            value = value.get("name") or ": ".join(value.get("names", ()))
        if value not in (None, ""):
            return str(value)
    return None


def _polygons(geometry: dict[str, Any]) -> list[Rings]:
    if geometry["type"] == "GeometryCollection":
        return [rings for inner in geometry["geometries"] for rings in _polygons(inner)]
    if geometry["type"] not in ("Polygon", "MultiPolygon"):
        return []
    polygons = geometry["coordinates"]
    polygons = [polygons] if geometry["type"] == "Polygon" else polygons
    return [[[corner[:2] for corner in ring] for ring in rings] for rings in polygons]


def outlines(path: str | os.PathLike[str], yes: Any, no: Any) -> tuple[list[Rings], list[Rings]]:
    """The polygons of the yes marks and of the no marks."""
    try:
        if expanded(path).stat().st_size > MAX_GEOJSON_BYTES:
            raise InvalidRequest(f"{path} is larger than {MAX_GEOJSON_BYTES >> 20} MB")
        text = expanded(path).read_bytes().decode("utf-8-sig")
        document = pydantic_core.from_json(text, allow_inf_nan=False)
        listed = document if isinstance(document, list) else document.get("features", [document])
        features = [
            (number, name, _polygons(feature["geometry"] or {"type": None}))
            for number, feature in enumerate(listed, 1)
            if (name := _class_of(feature["properties"] or {}))
        ]
    except OSError as error:
        raise InvalidRequest(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise InvalidRequest(f"{path} is not a GeoJSON file of features: {error}") from None
    sides = _sides(sorted({name for _, name, _ in features}), yes, no, "class")
    for number, name, polygons in features:
        if not polygons and name in sides[0] + sides[1]:
            raise InvalidRequest(f"feature {number} of {path} ({name}) has no area: draw a polygon")
    wanted, others = (
        [rings for _, name, polygons in features if name in side for rings in polygons]
        for side in sides
    )
    return wanted, others
