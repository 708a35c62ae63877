"""What the cells of a column stand for: numbers, dates, truth values or text.

Ranges compare numbers with a decimal point and dates in ISO order, so other spellings are
converted, a whole column at a time. Where a column could be read in two ways, that is an error.
"""

import re
from collections.abc import Callable, Mapping
from datetime import date
from typing import Literal, TypeVar

from emdex.errors import InvalidRequest
from emdex.schema.collections import Value

T = TypeVar("T")
Decimal = Literal["point", "comma"]
Dates = Literal["day-first", "month-first"]
Cells = Mapping[str, int]  # each distinct text, with the first line that has it

_AMOUNT = re.compile(
    r"([-+\u2212]?)([$€£¥]?)\s?([-\u2212]?)([.,]?\d[\d.,'\u2019\s]*?)([Ee][-+]\d\d?)?\s?([$€£¥%]?)"
)
_ACCOUNTED = re.compile(r"\((.+)\)|(.+)-")  # an accountant's negative numbers
_SPACERS = str.maketrans(dict.fromkeys("'\u2019\xa0\u202f\u2009", " "))
_DIGITS = {
    name: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([ {group}])(?:\d{{2,3}}\2)*\d{{3}})(?:[{mark}](\d+))?", re.ASCII
    )
    for name, mark, group in (("point", ".", ","), ("comma", ",", "."))
}
_GROUPED = re.compile(r"\d+( \d{3})+|\d+(\.\d{3}){2,}")  # as article numbers often are
_EXACT_DIGITS = 15  # of a double, and of a spreadsheet
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_DATE = re.compile(
    r"(\d{1,4})([-./ ])(\d\d?|[A-Z][a-z]{2})\2(\d{1,4})(?: (\d\d?)(:\d\d(?::\d\d)?)(?: ([AP])M)?)?"
)


def _amount(text: str) -> re.Match[str] | None:
    negative = _ACCOUNTED.fullmatch(text)
    return _AMOUNT.fullmatch(f"-{negative[1] or negative[2]}" if negative else text)


def _number(text: str, decimal: str) -> float | None:
    amount = _amount(text)
    digits = amount and _DIGITS[decimal].fullmatch(amount[4].translate(_SPACERS))
    if not amount or not digits:
        return None
    whole, fraction, exponent = re.sub(r"\D", "", digits[1]), digits[3], amount[5]
    padded = len(whole) > 1 and whole[0] == "0" and not (fraction and decimal == "comma")
    if padded or len(whole) > _EXACT_DIGITS:
        return None
    sign = -1 if (amount[1] + amount[3]).strip("+") else 1
    plain = fraction is None and exponent is None
    return sign * (int(whole) if plain else float(f"{whole}.{fraction or 0}{exponent or ''}"))


def _is_number(text: str) -> bool:
    return any(_number(text, decimal) is not None for decimal in _DIGITS)


def _date(text: str, order: str) -> str | None:
    found = _DATE.fullmatch(text)
    assert found
    first, mark, second, third, hour, minutes, half = found.groups()
    if second in _MONTHS:
        second, mark, order = f"{_MONTHS.index(second) + 1}", "/", "day-first"
    if mark == " ":
        return None
    if len(first) == 4:
        year, month, day = first, second, third
    elif len(third) == 4 or (len(third) == 2 and (mark == "/" or len(first + second) == 4)):
        day, month = (first, second) if order == "day-first" or mark == "." else (second, first)
        year = third if len(third) == 4 else ("20" if third < "50" else "19") + third
    else:
        return None
    try:
        day = date(int(year), int(month), int(day)).isoformat()
    except ValueError:
        return None
    hours = hour and (int(hour) % 12 + 12 * (half == "P") if half else int(hour))
    return f"{day} {hours:02}{minutes}" if hour else day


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
) -> dict[str, T]:
    if way in readings:
        return readings[way]
    one, *others = readings.values()
    for text in cells:
        if others and one[text] != others[0][text]:
            raise InvalidRequest(
                f"{text!r} on line {cells[text]} may be {one[text]} or {others[0][text]}: "
                f"give {remedy}, or keep it as text (--text)"
            )
    return one


class Column:
    """Raises InvalidRequest, about "it", if the cells contradict each other."""

    def __init__(self, cells: Cells, *, decimal_given: bool) -> None:
        self._cells = cells
        self._dated = {text: line for text, line in cells.items() if _DATE.fullmatch(text)}
        self._dates = (
            _readings(self._dated, ("day-first", "month-first"), _date) if self._dated else None
        )
        amounts = {text: found for text in cells if (found := _amount(text))}
        self._counted = {text: cells[text] for text in amounts}
        units = {found[2] + found[6] for found in amounts.values()} - {""}
        # Whole numbers among words are codes, and filters find them as they are.
        codes = len(amounts) < len(cells) and all(map(str.isdigit, amounts))
        numeric = amounts and not codes and len(units) < 2 and not self._dates
        self._numbers = _readings(self._counted, ("point", "comma"), _number) if numeric else None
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
        numbers = [text for text in self._counted if "," in text and _is_number(text)]
        if 2 * len(numbers) > len(self._cells):
            odd = next((text for text in self._counted if not _is_number(text)), None)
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
    ) -> Mapping[str, Value]:
        """For the cells that are not plain text. With `commas` between cells, 1.234 is about 1."""
        if self._dates:
            return _chosen(self._dated, self._dates, dates, "--dates day-first or month-first")
        if self._numbers:
            if decimal is None and commas and not any("," in text for text in self._counted):
                decimal = "point"
            numbers = _chosen(self._counted, self._numbers, decimal, "--decimal point or comma")
            return {} if _are_codes(numbers) else numbers
        if all(text.lower() in ("true", "false") for text in self._cells):
            return {text: text.lower() == "true" for text in self._cells}
        return {}


def _are_codes(numbers: Mapping[str, float]) -> bool:
    """1.1 and 1.10 must stay apart. As text they still compare as numbers in a range."""
    plain = all(
        re.fullmatch(r"\d+(\.\d+)?", text) and float(text) == n for text, n in numbers.items()
    )
    return plain and len(set(numbers.values())) < len(numbers)
