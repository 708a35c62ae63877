"""The sheets of an .xlsx file, as the cells that saving each as CSV would give."""

import io
import re
import warnings
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from openpyxl import load_workbook

from emdex.errors import InvalidRequest
from emdex.values import cleaned, text_of


def _text(value: Any, shown_as: str) -> str:
    if isinstance(value, datetime):
        return re.sub(r"( 00:00)?:00$", "", value.isoformat(" ", "seconds"))
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else cleaned(text_of(value))
    if re.fullmatch("00+", shown_as):  # a code, whose zeros are only shown
        return f"{value:0{len(shown_as)}.0f}"
    if re.search(r"[0#?] ?%", shown_as):
        return f"{value * 100:.15g}%"
    return text_of(value) if value == int(value) else f"{value:.15g}"


def read_workbook(data: bytes) -> Iterator[tuple[list[list[str]], set[str]]]:
    """For each visible sheet, the open one first: its rows, and which of their cells are numbers,
    so that no decimal mark is in doubt."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and drawings
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        shown = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
        for sheet in sorted(shown, key=lambda sheet: sheet is not book.active):
            sheet.reset_dimensions()  # which some programs write wrongly
            with warnings.catch_warnings(action="ignore"):
                rows = [[(c.value, c.number_format or "") for c in row] for row in sheet.rows]
            exact = {_text(*cell) for row in rows for cell in row if type(cell[0]) is float}
            yield [[_text(*cell) for cell in row] for row in rows], exact
    except Exception as error:  # of the archive, its XML or the reader, which have no common kind
        raise InvalidRequest(
            f"it is not a sound .xlsx workbook ({error}): save it as CSV"
        ) from None
