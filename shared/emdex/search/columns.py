"""One metadata field over a whole collection, as a code for each image.

Values are compared as they are written: 3, 3.0 and "3" are one value, and "003" is another.
"""

import math
import threading
from itertools import islice
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from emdex.core.signature import Mask
from emdex.index.key_pattern import key_pattern
from emdex.index.lookup import HashIndex, hashes
from emdex.index.metadata import field_values
from emdex.schema.collections import Value
from emdex.schema.search import Range
from emdex.search.shelf import Held
from emdex.stores.base import Store

Codes = NDArray[np.int32]
UNSET = 0


def _text(value: Value) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _number(text: str) -> float:
    try:
        return math.nan if "_" in text else float(text)
    except ValueError:
        return math.nan


class Column:
    def __init__(self, store: Store, collection_id: str, field: str, pattern: str | None) -> None:
        self._field = field
        self._pattern = pattern if pattern and field in key_pattern(pattern).fields else None
        self.texts: list[str | None] = [None]  # by code; grows as segments bring new keys
        self._codes: dict[str, int] = {}
        self._numbers = np.array([math.nan])
        self._by_segment: WeakKeyDictionary[Held, Codes] = WeakKeyDictionary()
        self._growing = threading.Lock()
        values = field_values(store, collection_id, field)
        pairs = np.fromiter(((hash(key), self._code(v)) for key, v in values), (np.int64, 2))
        self._set_keys, self._set_codes = HashIndex(pairs[:, 0]), pairs[:, 1].astype(np.int32)

    def _code(self, value: Value | None) -> int:
        if value is None:
            return UNSET
        code = self._codes.setdefault(text := _text(value), len(self.texts))
        if code == len(self.texts):
            self.texts.append(text)
        return code

    def codes(self, held: Held) -> Codes:
        with self._growing:
            if held not in self._by_segment:
                codes = np.zeros(len(held.keys), np.int32)
                if self._pattern:
                    match = key_pattern(self._pattern).match
                    codes[:] = [self._code(match(key).get(self._field)) for key in held.keys]
                present, places = self._set_keys.find(hashes(held.keys))
                codes[present] = self._set_codes[places]
                self._by_segment[held] = codes
            return self._by_segment[held]

    def accepted(self, condition: Value | list[Value] | Range) -> Mask:
        """By code, whether a value meets the condition. Call `codes` for every segment first."""
        with self._growing:
            if not isinstance(condition, Range):
                accepted = np.zeros(len(self.texts), np.bool_)
                choices = condition if isinstance(condition, list) else [condition]
                accepted[[self._codes.get(_text(value), UNSET) for value in choices]] = True
                accepted[UNSET] = False
                return accepted
            if isinstance(condition.min, str) or isinstance(condition.max, str):
                values = np.array([text or "" for text in self.texts], np.dtypes.StringDType())
                accepted = np.arange(len(values)) != UNSET
            else:
                new = [_number(text or "") for text in islice(self.texts, len(self._numbers), None)]
                values = self._numbers = np.append(self._numbers, new)
                accepted = np.ones(len(values), np.bool_)
        if condition.min is not None:
            accepted &= values >= condition.min
        if condition.max is not None:
            accepted &= values <= condition.max
        return accepted
