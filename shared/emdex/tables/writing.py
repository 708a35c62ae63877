"""CSV that a spreadsheet opens without running anything or garbling accents."""

import csv
import io
import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain

from emdex.paths import write_file
from emdex.values import FORMULA

Cell = str | float | bool | None

_NEGATIVE = re.compile(r"-\d+(\.\d+)?")


def _cell(value: Cell) -> Cell:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str) and FORMULA.match(value) and not _NEGATIVE.fullmatch(value):
        return f"'{value}"
    return value


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Text is quoted, and gets a leading apostrophe if it would otherwise be a formula."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_cell, row) for row in chain([header], rows))
    return text.getvalue()


def write_csv(
    path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Sequence[Cell]]
) -> None:
    """UTF-8 with a byte-order mark, without which Excel assumes the local code page."""
    write_file(path, csv_text(header, rows).encode("utf-8-sig", "backslashreplace"))
