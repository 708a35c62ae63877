"""From a CSV file or a workbook to its header and rows, each row with its line number."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import chardet

from emdex.errors import InvalidRequest, TooLarge
from emdex.values import cleaned

MAX_BYTES = 256 << 20
_SEPARATORS = ",;\t|"
_FIRST_ROWS, _FIRST_CHARACTERS = 100, 200_000  # where the header is looked for
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
# A table has too few words to tell code pages apart: left to guess among them, the detector
# reads Italian as Baltic and £5 as Ł5. So any but the Western one has to be named.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_XLSX, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    def __getitem__(self, place: int) -> str:
        """Spreadsheets leave out the empty cells at the end of a row."""
        return self.cells[place] if place < len(self.cells) else ""


@dataclass(frozen=True)
class Header:
    row: int
    key_place: int
    images: int  # how many of the first rows name an image in that column


@dataclass(frozen=True)
class Sheet:
    header: Row
    rows: list[Row]
    key_place: int
    separator: str = ""
    encoding: str = "utf-8"
    exact: set[str] = field(default_factory=set)  # the cells that a workbook holds as numbers


FindHeader = Callable[[list[Row]], Header | None]


def read_sheet(path: Path, encoding: str | None, find_header: FindHeader) -> Sheet | None:
    """None if it has no header."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidRequest(f"it cannot be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise TooLarge(f"it is past the limit of {MAX_BYTES >> 20} MB: load it in parts")
    if data.startswith(_XLS):
        raise InvalidRequest("it is an old or locked workbook: save it as a plain .xlsx or as CSV")
    if data.startswith(_XLSX):
        return _workbook(data, find_header)
    used = (
        encoding
        or chardet.detect(data, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS)["encoding"]
    )
    try:
        text = data.decode(used or "utf-8").removeprefix("\ufeff")
    except LookupError:
        raise InvalidRequest(f"{encoding!r} is not an encoding, such as cp1251") from None
    except UnicodeError:
        raise InvalidRequest(
            f"it is not text in {used or 'a known encoding'}: save it as CSV UTF-8, or name its "
            "encoding (--encoding cp1250, cp1251, cp932...)"
        ) from None
    return _csv(text, used or "utf-8", find_header)


def _workbook(data: bytes, find_header: FindHeader) -> Sheet | None:
    from emdex.tables.workbook import read_workbook

    for lines, exact in read_workbook(data):
        rows = [Row(line, cells) for line, cells in enumerate(lines, 1) if any(cells)]
        if header := find_header(rows[:_FIRST_ROWS]):
            return Sheet(rows[header.row], rows[header.row + 1 :], header.key_place, exact=exact)
    return None


def _rows(text: str, separator: str) -> Iterator[Row]:
    """Those that are not empty. Strict, or an open quote would swallow the rows after it."""
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for raw in reader:
            if any(cells := [*map(cleaned, raw)]):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise InvalidRequest(
            f"line {line} has a quote that is not closed, or text after a closing quote"
        ) from None


def _csv(text: str, encoding: str, find_header: FindHeader) -> Sheet | None:
    """With the separator under which the first rows name the most images."""
    declared = _SEPARATOR_LINE.match(text)
    text = text[declared.end() :] if declared else text
    choices = []
    for separator in declared[1] if declared else _SEPARATORS:
        first: list[Row] = []
        with suppress(InvalidRequest):  # the wrong separator, or a fault that is met again below
            first.extend(islice(_rows(text[:_FIRST_CHARACTERS], separator), _FIRST_ROWS))
        if header := find_header(first):
            choices.append(((header.images, len(first[header.row].cells)), separator, header))
    if not choices:
        return None
    _, separator, header = max(choices, key=lambda choice: choice[0])
    labels, *rows = islice(_rows(text, separator), header.row, None)
    return Sheet(labels, rows, header.key_place, separator, encoding)
