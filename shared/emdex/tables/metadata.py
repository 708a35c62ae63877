"""Metadata from a sheet: a column that names images or values, and one for each field."""

from collections.abc import Callable, Container, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypedDict

from emdex.errors import EmdexError, InvalidRequest
from emdex.limits import MAX_FIELDS, MAX_TEXT
from emdex.paths import expanded
from emdex.schema.collections import Fields
from emdex.schema.metadata import Dates, Decimal
from emdex.tables.columns import Column
from emdex.tables.header import HeaderFinder, header_with, label
from emdex.tables.names import Names
from emdex.tables.sheet import FindHeader, Row, Sheet, read_sheet
from emdex.values import DECIMALS, ORDERS, dates, numbers, text_of, truth

_LONGEST_NAME = 100


class CsvOptions(TypedDict, total=False):
    key_column: str | None
    join: str | None
    text: Sequence[str] | None  # columns to keep as they are written
    decimal: Decimal | None
    dates: Dates | None
    encoding: str | None


@dataclass(frozen=True)
class CsvReport:
    """What a sheet gave."""

    updated: int
    """How many images its rows apply to."""
    unknown: dict[int, str]
    """By line, the names that no indexed image has. Only those of a join are kept."""
    fields: list[str]
    encoding: str
    sample: str = ""
    """If the file is not Unicode, a cell whose letters show whether it was read rightly."""


class Loaded(NamedTuple):
    metadata: dict[str, Fields]  # by key, or by the value that is joined on
    report: CsvReport
    notation: dict[str, str]
    lines: dict[str, int]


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
                    "header: name it"
                    + (sheet.separator and f", or quote a value that holds {sheet.separator!r}")
                )
            if len(cell) > MAX_TEXT:
                raise InvalidRequest(f"line {row.line} has a value of over {MAX_TEXT:,} characters")
    places = {field: place for field, place in places.items() if place != sheet.key_place}
    if len({*places, *existing}) > MAX_FIELDS:
        raise InvalidRequest(f"a collection has at most {MAX_FIELDS} metadata fields")
    return places


def _key(names: Names, row: Row, name: str) -> str:
    one, *others = sorted(names.meant_by(name)) or [""]
    if others:
        raise InvalidRequest(
            f"{name!r} on line {row.line} may be {one!r} or {others[0]!r}: write its whole key"
        )
    return one


def _joined(held: Container[str], row: Row, cell: str) -> str:
    """As it is written, unless the images have it as the number or date that it reads as."""
    read = (*numbers(cell).values(), *dates(cell).values(), truth(cell))
    found = {text for value in read if value is not None and (text := text_of(value)) in held}
    return found.pop() if len(found) == 1 and cell not in held else cell


def _match(sheet: Sheet, meant: Callable[[Row, str], str]) -> tuple[dict[str, Row], dict[int, str]]:
    known: dict[str, Row] = {}
    unknown = {}
    for row in sheet.rows:
        if row.cells == sheet.header.cells:  # where exports were joined
            continue
        if not (key := meant(row, name := row[sheet.key_place])):
            unknown[row.line] = name
        elif (first := known.setdefault(key, row)) is not row:
            raise InvalidRequest(f"lines {first.line} and {row.line} both name {key!r}: keep one")
    if not known:
        example = "".join(f" ({name!r} on line {line})" for line, name in [*unknown.items()][:1])
        raise InvalidRequest(f"no row names an indexed image{example}")
    return known, unknown


def _converted(
    rows: dict[str, Row], places: dict[str, int], sheet: Sheet, options: CsvOptions
) -> tuple[dict[str, Fields], dict[str, str]]:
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
            columns[field] = Column(cells, sheet.exact, decimal_given=bool(options.get("decimal")))

    def proven(*ways: str) -> str | None:
        """What other columns show about a column that could be read both ways."""
        found = {way for column in columns.values() for way in column.proven if way in ways}
        return found.pop() if len(found) == 1 else None

    decimal = options.get("decimal") or proven(*DECIMALS)
    order = options.get("dates") or proven(*ORDERS)
    notation: dict[str, str] = {}
    metadata: dict[str, Fields] = {key: {} for key in rows}
    for field, place in places.items():
        with _about(f"column {field!r}"):
            values, way = columns[field].values(decimal, order, commas=sheet.separator in ",")
        notation |= {field: way} if way else {}
        for key, row in rows.items():
            if cell := row[place]:
                metadata[key][field] = values.get(cell, cell)
    return metadata, notation


def read_metadata(
    path: Path, names: Names | Set[str], existing: Sequence[str], options: CsvOptions
) -> Loaded:
    """`names` are the keys, or the values of the field that is joined on. `existing` are the
    collection's fields so far."""
    if unknown_options := options.keys() - CsvOptions.__optional_keys__:
        raise InvalidRequest(f"loading a sheet has no option {min(unknown_options)!r}")
    for name, ways in (("decimal", DECIMALS), ("dates", ORDERS)):
        if options.get(name) not in (None, *ways):
            raise InvalidRequest(f"{name} is {' or '.join(ways)}, not {options.get(name)!r}")
    wanted = options.get("key_column") or options.get("join")
    if not isinstance(names, Names):
        find: FindHeader = partial(header_with, wanted or "")
        meant = partial(_joined, names)
    elif names:
        find, meant = HeaderFinder(names, wanted), partial(_key, names)
    else:
        raise InvalidRequest("the collection has no images yet: index it first")
    with _about(f"nothing was loaded from {path}"):
        if not (sheet := read_sheet(expanded(path), options.get("encoding"), find)):
            column = repr(wanted) if wanted else "of file names (or --key-column, or --join)"
            raise InvalidRequest(
                f"it needs a header row with a column {column}, and a column for each field"
            )
        places = _field_places(sheet, existing)
        rows, unknown = _match(sheet, meant)
        metadata, notation = _converted(rows, places, sheet, options)
    shown = () if sheet.encoding.lower().startswith("utf") else (*sheet.rows, sheet.header)
    sample = next((cell for row in shown for cell in row.cells if not cell.isascii()), "")
    report = CsvReport(len(metadata), unknown, list(places), sheet.encoding, sample[:60])
    return Loaded(metadata, report, notation, {key: row.line for key, row in rows.items()})
