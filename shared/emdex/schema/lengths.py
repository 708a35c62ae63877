"""Physical lengths as people write them, such as `0.5um`."""

import math
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from emdex.errors import InvalidRequest

Unit = Literal["nm", "um", "mm", "m"]
UNITS = {"nm": 1e-9, "um": 1e-6, "mm": 1e-3, "m": 1.0}

_LENGTH = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([num]?m)\s*")
_MICRO = str.maketrans({"\N{MICRO SIGN}": "u", "\N{GREEK SMALL LETTER MU}": "u"})
_SMALLEST, _LARGEST = 1e-13, 1e7


def metres(text: object) -> float:
    """The length that `text` states; InvalidRequest if it states none."""
    found = _LENGTH.fullmatch(text.translate(_MICRO)) if isinstance(text, str) else None
    length = float(found[1]) * UNITS[found[2]] if found else math.nan
    if not _SMALLEST <= length <= _LARGEST:
        raise InvalidRequest(
            f"a pixel size is a number above zero and one of the units {', '.join(UNITS)}, "
            f"as in 0.5um, not {text!r:.40}"
        )
    return float(f"{length:.12g}")  # so that 500nm and 0.5um make the same recipe


def written(length: float) -> str:
    """A length in metres, in the unit that suits it."""
    unit = next((name for name in reversed(UNITS) if length >= UNITS[name] / 10), "nm")
    return f"{length / UNITS[unit]:.4g}{unit}"


def _is_a_length(text: str) -> str:
    try:
        metres(text)
    except InvalidRequest as error:
        raise ValueError(str(error)) from None
    return text


PixelSize = Annotated[str, Field(max_length=40, examples=["0.5um"]), AfterValidator(_is_a_length)]
