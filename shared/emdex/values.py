"""What a piece of text stands for: a number, a date or a truth value, however people write it.

A sheet's cells and a filter's text are both read here, so a cell typed as a filter means the same.
"""

import re
import unicodedata
from datetime import datetime
from typing import NamedTuple

Value = str | float | bool

DECIMALS = ("point", "comma")
ORDERS = ("day-first", "month-first")
# What a spreadsheet would run as a formula. Apostrophes are passed over so that the guard can be
# taken off again without doubt.
FORMULA = re.compile(r"'*(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")

_EXCEL_TEXT = re.compile(r'="([^"]*)"')  # how exports keep Excel from dropping leading zeros
_INVISIBLE = str.maketrans("\xa0", " ", "\ufeff\u200b")
# Not all of NFKC, which would make 52 of 5².
_NARROW = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFF01, 0xFFE7)}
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
_EXACT_DIGITS = 15  # of a double, and of a spreadsheet
_LONGEST = 60  # characters in a number or a date
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_DATE = re.compile(
    rf"(?:(\d{{1,4}})([-./])(\d\d?)\2(\d{{1,4}})|\d{{1,4}}([-./ ]){_MONTH}\5(?:\d\d){{1,2}}"
    rf"|(?:[A-Z][a-z]+day, )?{_MONTH} \d\d?, \d{{4}})(?: (\d\d?)(:\d\d(?::\d\d)?)(?: ([AP])M)?)?"
)


def cleaned(cell: str) -> str:
    """Without stray spaces, and without what guards a cell against a spreadsheet."""
    cell = cell.strip("\0").strip()
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell.translate(_INVISIBLE)).strip()
    if cell.startswith("'") and FORMULA.match(cell):
        return cell[1:]
    found = cell.startswith("=") and _EXCEL_TEXT.fullmatch(cell)
    return found[1] if found else cell


def folded(name: str) -> str:
    """Without the differences that typing, Windows and macOS bring in."""
    if not name.isascii():
        name = unicodedata.normalize("NFKC", name)
    return name.casefold().replace("\\", "/")


def text_of(value: Value) -> str:
    """What values are told apart by: 3, 3.0 and "3" are one value, and "003" is another."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def row_name(value: Value) -> str:
    """What a joined row is kept under. macOS decomposes the accents in the names of folders."""
    return unicodedata.normalize("NFC", text_of(value))


def number_or_text(text: str) -> float | str:
    """A number only if it is written back the same, so that 007 and 1.10 stay codes."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text):
        return int(text)
    plain = re.fullmatch(r"-?[0-9]+\.[0-9]+", text) and str(float(text)) == text
    return float(text) if plain else text


def _narrow(text: str) -> str:
    if len(text) > _LONGEST:
        return ""
    return text if text.isascii() else text.translate(_NARROW)


class Amount(NamedTuple):
    sign: int
    digits: str
    exponent: str
    unit: str


def amount(text: str) -> Amount | None:
    """The pieces of anything that looks like a number, be it a well-formed one or not."""
    negative = _ACCOUNTED.fullmatch(text := _narrow(text))
    if not (found := _AMOUNT.fullmatch(f"-{negative[1] or negative[2]}" if negative else text)):
        return None
    sign = -1 if (found[1] + found[3]).strip("+") else 1
    return Amount(sign, found[4].translate(_SPACERS), found[5] or "", found[2] + found[6])


def number(text: str, decimal: str) -> float | None:
    """By one of `DECIMALS`. A code is no number, so 007 gives None."""
    found = amount(text)
    digits = found and _DIGITS[decimal].fullmatch(found.digits)
    if not found or not digits:
        return None
    whole, fraction = re.sub(r"\D", "", digits[1]), digits[3]
    padded = len(whole) > 1 and whole[0] == "0" and not (fraction and decimal == "comma")
    if padded or len(whole) > _EXACT_DIGITS:
        return None
    if fraction is None and not found.exponent:
        return found.sign * int(whole)
    return found.sign * float(f"{whole}.{fraction or 0}{found.exponent}")


def looks_like_date(text: str) -> bool:
    return bool(_DATE.fullmatch(_narrow(text)))


def _spelled_day(text: str) -> datetime:
    from dateutil import parser

    class Fixed(parser.parserinfo):
        def convertyear(self, year: int, century_specified: bool = False) -> int:
            return year if century_specified else _full_year(year)  # not by today's date

    return parser.parse(text, Fixed())


def _full_year(year: int) -> int:
    return year if year > 99 else year + (2000 if year < 50 else 1900)


def date(text: str, order: str) -> str | None:
    """In ISO form, by one of `ORDERS`. With dots, the day is always first."""
    if not (found := _DATE.fullmatch(_narrow(text))):
        return None
    first, mark, second, third, _, hour, minutes, half = found.groups()
    try:
        if not first:
            moment = _spelled_day(found[0])
        elif len(first) == 4:
            moment = datetime(int(first), int(second), int(third))
        # Other runs of numbers, such as 1.2.10, are versions and codes.
        elif len(third) == 4 or (len(third) == 2 and (mark == "/" or len(first + second) == 4)):
            day, month = (first, second) if order == "day-first" or mark == "." else (second, first)
            moment = datetime(_full_year(int(third)), int(month), int(day))
        else:
            return None
    except ValueError:
        return None
    hours = hour and (int(hour) % 12 + 12 * (half == "P") if half else int(hour))
    return moment.date().isoformat() + (f" {hours:02}{minutes}" if hour else "")


def truth(text: str) -> bool | None:
    return {"true": True, "false": False}.get(text.lower())


def numbers(text: str) -> dict[str, float]:
    """By each decimal mark that reads it, its value."""
    return {way: value for way in DECIMALS if (value := number(text, way)) is not None}


def dates(text: str) -> dict[str, str]:
    """By each order that reads it, its ISO form."""
    return {way: value for way in ORDERS if (value := date(text, way))}
