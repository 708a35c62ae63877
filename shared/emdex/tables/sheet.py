"""From a CSV file to its header and rows, each row with its line number."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import chardet

from emdex.errors import InvalidRequest, TooLarge
from emdex.tables.writing import FORMULA

MAX_BYTES = 256 << 20
_SEPARATORS = ",;\t|"
_FIRST_ROWS, _FIRST_CHARACTERS = 100, 200_000  # where the header is looked for
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
_EXCEL_TEXT = re.compile(r'="([^"]*)"')  # how exports keep Excel from dropping leading zeros
# A table has too few words to tell code pages apart: left to guess among them, the detector
# reads Spanish as Cyrillic and µm as ľm. So any but the Western one has to be named.
_WESTERN = "cp1252"
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", _WESTERN)
# What the letters of other code pages, and of UTF-8, turn into when read as Western.
_NOT_WESTERN = re.compile("[¡-ÿ]{3}|[ƒðýþÝÞ]|[¯³¹ìù][a-z]|[a-z][£¿][a-z]|øí|Ã[¡-¿]")
_INVISIBLE = str.maketrans("\xa0", " ", "\ufeff\u200b")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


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
    separator: str
    key_place: int


def read_text(path: Path, encoding: str | None) -> tuple[str, str]:
    """The text and its encoding."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidRequest(f"it cannot be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise TooLarge(f"it is past the limit of {MAX_BYTES >> 20} MB: load it in parts")
    if data.startswith(_WORKBOOKS):
        raise InvalidRequest("it is a workbook: save the sheet as CSV")
    used = (
        encoding
        or chardet.detect(data, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS)["encoding"]
    )
    remedy = "save it as CSV UTF-8, or name its encoding (--encoding cp1250, cp1251, cp932...)"
    try:
        text = data.decode(used or "utf-8").removeprefix("\ufeff")
    except LookupError:
        raise InvalidRequest(f"{encoding!r} is not an encoding, such as cp1251") from None
    except UnicodeError:
        raise InvalidRequest(f"it is not text in {used or 'a known encoding'}: {remedy}") from None
    western = not encoding and used and codecs.lookup(used).name == _WESTERN
    if western and (garbled := _NOT_WESTERN.search(text)):
        line = len(text[: garbled.end()].splitlines())
        raise InvalidRequest(f"line {line} is neither Unicode nor Western text: {remedy}")
    return text, used or "utf-8"


def _clean(cell: str) -> str:
    cell = cell.strip("\0").strip()
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell.translate(_INVISIBLE)).strip()
    if cell.startswith("'") and FORMULA.match(cell):
        return cell[1:]
    found = cell.startswith("=") and _EXCEL_TEXT.fullmatch(cell)
    return found[1] if found else cell


def _rows(text: str, separator: str) -> Iterator[Row]:
    """Those that are not empty. Strict, or an open quote would swallow the rows after it."""
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for raw in reader:
            if any(cells := [*map(_clean, raw)]):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise InvalidRequest(
            f"line {line} has a quote that is not closed, or text after a closing quote"
        ) from None


def parse_sheet(text: str, find_header: Callable[[list[Row]], Header | None]) -> Sheet | None:
    """With the separator under which the first rows name the most images. None without a header."""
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
    return Sheet(labels, rows, separator, header.key_place)
