"""One metadata field of many images, as an array of codes for their values.

After a write, only the shards that it touched are read again, and only the rows whose value has
changed are looked up again.
"""

import math
import re
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import cached_property
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from emdex import values
from emdex.index.key_pattern import key_pattern
from emdex.index.lookup import Hashes, HashIndex, hashes
from emdex.index.metadata import OWN, SHARDS, Summary, read_shards, read_summary
from emdex.schema.collections import Value
from emdex.schema.metadata import FieldType
from emdex.stores.base import Store

Codes = NDArray[np.int32]
UNSET = 0
ISO = re.compile(r"\d{4}-(0[1-9]|1[0-2])(-\d\d|$)")  # a month, or anything that starts with a day

_LONGEST_LOG = 2_000  # changes that are applied one by one
_FIELDS_KEPT = 32
_TEXTS = np.dtypes.StringDType()


class Keyed(Protocol):
    """Rows, each with its file's key. A key may repeat."""

    @property
    def keys(self) -> list[str]: ...


class Kind(Enum):
    NUMBER = auto()
    NUMERAL = auto()  # text that is the same value as a number, such as "3"
    CODE = auto()  # text that a number would spoil, such as "007" and "1.10"
    DAY = auto()
    MOMENT = auto()
    TRUTH = auto()
    TEXT = auto()


def _kind(text: str, is_text: bool) -> Kind:
    if text in ("true", "false"):
        return Kind.TRUTH
    if not is_text:
        return Kind.NUMBER
    if ISO.match(text) and len(text) >= 10 and text[10:11] in " T":
        return Kind.MOMENT if len(text) > 10 else Kind.DAY
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return Kind.CODE if values.number_or_text(text) == text else Kind.NUMERAL
    return Kind.TEXT


def as_number(text: str) -> float:
    """Where a value stands in a range of numbers. Codes count, and amounts with a unit do not."""
    try:
        return math.nan if "_" in text or not math.isfinite(found := float(text)) else found
    except ValueError:
        amount = values.amount(text)
        read = set(values.numbers(text).values()) if amount and not amount.unit else set()
        return read.pop() if len(read) == 1 else math.nan


def as_date(text: str) -> str:
    """Where a value stands in a range of dates; empty if nowhere."""
    if ISO.match(text):
        return f"{text[:10]} {text[11:]}" if text[10:11] == "T" else text
    read = set(values.dates(text).values())
    return read.pop() if len(read) == 1 else ""


class Vocabulary:
    """The values that a field has had. It only grows, so a code never changes its meaning."""

    def __init__(self) -> None:
        self.texts: list[str | None] = [None]
        self.codes: dict[str, int] = {}
        self._arrays: dict[object, NDArray[Any]] = {}

    def code(self, value: Value | None) -> int:
        if value is None:
            return UNSET
        code = self.codes.setdefault(text := values.text_of(value), len(self.texts))
        if code == len(self.texts):
            self.texts.append(text)
        return code

    def each(self, read: Callable[[str], object], dtype: Any = _TEXTS) -> NDArray[Any]:
        """By code, what `read` makes of the value. Each is read once."""
        known = self._arrays.get(read, np.empty(0, dtype))
        if new := [read(text or "") for text in self.texts[len(known) :]]:
            known = self._arrays[read] = np.concatenate([known, np.array(new, dtype)])
        return known


def _row_hash(text: str) -> int:
    return hash(values.row_name(text))


class _Table:
    """One field of the entries of one join, by the hash of each entry's name.

    An entry is twice its value's code, plus 1 if the value is text.
    """

    def __init__(self) -> None:
        self._shards: dict[int, NDArray[np.int64]] = {}
        self._base: tuple[HashIndex, Codes] | None = None
        self._log: list[tuple[int, int]] = []  # the hashes and codes that have changed since
        self._found: WeakKeyDictionary[object, tuple[int, Codes]] = WeakKeyDictionary()

    def replace(self, number: int, new: Mapping[int, int]) -> Counter[int]:
        """Take a shard's entries. Gives how the use of each has changed."""
        old = dict(self._shards[number].tolist()) if number in self._shards else {}
        if new == old:
            return Counter()
        self._shards[number] = np.array([*new.items()], np.int64).reshape(-1, 2)
        if self._base:
            changed = {name for name, _ in old.items() ^ new.items()}
            self._log += [(name, new.get(name, UNSET) // 2) for name in changed]
            if len(self._log) > _LONGEST_LOG:
                self._base = None
        change = Counter(new.values())
        change.subtract(old.values())
        return change

    def codes(self, owner: object, names: Hashes) -> Codes:
        """For these hashes, which are the same for an `owner` each time, but for added ones."""
        if not self._base:
            pairs = np.concatenate([np.empty((0, 2), np.int64), *self._shards.values()])
            self._base = HashIndex(pairs[:, 0]), (pairs[:, 1] // 2).astype(np.int32)
            self._log, self._found = [], WeakKeyDictionary()
        applied, codes = self._found.get(owner, (len(self._log), np.empty(0, np.int32)))
        codes = _patched(codes, names[: len(codes)], self._log[applied:])
        if len(added := names[len(codes) :]):
            present, places = self._base[0].find(added)
            more = np.zeros(len(added), np.int32)
            more[present] = self._base[1][places]
            codes = np.concatenate([codes, _patched(more, added, self._log)])
        self._found[owner] = len(self._log), codes
        return codes


def _patched(codes: Codes, names: Hashes, changes: list[tuple[int, int]]) -> Codes:
    """A copy if anything changes, since a search may be reading the old codes."""
    latest = dict(changes)
    if latest and len(rows := np.flatnonzero(np.isin(names, list(latest)))):
        codes = codes.copy()
        codes[rows] = [latest[name] for name in names[rows].tolist()]
    return codes


_key_hashes: WeakKeyDictionary[Keyed, Hashes] = WeakKeyDictionary()


class _Reader:
    """What this process has read of one field."""

    def __init__(self, store: Store, collection_id: str, field: str, pattern: str | None) -> None:
        self.store, self.collection_id, self.field, self.pattern = (
            store,
            collection_id,
            field,
            pattern,
        )
        self.from_keys = bool(pattern and field in key_pattern(pattern).fields)
        self.vocabulary = Vocabulary()
        self.uses, self.kinds = Counter[int](), Counter[Kind]()
        self.lock = threading.RLock()
        self._tables: dict[str, _Table] = {}
        self._stamps = [-1] * SHARDS
        self._of_keys: WeakKeyDictionary[Keyed, Codes] = WeakKeyDictionary()
        self.latest: FieldIndex | None = None

    def catch_up(self, summary: Summary) -> None:
        stale = [n for n, stamp in enumerate(summary.stamps) if stamp != self._stamps[n]]
        for number, shard in read_shards(self.store, self.collection_id, stale):
            for join in {OWN, *shard.joined}:
                entries = {
                    hash(name): 2 * self.vocabulary.code(value) + isinstance(value, str)
                    for name, fields in shard.of(join).items()
                    if (value := fields.get(self.field)) is not None
                }
                for entry, change in self.table(join).replace(number, entries).items():
                    if change:
                        self.uses[entry] += change
                        text = self.vocabulary.texts[entry // 2] or ""
                        self.kinds[_kind(text, bool(entry % 2))] += change
            self._stamps[number] = summary.stamps[number]

    def table(self, join: str) -> _Table:
        return self._tables.get(join) or self._tables.setdefault(join, _Table())

    def of_keys(self, rows: Keyed) -> Codes:
        if rows not in self._of_keys:
            match, code = key_pattern(self.pattern or "").match, self.vocabulary.code
            found = [code(match(key).get(self.field)) for key in rows.keys]
            self._of_keys[rows] = np.array(found, np.int32)
        return self._of_keys[rows]


class FieldIndex:
    """A field at one version of the metadata.

    Its `type` and what it `holds` come from the values that were set or joined, never from keys:
    a worker sees only some keys, and all workers must read a condition alike.
    """

    def __init__(self, reader: _Reader, summary: Summary, version: int) -> None:
        self._reader, self.version = reader, version
        self.name, self.from_keys, self.vocabulary = (
            reader.field,
            reader.from_keys,
            reader.vocabulary,
        )
        self.texts = reader.vocabulary.texts  # by code; grows as segments bring new keys
        self.notation = summary.notation.get(self.name)
        self.kinds = +reader.kinds
        self._joins = [
            j for j, counts in summary.counts.items() if j != OWN and self.name in counts
        ]
        self._codes: WeakKeyDictionary[Keyed, Codes] = WeakKeyDictionary()

    @property
    def has_numbers(self) -> bool:
        """Beside codes, "120" is a code too."""
        kinds = self.kinds
        return Kind.NUMBER in kinds or (Kind.NUMERAL in kinds and Kind.CODE not in kinds)

    @cached_property
    def type(self) -> FieldType:
        """That of most values."""
        kinds = self.kinds
        numbers = (kinds[Kind.NUMBER] + kinds[Kind.NUMERAL] + kinds[Kind.CODE]) * self.has_numbers
        dates, truths = kinds[Kind.DAY] + kinds[Kind.MOMENT], kinds[Kind.TRUTH]
        counts: dict[FieldType, int] = {"number": numbers, "date": dates, "truth": truths}
        counts["text"] = kinds.total() - sum(counts.values())
        return max(counts, key=counts.__getitem__) if kinds and not self.from_keys else "text"

    def holds(self, value: Value, *, as_text: bool = False) -> bool:
        code, uses = self.vocabulary.codes.get(values.text_of(value), UNSET), self._reader.uses
        return bool(uses[2 * code + 1] or (uses[2 * code] and not as_text))

    def value(self, code: int) -> Value:
        """As it was stored."""
        text = self.texts[code] or ""
        if not self._reader.uses[2 * code]:
            return text
        if (truth := values.truth(text)) is not None:
            return truth
        return int(text) if text.lstrip("-").isdigit() else float(text)

    def codes(self, rows: Keyed) -> Codes:
        """By row. Do not write to it."""
        if (codes := self._codes.get(rows)) is not None:
            return codes
        reader = self._reader
        if (names := _key_hashes.get(rows)) is None:
            names = _key_hashes[rows] = hashes(rows.keys)
        joined = []
        for join in self._joins:
            on = field_index(reader.store, reader.collection_id, reader.pattern, self.version, join)
            joined.append((join, on.vocabulary, on.codes(rows)))
        with reader.lock:
            layers = [reader.of_keys(rows)] if self.from_keys else []
            for join, vocabulary, on_codes in joined:
                by_value = reader.table(join).codes(
                    vocabulary, vocabulary.each(_row_hash, np.int64)
                )
                layers.append(by_value.take(on_codes))
            codes = reader.table(OWN).codes(rows, names)
        for below in reversed(layers):
            codes = np.where(codes, codes, below)
        return self._codes.setdefault(rows, codes)


_readers: LRUCache[object, _Reader] = LRUCache(_FIELDS_KEPT)
_finding = threading.Lock()


def field_index(
    store: Store, collection_id: str, pattern: str | None, version: int, field: str
) -> FieldIndex:
    """At this version of the metadata, or a later one."""
    with _finding:
        key = store, collection_id, field, pattern
        if not (reader := _readers.get(key)):
            reader = _readers[key] = _Reader(*key)
    with reader.lock:
        if not reader.latest or reader.latest.version != version:
            summary = read_summary(store, collection_id, version)
            if version:
                reader.catch_up(summary)
            reader.latest = FieldIndex(reader, summary, version)
        return reader.latest
