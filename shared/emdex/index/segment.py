"""Segments: immutable runs of images, stored as a catalog and one table for each method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from emdex.emd.signature import Mask, SignatureTable
from emdex.errors import Corrupt
from emdex.index.manifest import Recipe
from emdex.methods.base import Description
from emdex.stores.base import Store
from emdex.stores.format import Record, pack_arrays, unpack_arrays
from emdex.stores.transaction import Transaction

Sums = NDArray[np.int64]


class MissingSegment(Corrupt):
    """Compaction has replaced the segment, unless the newest manifest still names it."""

    code = "missing_segment"


class Catalog(Record):
    """The images in order of key, then the files that gave no signature."""

    keys: list[str]
    tokens: list[str]
    digests: list[str]  # of the images' bytes
    reasons: list[str | None]  # of those last files; None for one that is not a picture

    @property
    def images(self) -> int:
        return len(self.keys) - len(self.reasons)

    def rejects(self) -> list["FileOutcome"]:
        rows = zip(self.keys[self.images :], self.tokens[self.images :], self.reasons, strict=True)
        return [FileOutcome(key, token, reason=reason) for key, token, reason in rows]


@dataclass(frozen=True)
class FileOutcome:
    """What came of one file: a description by each method, or else perhaps a reason.

    A passing trouble has no token, since mending it changes none.
    """

    key: str
    token: str
    descriptions: Mapping[str, Description] | None = None
    digest: str = ""
    reason: str | None = None


def read_blob(store: Store, name: str) -> bytes:
    (value,) = store.read([name])
    if value is None:
        raise MissingSegment(f"{name} is missing: restore the collection or build it anew")
    return value


def read_catalog(store: Store, path: str) -> Catalog:
    return Catalog.from_bytes(read_blob(store, path + "catalog"), path + "catalog")


def read_table(store: Store, path: str, method: str) -> tuple[SignatureTable, Sums]:
    arrays = unpack_arrays(read_blob(store, path + method), path + method)
    grid = float(arrays["grid"][0]) or None
    table = SignatureTable(arrays["centers"], arrays["weights"], arrays["offsets"], grid)
    return table, arrays["sums"]


@dataclass(frozen=True)
class Segment:
    catalog: Catalog
    tables: Mapping[str, SignatureTable]
    sums: Mapping[str, Sums]

    @classmethod
    def of(cls, outcomes: Sequence[FileOutcome], recipe: Recipe) -> "Segment":
        rows = sorted(outcomes, key=lambda outcome: (outcome.descriptions is None, outcome.key))
        described = [row.descriptions for row in rows if row.descriptions]
        tables, sums = {}, {}
        for name in recipe.methods:
            method, made = recipe.method(name), [image[name] for image in described]
            signatures = [description.signature for description in made]
            tables[name] = SignatureTable.pack(signatures, method.dimensions, method.grid)
            sums[name] = np.array([description.sums for description in made], np.int64).reshape(
                len(made), method.sum_count
            )
        catalog = Catalog(
            keys=[row.key for row in rows],
            tokens=[row.token for row in rows],
            digests=[row.digest for row in rows[: len(described)]],
            reasons=[row.reason for row in rows[len(described) :]],
        )
        return cls(catalog, tables, sums)

    @classmethod
    def read(cls, store: Store, path: str, recipe: Recipe) -> "Segment":
        stored = {name: read_table(store, path, name) for name in recipe.methods}
        return cls(
            read_catalog(store, path),
            {name: table for name, (table, _) in stored.items()},
            {name: sums for name, (_, sums) in stored.items()},
        )

    def with_rejects(self, rejects: Sequence[FileOutcome]) -> "Segment":
        """The same images, followed by these files that gave no signature."""
        catalog, images = self.catalog, self.catalog.images
        catalog = catalog.replace(
            keys=catalog.keys[:images] + [reject.key for reject in rejects],
            tokens=catalog.tokens[:images] + [reject.token for reject in rejects],
            reasons=[reject.reason for reject in rejects],
        )
        return replace(self, catalog=catalog)

    def descriptions(self, row: int) -> dict[str, Description]:
        return {
            name: Description(table[row], self.sums[name][row].copy())
            for name, table in self.tables.items()
        }

    def write(self, transaction: Transaction, path: str) -> None:
        transaction.put(path + "catalog", self.catalog)
        for name, table in self.tables.items():
            arrays = {
                "centers": table.centers,
                "weights": table.weights,
                "offsets": table.offsets,
                "grid": np.array([table.grid or 0.0]),
                "sums": self.sums[name],
            }
            transaction.put(path + name, pack_arrays(arrays))


def merge(pieces: Sequence[tuple[Segment, Mask]], size: int) -> list[Segment]:
    """The rows that each piece's mask keeps, as segments of at most `size` rows."""
    rows: list[tuple[bool, str, str, int, str | None]] = []
    first = 0
    for segment, kept in pieces:
        catalog, images = segment.catalog, segment.catalog.images
        for row in np.flatnonzero(kept).tolist():
            reason = catalog.reasons[row - images] if row >= images else None
            rows.append(
                (row >= images, catalog.keys[row], catalog.tokens[row], first + row, reason)
            )
        first += images
    rows.sort(key=lambda row: row[:2])
    names = list(pieces[0][0].tables)
    tables = {name: SignatureTable.join([s.tables[name] for s, _ in pieces]) for name in names}
    sums = {name: np.concatenate([s.sums[name] for s, _ in pieces]) for name in names}
    digests = [digest for segment, _ in pieces for digest in segment.catalog.digests]

    merged = []
    for start in range(0, len(rows), size):
        rejected, keys, tokens, positions, reasons = zip(*rows[start : start + size], strict=True)
        taken = np.array(positions[: rejected.count(False)], np.intp)
        catalog = Catalog(
            keys=list(keys),
            tokens=list(tokens),
            digests=[digests[position] for position in taken],
            reasons=list(reasons[len(taken) :]),
        )
        merged.append(
            Segment(
                catalog,
                {name: tables[name].take(taken) for name in names},
                {name: sums[name][taken] for name in names},
            )
        )
    return merged
