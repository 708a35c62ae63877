"""The options that say which images count."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from emdex.errors import InvalidRequest

_COMPARISON = re.compile(r"([^=]+?)(>=|<=|!=|=)(.*)", re.DOTALL)
_ENDS = {">=": "min", "<=": "max"}


def conditions(clauses: Sequence[str]) -> dict[str, Any]:
    """From `lot=3,4`, `lot!=3`, `width>=10` and `width<=20`. The engine reads the values."""
    where: dict[str, Any] = {}
    spelled: dict[str, str] = {}
    for clause in clauses:
        found = _COMPARISON.fullmatch(clause)
        if not found or not found[1].strip() or not found[3].strip():
            raise InvalidRequest(
                "--where takes lot=3, lot=3,4, lot!=3, width=10..20, width>=10 or width<=20, "
                f"not {clause!r}"
            )
        field, sign, text = (piece.strip() for piece in found.groups())
        tests = where.setdefault(spelled.setdefault(field.casefold(), field), {})
        if sign not in _ENDS:
            choices = tests.setdefault("not", {}) if sign == "!=" else tests
            choices.setdefault("any", []).append(text)
        elif tests.setdefault(_ENDS[sign], text) != text:
            raise InvalidRequest(f"--where has two conditions {field}{sign}: keep one")
    return where


@dataclass(frozen=True)
class FilterOptions:
    prefix: Annotated[str | None, Option(metavar="TEXT", help="Only keys that start so.")] = None
    where: Annotated[
        list[str] | None,
        Option(metavar="CONDITION", help="On metadata: lot=3, lot=3,4, lot!=3 or width=10..20."),
    ] = None

    def options(self) -> dict[str, Any]:
        return {"prefix": self.prefix, "where": conditions(self.where) if self.where else None}
