"""The short forms that options are written in."""

import re

from emdex.errors import InvalidRequest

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
