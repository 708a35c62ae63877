"""Metadata from a CSV file: a column that names images, and a column for each field."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, get_args

from emdex.errors import EmdexError, InvalidRequest
from emdex.limits import MAX_FIELDS, MAX_TEXT
from emdex.paths import expanded
from emdex.schema.collections import Fields
from emdex.tables.header import HeaderFinder, label
from emdex.tables.names import Names
from emdex.tables.sheet import Row, Sheet, parse_sheet, read_text
from emdex.tables.values import Column, Dates, Decimal

_LONGEST_NAME = 100


class CsvOptions(TypedDict, total=False):
    key_column: str | None
    text: Sequence[str] | None  # columns to keep as they are written
    decimal: Decimal | None
    dates: Dates | None
    encoding: str | None


@dataclass(frozen=True)
class CsvReport:
    updated: int
    unknown: dict[int, str]  # by line, the names that are no indexed image; they are not loaded
    fields: list[str]
    encoding: str


@contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except EmdexError as error:
        raise type(error)(f"{subject}: {error}") from None


def _field_places(sheet: Sheet, existing: Sequence[str]) -> dict[str, int]:
    """A field is named in lower case, unless the collection spells it otherwise."""
    header, spelled = sheet.header, {label(field): field for field in existing}
    places: dict[str, int] = {}
    for place, cell in enumerate(header.cells):
        field = spelled.get(label(cell), label(cell))
        if field in places:
            raise InvalidRequest(f"line {header.line} has two columns called {field!r}")
        if len(field) > _LONGEST_NAME:
            raise InvalidRequest(
                f"line {header.line} has a header of over {_LONGEST_NAME} characters"
            )
        if field:
            places[field] = place
    named = {sheet.key_place, *places.values()}
    for row in sheet.rows:
        for place, cell in enumerate(row.cells):
            # pandas and R save row numbers in a first column without a name.
            if cell and place not in named and not (place == 0 and cell.isdigit()):
                raise InvalidRequest(
                    f"line {row.line} has {cell[:40]!r} in column {place + 1}, which has no "
                    f"header: name it, or quote a value that holds {sheet.separator!r}"
                )
            if len(cell) > MAX_TEXT:
                raise InvalidRequest(f"line {row.line} has a value of over {MAX_TEXT:,} characters")
    places = {field: place for field, place in places.items() if place != sheet.key_place}
    if len({*places, *existing}) > MAX_FIELDS:
        raise InvalidRequest(f"a collection has at most {MAX_FIELDS} metadata fields")
    return places


def _match(sheet: Sheet, names: Names) -> tuple[dict[str, Row], dict[int, str]]:
    known: dict[str, Row] = {}
    unknown = {}
    for row in sheet.rows:
        if row.cells == sheet.header.cells:  # where exports were joined
            continue
        keys = names.meant_by(name := row[sheet.key_place])
        if len(keys) > 1:
            one, other = sorted(keys)[:2]
            raise InvalidRequest(
                f"{name!r} on line {row.line} may be {one!r} or {other!r}: write its whole key"
            )
        if not keys:
            unknown[row.line] = name
        elif (first := known.setdefault(keys[0], row)) is not row:
            raise InvalidRequest(
                f"lines {first.line} and {row.line} both name {keys[0]!r}: keep one"
            )
    if not known:
        example = "".join(f" ({name!r} on line {line})" for line, name in [*unknown.items()][:1])
        raise InvalidRequest(f"no row names an indexed image{example}")
    return known, unknown


def _converted(
    rows: dict[str, Row], places: dict[str, int], separator: str, options: CsvOptions
) -> dict[str, Fields]:
    as_text = set(map(label, options.get("text") or ()))
    if missing := as_text - set(map(label, places)):
        raise InvalidRequest(f"it has no column {min(missing)!r} to keep as text")
    columns = {}
    for field, place in places.items():
        cells: dict[str, int] = {}
        for row in () if label(field) in as_text else rows.values():
            if row[place]:
                cells.setdefault(row[place], row.line)
        with _about(f"column {field!r}"):
            columns[field] = Column(cells, decimal_given=bool(options.get("decimal")))

    def proven(*ways: str) -> str | None:
        """What other columns show about a column that could be read both ways."""
        found = {way for column in columns.values() for way in column.proven if way in ways}
        return found.pop() if len(found) == 1 else None

    decimal = options.get("decimal") or proven("point", "comma")
    dates = options.get("dates") or proven("day-first", "month-first")
    metadata: dict[str, Fields] = {key: {} for key in rows}
    for field, place in places.items():
        with _about(f"column {field!r}"):
            values = columns[field].values(decimal, dates, commas=separator == ",")
        for key, row in rows.items():
            if cell := row[place]:
                metadata[key][field] = values.get(cell, cell)
    return metadata


def read_metadata(
    path: Path, names: Names, existing: Sequence[str], options: CsvOptions
) -> tuple[dict[str, Fields], CsvReport]:
    """By key, the fields that the file gives. `existing` are the collection's fields so far."""
    if unknown_options := options.keys() - CsvOptions.__optional_keys__:
        raise InvalidRequest(f"loading a CSV file has no option {min(unknown_options)!r}")
    for name, ways in (("decimal", get_args(Decimal)), ("dates", get_args(Dates))):
        if options.get(name) not in (None, *ways):
            raise InvalidRequest(f"{name} is {' or '.join(ways)}, not {options.get(name)!r}")
    wanted = options.get("key_column")
    if not names:
        raise InvalidRequest("the collection has no images yet: index it first")
    with _about(f"nothing was loaded from {path}"):
        text, encoding = read_text(expanded(path), options.get("encoding"))
        sheet = parse_sheet(text, HeaderFinder(names, wanted))
        if not sheet:
            column = repr(wanted) if wanted else "of file names (--key-column)"
            raise InvalidRequest(
                f"it needs a header row with a column {column}, and a column for each field"
            )
        places = _field_places(sheet, existing)
        rows, unknown = _match(sheet, names)
        metadata = _converted(rows, places, sheet.separator, options)
    return metadata, CsvReport(len(metadata), unknown, list(places), encoding)
