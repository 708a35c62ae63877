"""The short forms that options are written in."""

import re
from collections.abc import Sequence
from typing import Any

from emdex.errors import InvalidRequest

_COMPARISON = re.compile(r"([^=<>!]+)(>=|<=|=)(.*)", re.DOTALL)
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)\.\d+")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


def numbers(text: str, option: str, form: str) -> list[float]:
    """As many numbers as `form`, such as X,Y,W,H, has names."""
    pieces = re.split(r"\s*,\s*|\s+", text.strip("()[] "))
    if len(pieces) != len(form.split(",")) or not all(map(_NUMBER.fullmatch, pieces)):
        raise InvalidRequest(f"{option} takes numbers as {form}, not {text!r}")
    return list(map(float, pieces))


def page(text: str, option: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text.strip()):
        raise InvalidRequest(f"{option} takes the number of a page, from 0, not {text!r}")
    return int(text)


def share(text: str, option: str) -> float:
    """From 0.2 or 20%."""
    digits = text.strip().removesuffix("%").strip()
    if not _NUMBER.fullmatch(digits):
        raise InvalidRequest(f"{option} takes a share such as 0.2 or 20%, not {text!r}")
    return float(digits) / (100 if "%" in text else 1)


def pair(text: str, form: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise InvalidRequest(f"{text!r} is not of the form {form}")
    return name.strip(), value.strip()


def number_or_text(text: str) -> float | str:
    """A number only if it is written back the same, so that 007 and 1.10 stay codes."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) and str(float(text)) == text else text


def method_choice(text: str) -> str | dict[str, float]:
    """`texture`, `haar=0.5,moments=0.5`, or `haar,moments` for weights of 1."""
    if not re.search("[=,]", text):
        return text.strip()
    weights: dict[str, float] = {}
    for piece in text.split(","):
        name, weight = pair(piece if "=" in piece else f"{piece}=1", "METHOD=WEIGHT")
        if name in weights or not _NUMBER.fullmatch(weight):
            raise InvalidRequest(f"--method takes a name or haar=0.5,moments=0.5, not {text!r}")
        weights[name] = float(weight)
    return weights


def _spellings(value: str) -> list[Any]:
    """The values that a word may stand for: a CSV's 12.50 and TRUE are kept as 12.5 and true."""
    if _DECIMAL.fullmatch(value):
        return [value, float(value)]
    return [value, value.lower()] if value.lower() in ("true", "false") else [value]


def _end(text: str) -> float | str:
    if re.fullmatch(r"[-\d.]+,[\d,.]+", text):
        raise InvalidRequest(f"write the end of a range with a decimal point only, not {text!r}")
    return float(text) if _NUMBER.fullmatch(text) else text


def conditions(clauses: Sequence[str]) -> dict[str, Any]:
    """From `lot=3`, `lot=3,4`, `width=10..20`, `width>=10` and `width<=20`."""
    where: dict[str, Any] = {}
    for clause in clauses:
        if not (found := _COMPARISON.fullmatch(clause)) or not found[3].strip():
            raise InvalidRequest(
                f"--where takes lot=3, lot=3,4, width=10..20, width>=10 or width<=20, "
                f"not {clause!r}"
            )
        field, sign, value = found[1].strip(), found[2], found[3].strip()
        condition: Any
        if sign == "=" and ".." not in value:
            # The whole is a choice too, for a value that has a comma in it.
            words = dict.fromkeys([value, *(word.strip() for word in value.split(","))])
            condition = [spelling for word in words for spelling in _spellings(word)]
        else:
            low, _, high = {">=": f"{value}..", "<=": f"..{value}", "=": value}[sign].partition(
                ".."
            )
            ends = {"min": low.strip(), "max": high.strip()}
            condition = {name: _end(end) for name, end in ends.items() if end}
        held = where.setdefault(field, type(condition)())
        if isinstance(held, list) and isinstance(condition, list):
            held += condition
        elif isinstance(held, dict) and isinstance(condition, dict) and not held.keys() & condition:
            held |= condition
        else:
            raise InvalidRequest(f"--where has conditions on {field} that do not combine")
    return where
