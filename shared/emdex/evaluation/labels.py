"""Outside photos with their labels, and the stored images that each label means."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from emdex.api.collection import Collection
from emdex.errors import EmdexError, InvalidRequest
from emdex.evaluation.classes import class_of
from emdex.evaluation.photo_report import Photo
from emdex.paths import expanded
from emdex.schema.base import Box
from emdex.sources.keys import is_clutter, to_key
from emdex.tables.header import HeaderFinder, header_with, label
from emdex.tables.names import Names
from emdex.tables.sheet import Row, Sheet, read_sheet
from emdex.values import folded, row_name


@dataclass(frozen=True)
class Labelled:
    photos: list[Photo]
    skipped: dict[str, str]  # the reason, by file
    column: str = ""  # the header of a sheet's labels


def _files(folder: Path) -> list[str]:
    def refuse(error: OSError) -> None:
        raise InvalidRequest(f"cannot list the photos in {error.filename}: {error.strerror}")

    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not is_clutter(name)]
        paths = (Path(parent, name) for name in names if not is_clutter(name))
        found += [to_key(path.relative_to(folder).as_posix()) for path in paths if path.is_file()]
    if not found:
        raise InvalidRequest(f"there are no photos in {folder}")
    return sorted(found)


def by_folder(folder: Path) -> Labelled:
    files = _files(folder)
    photos = [Photo(name=name, label=class_of(name)) for name in files if class_of(name)]
    if not photos:
        raise InvalidRequest(
            f"the photos in {folder} have no labels: put each in a folder named after its product, "
            "or list them in a CSV file (--labels)"
        )
    return Labelled(photos, {name: "it is in no folder" for name in files if not class_of(name)})


def by_sheet(folder: Path, path: str | os.PathLike[str], field: str | None) -> Labelled:
    own = expanded(path).resolve()
    files = [name for name in _files(folder) if (folder / name).resolve() != own]
    names = Names(files, str(folder.absolute()))
    try:
        # `photo` goes first, since a column of keys may hold the same file names.
        sheet = read_sheet(
            own, None, lambda rows: header_with("photo", rows) or HeaderFinder(names, None)(rows)
        )
        if not sheet or not sheet.rows:
            raise InvalidRequest("it needs a header such as photo,label and a row for each photo")
        columns = {label(cell): at for at, cell in enumerate(sheet.header.cells) if cell}
        column, box = _label_column(sheet, columns, field), columns.get("box")
        photos: dict[str, Photo] = {}
        for row in sheet.rows:
            if (name := _named(names, row, row[sheet.key_place])) in photos:
                raise InvalidRequest(f"line {row.line} names {name!r} again: keep one row")
            photos[name] = Photo(name=name, label=row[columns[column]], box=_box(row, box))
    except EmdexError as error:
        raise type(error)(f"cannot take labels from {path}: {error}") from None
    skipped = {name: "no row names it" for name in files if name not in photos}
    return Labelled([photos[name] for name in sorted(photos)], skipped, column)


def _label_column(sheet: Sheet, columns: dict[str, int], field: str | None) -> str:
    others = [name for name, at in columns.items() if at != sheet.key_place and name != "box"]
    for name in (label(field or ""), "label", "key", *(others if len(others) == 1 else ())):
        if name in others:
            return name
    raise InvalidRequest("name the column of products `label`, or after the field (--field)")


def _named(names: Names, row: Row, cell: str) -> str:
    one, *others = sorted(names.meant_by(cell)) or [""]
    if not one:
        raise InvalidRequest(f"line {row.line} names {cell!r}, which is not among the photos")
    if others:
        raise InvalidRequest(f"{cell!r} on line {row.line} may be {one!r} or {others[0]!r}")
    return one


def _box(row: Row, place: int | None) -> Box | None:
    if place is None or not row[place]:
        return None
    pieces = row[place].replace(",", " ").split()
    if len(pieces) != 4 or not all(piece.isdecimal() and len(piece) < 10 for piece in pieces):
        raise InvalidRequest(
            f'the box on line {row.line} is not whole numbers "X,Y,W,H": {row[place]!r:.60}'
        )
    x, y, width, height = map(int, pieces)
    return x, y, width, height


def _only(text: str, meanings: Sequence[str]) -> str | None:
    """Of what a label may mean, the one that is spelled like it, or else the only one."""
    if text in meanings or len(meanings) < 2:
        return text if text in meanings else next(iter(meanings), None)
    one, other, *_ = sorted(meanings)
    raise InvalidRequest(f"the label {text!r} may be {one!r} or {other!r}: write it in full")


def keys_by_value(collection: Collection, field: str, labels: Iterable[str]) -> dict[str, set[str]]:
    """The images that have each label as their value. Labels that none has are left out."""
    values = {row_name(value): value for value, _ in collection.values(field)}
    spellings = defaultdict(list)
    for text in values:
        spellings[folded(text)].append(text)
    meant = {text: _only(text, spellings[folded(text)]) for text in labels}
    return {
        text: set(collection.keys(where={field: values[name]}))
        for text, name in meant.items()
        if name
    }


def keys_by_name(keys: Sequence[str], source: str, labels: Iterable[str]) -> dict[str, set[str]]:
    """The images below the folder that a label names, or else the one image that it names."""
    names, folders, spellings = Names(keys, source), defaultdict(set), defaultdict(set)
    for key in keys:
        folder = key
        while folder := class_of(folder):
            folders[folder].add(key)
    for folder in folders:
        for spelling in (folder, folder.rpartition("/")[2]):
            spellings[folded(spelling)].add(folder)
    found = {}
    for text in labels:
        if held := _only(text, list(spellings[folded(text).rstrip("/")])):
            found[text] = folders[held]
        elif image := _only(text, names.meant_by(text)):
            found[text] = {image}
    return found
