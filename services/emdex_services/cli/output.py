"""Results on stdout and remarks on stderr. File names and metadata never act on the terminal."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from emdex.tables.writing import Cell, csv_text, write_csv

# Controls, line separators, overrides of the writing direction, and undecodable bytes.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMERIC = re.compile(r"(-?[\d,.]+%?)?")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str) -> None:
    """One line on stderr."""
    sys.stdout.flush()
    print(printable(text), file=sys.stderr, flush=True)


def print_line(text: str = "") -> None:
    print(printable(text), flush=True)


def print_json(value: Any) -> None:
    """Pydantic models may stand anywhere in `value`."""
    print(json.dumps(value, default=lambda model: model.model_dump(mode="json")), flush=True)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _text(cell: object) -> str:
    if isinstance(cell, datetime):
        return f"{cell.astimezone():%Y-%m-%d %H:%M %Z}"
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return "" if cell is None else printable(str(cell))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _padded(column: Sequence[str]) -> list[str]:
    widths = list(map(_width, column))
    widest, right = max(widths), all(map(_NUMERIC.fullmatch, column[1:]))
    gaps = (" " * (widest - width) for width in widths)
    return [gap + text if right else text + gap for gap, text in zip(gaps, column, strict=True)]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A line a row, with nothing cut or wrapped, so that a key can be copied or grepped."""
    cells = [list(map(_text, row)) for row in (header, *rows)]
    columns = map(_padded, zip(*cells, strict=True))
    print("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)), flush=True)


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    """A line for each field that has a value."""
    shown = [(name, text) for name, value in fields if (text := _text(value))]
    widest = max(len(name) for name, _ in shown)
    print("\n".join(f"{name:{widest}}  {text}" for name, text in shown), flush=True)


def is_stream(path: Path | None) -> bool:
    return str(path) == "-"


def save_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """To stdout if the path is `-`."""
    if is_stream(path):
        print(csv_text(header, rows), end="", flush=True)
    else:
        write_csv(path, header, rows)
        say(f"Saved {path}")


def print_rows(
    header: Sequence[str], rows: Sequence[Sequence[Cell]], csv: Path | None, as_json: object | None
) -> None:
    """As CSV or JSON, if either is given, or else as a table."""
    if csv:
        save_csv(csv, header, rows)
    if as_json is not None and not is_stream(csv):
        print_json(as_json)
    elif not csv:
        print_table(header, rows)
