"""What the cells of a column stand for: numbers, dates, truth values or text.

Ranges compare numbers with a decimal point and dates in ISO order, so other spellings are
converted, a whole column at a time. Where a column could be read in two ways, that is an error.
"""

import re
from collections.abc import Callable, Container, Mapping
from typing import TypeVar

from emdex.errors import InvalidRequest
from emdex.schema.collections import Value
from emdex.values import DECIMALS, ORDERS, amount, date, looks_like_date, number, numbers, truth

T = TypeVar("T")
Cells = Mapping[str, int]  # each distinct text, with the first line that has it

_GROUPED = re.compile(r"\d+( \d{3})+|\d+(\.\d{3}){2,}")  # as article numbers often are


def _readings(
    cells: Cells, ways: tuple[str, str], read: Callable[[str, str], T | None]
) -> dict[str, dict[str, T]] | None:
    """By each way that reads all the cells, their values. None if some cell is beyond both."""
    found = {way: {text: read(text, way) for text in cells} for way in ways}
    if any(all(found[way][text] is None for way in ways) for text in cells):
        return None
    unread = {way: [text for text in cells if found[way][text] is None] for way in ways}
    if all(unread.values()):
        one, other = (f"{texts[0]!r} on line {cells[texts[0]]}" for texts in unread.values())
        raise InvalidRequest(
            f"it mixes {other} with {one}: write them alike, or keep it as text (--text)"
        )
    return {
        way: {text: value for text, value in values.items() if value is not None}
        for way, values in found.items()
        if not unread[way]
    }


def _chosen(
    cells: Cells, readings: dict[str, dict[str, T]], way: str | None, remedy: str
) -> tuple[dict[str, T], str | None]:
    """The values, and the way in which they were read if it made a difference."""
    if len(readings) == 1:
        return next((values, only) for only, values in readings.items())
    if way in readings and any(other != readings[way] for other in readings.values()):
        return readings[way], way
    one, other = readings.values()
    for text in cells:
        if one[text] != other[text]:
            raise InvalidRequest(
                f"{text!r} on line {cells[text]} may be {one[text]} or {other[text]}: "
                f"give {remedy}, or keep it as text (--text)"
            )
    return one, None


class Column:
    """Raises InvalidRequest, about "it", if the cells contradict each other."""

    def __init__(self, cells: Cells, exact: Container[str], *, decimal_given: bool) -> None:
        self._cells = cells
        self._dated = {text: line for text, line in cells.items() if looks_like_date(text)}
        self._dates = _readings(self._dated, ORDERS, date) if self._dated else None
        amounts = {text: found for text in cells if (found := amount(text))}
        self._counted = {text: cells[text] for text in amounts}
        units = {found.unit for found in amounts.values()} - {""}
        # Whole numbers among words are codes, and filters find them as they are.
        codes = len(amounts) < len(cells) and all(map(str.isdigit, amounts))
        numeric = amounts and not codes and len(units) < 2 and not self._dates

        def read(text: str, decimal: str) -> float | None:
            return number(text, "point" if text in exact else decimal)

        self._numbers = _readings(self._counted, DECIMALS, read) if numeric else None
        if not self._numbers:
            self._refuse_stranded_commas()
        elif (
            not decimal_given
            and len(set(map(len, cells))) == 1
            and all(map(_GROUPED.fullmatch, cells))
        ):
            text, line = next(iter(cells.items()))
            raise InvalidRequest(
                f"{text!r} on line {line} may be a code or a number: give --text for the column, "
                "or --decimal"
            )

    def _refuse_stranded_commas(self) -> None:
        """One odd cell must not leave a column of 1,5 and 2,5 as text, which ranges pass over."""
        commas = [text for text in self._counted if "," in text and numbers(text)]
        if 2 * len(commas) > len(self._cells):
            odd = next((text for text in self._counted if not numbers(text)), None)
            cause = (
                f"{odd!r} on line {self._cells[odd]} is no number" if odd else "its units differ"
            )
            raise InvalidRequest(f"{cause}: mend that, or keep it as text (--text)")

    @property
    def proven(self) -> set[str]:
        """The decimal mark or the order of dates, if only one fits."""
        ways = self._dates or self._numbers or {}
        return set(ways) if len(ways) == 1 else set()

    def values(
        self, decimal: str | None, dates: str | None, *, commas: bool
    ) -> tuple[Mapping[str, Value], str | None]:
        """For the cells that are not plain text, and their notation if they show one.

        With `commas` between cells, 1.234 is about 1.
        """
        if self._dates:
            return _chosen(self._dated, self._dates, dates, "--dates day-first or month-first")
        if self._numbers:
            if decimal is None and commas and not any("," in text for text in self._counted):
                decimal = "point"
            read, way = _chosen(self._counted, self._numbers, decimal, "--decimal point or comma")
            return ({}, None) if _are_codes(read) else (read, way)
        truths = {text: value for text in self._cells if (value := truth(text)) is not None}
        return (truths if len(truths) == len(self._cells) else {}), None


def _are_codes(numbers: Mapping[str, float]) -> bool:
    """1.1 and 1.10 must stay apart. As text they still compare as numbers in a range."""
    plain = all(
        re.fullmatch(r"\d+(\.\d+)?", text, re.ASCII) and float(text) == n
        for text, n in numbers.items()
    )
    return plain and len(set(numbers.values())) < len(numbers)
