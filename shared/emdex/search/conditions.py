"""Which of a field's values meet a condition.

A condition's text is read by the rules of a sheet's cells, as far as the field's type calls for
them. What cannot be read so is refused, and never compared as text.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emdex import values
from emdex.emd.signature import Mask
from emdex.errors import InvalidRequest
from emdex.index.fields import UNSET, FieldIndex, Kind, as_date, as_number
from emdex.schema.collections import Value
from emdex.schema.filters import Range, Tests

End = float | str | None

_HOLDS = {"number": "numbers", "date": "dates", "truth": "true and false", "text": "text"}
_MOST_COMMAS = 8  # in a value that is typed among others
_MEASURE = re.compile(r"-?\d[\d.,]*( [^\d\s]+| ?[a-zµμ°\"]{1,4}[²³]?)")  # as text, 10 cm < 7 cm
_NO_TIME = re.compile(r"( 00:00(:00)?|(?<=:\d\d):00)$")


def _refused(field: FieldIndex, text: object, what: str) -> InvalidRequest:
    return InvalidRequest(f"{field.name} holds {_HOLDS[field.type]}, and {text!r:.80} {what}")


def _number(field: FieldIndex, text: str) -> float | None:
    """1,234 and 1.234 are read as the sheet of the field wrote them, where that is safe."""
    read = values.numbers(text)
    if len(set(read.values())) < 2:
        return next(iter(read.values()), None)
    if field.notation == "comma":
        # Its numbers are shown with a point, so both spellings are typed.
        if held := [read[way] for way in ("comma", "point") if field.holds(read[way])]:
            return held[0]
    elif field.notation == "point" or "." in text:
        return read["point"]
    small, large = sorted(read.values(), key=abs)
    raise InvalidRequest(
        f"{field.name}: {text!r} is ambiguous, as it may be {large:.0f} or {small:g}: "
        f"write {large:.0f} or {small:.4f}"
    )


def _date(field: FieldIndex, text: str) -> str | None:
    read = values.dates(text)
    if len(set(read.values())) < 2:
        return next(iter(read.values()), None)
    if field.notation in read:
        return read[field.notation]
    raise InvalidRequest(
        f"{field.name}: {text!r} is ambiguous: write {' or '.join(sorted(read.values()))}"
    )


def _has_dates(field: FieldIndex) -> bool:
    return Kind.DAY in field.kinds or Kind.MOMENT in field.kinds


def _read(field: FieldIndex, text: str) -> Value | None:
    """As one of the kinds that the field has, other than text."""
    if field.has_numbers and (number := _number(field, text)) is not None:
        return number
    if _has_dates(field) and (date := _date(field, text)):
        return date
    return values.truth(text) if Kind.TRUTH in field.kinds else None


def stored(field: FieldIndex, text: str) -> Value:
    """What to keep for text that was typed as a value. As in a sheet, a word stays a word."""
    if field.kinds or field.from_keys:
        value = None if field.type == "text" else _read(field, text)
        return text if value is None else value
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return values.number_or_text(text)
    read = {*values.numbers(text).values(), *values.dates(text).values(), values.truth(text)}
    sure = [value for value in read if value is not None]
    return sure[0] if len(sure) == 1 else text


def _meant(field: FieldIndex, value: Value) -> list[Value]:
    """The stored values that this one stands for."""
    if not isinstance(value, str):
        return [value]
    text = values.cleaned(value)
    written: list[Value] = [value, text, unicodedata.normalize("NFD", text)]
    held = any(field.holds(each, as_text=True) for each in written)
    doubtful = len({*values.numbers(text).values(), *values.dates(text).values()}) > 1
    if held and (doubtful or Kind.NUMBER not in field.kinds):
        return written
    if (read := _read(field, text)) is not None:
        return [read] if doubtful else [read, *written]
    period = field.type == "date" and _period(text)
    # Digits that were stored as text beside words are codes, and another code may be any text.
    codes = field.type == "number" and Kind.NUMBER not in field.kinds and Kind.TEXT in field.kinds
    if not (field.type == "text" or codes or period or text.isdigit() or held or field.holds(text)):
        raise _refused(field, value, "cannot be read as one of those")
    return written


def _period(text: str) -> str:
    """A year, or an ISO month, day or moment; empty for anything else."""
    if re.fullmatch(r"[0-9]{4}", text):
        return text
    iso = re.fullmatch(r"(\d{4}-\d\d)(-\d\d)?([ T]\d\d.*)?", text)
    return as_date(text) if iso and values.dates(iso[1] + (iso[2] or "-01")) else ""


def _is_one(field: FieldIndex, pieces: Sequence[str]) -> bool:
    """Whether the commas between these pieces belong to a value, and do not part several."""
    text = values.cleaned(",".join(pieces))
    if field.holds(text, as_text=True) or (_has_dates(field) and values.dates(text)):
        return True
    if not field.has_numbers or not (read := values.numbers(text)):
        return False
    if field.notation == "comma" and "comma" in read:
        return True
    apart = all(field.holds(piece.strip()) for piece in pieces)
    if any(field.holds(n) and (way == field.notation or not apart) for way, n in read.items()):
        return True
    return not apart and any(values.number_or_text(p) == p for p in map(str.strip, pieces))


def _split(field: FieldIndex, text: str) -> Iterator[str]:
    pieces = text.split(",")
    while pieces:
        runs = (len(pieces), *range(min(len(pieces) - 1, _MOST_COMMAS + 1), 1, -1))
        length = next((n for n in runs if n > 1 and _is_one(field, pieces[:n])), 1)
        if (one := ",".join(pieces[:length])).strip():
            yield one
        pieces = pieces[length:]


class _Test:
    """Masks by code, over the values that the field has when it is made."""

    def __init__(self, field: FieldIndex) -> None:
        self._field, self._size = field, len(field.texts)

    def meeting(self, condition: Value | list[Value] | Range) -> Mask:
        if not isinstance(condition, Range):
            return self._among(condition if isinstance(condition, list) else [condition])
        mask = np.ones(self._size, np.bool_)
        if (condition.min, condition.max) != (None, None):
            mask &= self._within(condition.min, condition.max)
        if condition.any is not None:
            mask &= self._typed(condition.typed)
        if isinstance(condition, Tests) and condition.but is not None:
            mask &= ~self.meeting(condition.but)
        return mask

    def _among(self, choices: Sequence[Value]) -> Mask:
        field, mask = self._field, np.zeros(self._size, np.bool_)
        texts = {values.text_of(meant) for value in choices for meant in _meant(field, value)}
        codes = (field.vocabulary.codes.get(text, UNSET) for text in texts)
        mask[[code for code in codes if UNSET < code < self._size]] = True
        for period in filter(None, map(_period, texts)) if field.type == "date" else ():
            if Kind.MOMENT in field.kinds or len(period) != len("2024-01-31"):
                mask |= self._dated(period, period)
        return mask

    def _typed(self, typed: Sequence[Value]) -> Mask:
        field, choices, mask = self._field, list[Value](), np.zeros(self._size, np.bool_)
        for text in typed:
            if not isinstance(text, str) or field.holds(values.cleaned(text), as_text=True):
                choices.append(text)
                continue
            low, dots, high = text.partition("..")
            if dots and (low + high).strip():
                mask |= self._within(low.strip() or None, high.strip() or None)
            else:
                choices += _split(field, text)
            choices += [text] * field.from_keys
        return mask | self._among(choices)

    def _within(self, low: End, high: End) -> Mask:
        field = self._field
        ends = [values.cleaned(end) if isinstance(end, str) else end for end in (low, high)]
        given = [end for end in ends if end is not None]
        if field.type == "truth":
            raise _refused(field, given[0], "cannot be the end of a range of those")
        numbers: list[float | None] = [None, None]
        dates: list[str | None] = [None, None]
        for at, end in enumerate(ends):
            if end is not None and field.type != "date":
                numbers[at] = self._number_end(end)
            if end is not None and field.type != "number":
                dates[at] = _period(values.text_of(end)) or _date(field, str(end))
        masks = []
        if numbers.count(None) == ends.count(None):
            masks.append(self._numeric(*numbers))
        if dates.count(None) == ends.count(None):
            masks.append(self._dated(*dates))
        if not masks and field.type != "text":
            read = numbers if field.type == "number" else dates
            odd = next(
                e for e, value in zip(ends, read, strict=True) if e is not None and value is None
            )
            raise _refused(field, odd, f"is not a {field.type}")
        if not masks:
            if not all(isinstance(end, str) for end in given):
                raise InvalidRequest(f"the ends of a range of {field.name} are a number and text")
            for end in filter(_MEASURE.fullmatch, map(str, given)):
                raise _refused(field, end, "has a unit: for a range, store the numbers alone")
            return self._between(field.vocabulary.each(str), ends[0], ends[1], "\0")
        if field.type == "text" and not field.from_keys:
            self._check_text(given[0], numeric=numbers != [None, None], dated=any(dates))
        return masks[0] | masks[-1]

    def _number_end(self, end: float | str) -> float | None:
        number = _number(self._field, end) if isinstance(end, str) else end
        if number is None and math.isnan(number := as_number(str(end))):
            return None
        return number

    def _check_text(self, end: End, *, numeric: bool, dated: bool) -> None:
        """Among text, a range of numbers or dates finds those values that are such."""
        found = (numeric and self._numeric(-math.inf, None)) | (dated and self._dated(None, None))
        texts = (self._field.texts[code] or "" for code in np.flatnonzero(found))
        if not any(map(self._field.holds, texts)):
            raise _refused(self._field, end, "would be compared with no number or date in it")

    def _numeric(self, low: float | None, high: float | None) -> Mask:
        return self._between(self._field.vocabulary.each(as_number, float), low, high, -math.inf)

    def _dated(self, first: str | None, last: str | None) -> Mask:
        """From the start of one year, month, day or minute to the end of another."""
        dates = self._field.vocabulary.each(as_date)
        return self._between(dates, first and _NO_TIME.sub("", first), last and last + "~", "0")

    def _between(self, every: NDArray[Any], low: End, high: End, start: float | str) -> Mask:
        """`start` lies above what stands for no value."""
        mask: Mask = every[: self._size] >= (low if low is not None and low != "" else start)
        return mask if high is None else mask & (every[: self._size] <= high)


def accepted(field: FieldIndex, condition: Value | list[Value] | Range) -> Mask:
    """By code, whether a value meets the condition. Take the `codes` of all rows first."""
    return _Test(field).meeting(condition)
