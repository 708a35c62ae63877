"""Segments: immutable runs of files, stored as a catalog and one table for each method.

The catalog lists files. A table has rows: a signature for each page or place of each image.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emdex.emd.signature import Indices, Mask, SignatureTable, spans
from emdex.errors import Corrupt
from emdex.index.manifest import Recipe
from emdex.index.places import Place, Places, whole_pictures
from emdex.methods import get_method
from emdex.methods.base import Description, EmdMethod
from emdex.stores.base import Store
from emdex.stores.format import Record, pack_arrays, unpack_arrays
from emdex.stores.mapping import View
from emdex.stores.transaction import Transaction

Sums = NDArray[np.int64]
_CODED_ROWS = 128  # smaller tables are soon merged, and are coded at once when loaded


class MissingSegment(Corrupt):
    """Compaction has replaced the segment, unless the newest manifest still names it."""

    code = "missing_segment"


class Catalog(Record):
    """The images in order of key, then the files that gave no signature."""

    keys: list[str]
    tokens: list[str]
    digests: list[str]  # of the images' bytes
    reasons: list[str | None]  # of those last files; None for one that is not a picture
    kinds: dict[str, str] = {}  # by key, what a file that is not a picture is

    @property
    def images(self) -> int:
        return len(self.keys) - len(self.reasons)

    def rejects(self) -> list["FileOutcome"]:
        files = zip(self.keys[self.images :], self.tokens[self.images :], self.reasons, strict=True)
        return [
            FileOutcome(key, token, reason=reason, kind=self.kinds.get(key))
            for key, token, reason in files
        ]


@dataclass(frozen=True)
class Rows:
    """The rows of some images, end to end: image i has `starts[i]:starts[i + 1]`."""

    tables: Mapping[str, SignatureTable]
    sums: Mapping[str, Sums]  # for each image
    starts: Indices
    places: Places

    @classmethod
    def of_image(
        cls, recipe: Recipe, described: Mapping[str, Sequence[Description]], places: Sequence[Place]
    ) -> "Rows":
        tables, sums = {}, {}
        for name in recipe.methods:
            method, made = recipe.method(name), described[name]
            tables[name] = SignatureTable.pack(
                [d.signature for d in made], method.dimensions, method.grid
            )
            sums[name] = np.array([sum(d.sums for d in made) // len(made)], np.int64)
        return cls(tables, sums, np.array([0, len(places)]), np.array(places, float))

    @classmethod
    def join(cls, recipe: Recipe, pieces: Sequence["Rows"]) -> "Rows":
        tables, sums = {}, {}
        for name in recipe.methods:
            if pieces:
                tables[name] = SignatureTable.join([piece.tables[name] for piece in pieces])
                sums[name] = np.concatenate([piece.sums[name] for piece in pieces])
            else:
                method = recipe.method(name)
                tables[name] = SignatureTable.pack([], method.dimensions, method.grid)
                sums[name] = np.empty((0, method.sum_count), np.int64)
        sizes = np.concatenate([[0], *(np.diff(piece.starts) for piece in pieces)])
        places = np.concatenate([whole_pictures(0), *(piece.places for piece in pieces)])
        return cls(tables, sums, np.cumsum(sizes, dtype=np.intp), places)

    def as_one_image(self) -> "Rows":
        sizes = np.diff(self.starts)
        sums = {name: (sizes @ each // sizes.sum())[None] for name, each in self.sums.items()}
        return replace(self, sums=sums, starts=self.starts[[0, -1]])

    def take(self, images: Indices) -> "Rows":
        starts, rows = spans(self.starts, images)
        tables = {name: table.take(rows) for name, table in self.tables.items()}
        sums = {name: each[images] for name, each in self.sums.items()}
        return Rows(tables, sums, starts, self.places[rows])


@dataclass(frozen=True, slots=True)
class FileOutcome:
    """What came of one file: its rows, or why it failed, or else what kind of file it is.

    A passing trouble has no token, since mending it changes none.
    """

    key: str
    token: str
    rows: Rows | None = None
    digest: str = ""
    reason: str | None = None
    kind: str | None = None


def read_blob(store: Store, name: str) -> bytes:
    (value,) = store.read([name])
    if value is None:
        raise _missing(name)
    return value


def view_blob(store: Store, name: str) -> View:
    if (view := store.view(name)) is None:
        raise _missing(name)
    return view


def _missing(name: str) -> MissingSegment:
    return MissingSegment(f"{name} is missing: restore the collection or build it anew")


def read_catalog(store: Store, path: str) -> Catalog:
    return Catalog.from_bytes(read_blob(store, path + "catalog"), path + "catalog")


def read_table(store: Store, path: str, method: str) -> Rows:
    return rows_of(unpack_arrays(view_blob(store, path + method).body), method)


def rows_of(arrays: Mapping[str, NDArray[Any]], method: str) -> Rows:
    """A table of whole pictures, as all are in format 1, is stored without starts and places."""
    grid = float(arrays["grid"][0]) or None
    table = SignatureTable(arrays["centers"], arrays["weights"], arrays["offsets"], grid)
    starts = arrays["starts"] if "starts" in arrays else np.arange(len(table) + 1)
    places = arrays["places"] if "places" in arrays else whole_pictures(len(table))
    return Rows({method: table}, {method: arrays["sums"]}, starts, places)


def _catalog(files: Sequence[FileOutcome], images: int) -> Catalog:
    return Catalog(
        keys=[file.key for file in files],
        tokens=[file.token for file in files],
        digests=[file.digest for file in files[:images]],
        reasons=[file.reason for file in files[images:]],
        kinds={file.key: file.kind for file in files[images:] if file.kind},
    )


@dataclass(frozen=True)
class Segment:
    catalog: Catalog
    rows: Rows

    @classmethod
    def of(cls, outcomes: Sequence[FileOutcome], recipe: Recipe) -> "Segment":
        files = sorted(outcomes, key=lambda outcome: (outcome.rows is None, outcome.key))
        described = [file.rows for file in files if file.rows]
        return cls(_catalog(files, len(described)), Rows.join(recipe, described))

    @classmethod
    def read(cls, store: Store, path: str, recipe: Recipe) -> "Segment":
        stored = {name: read_table(store, path, name) for name in recipe.methods}
        tables = {name: rows.tables[name] for name, rows in stored.items()}
        sums = {name: rows.sums[name] for name, rows in stored.items()}
        first = next(iter(stored.values()))
        return cls(read_catalog(store, path), replace(first, tables=tables, sums=sums))

    @property
    def extra(self) -> int:
        """The rows past the first of each image."""
        return len(self.rows.places) - self.catalog.images

    def files(self) -> list[FileOutcome]:
        """Without their rows."""
        catalog = self.catalog
        images = zip(catalog.keys, catalog.tokens, catalog.digests, strict=False)
        return [FileOutcome(*file[:2], digest=file[2]) for file in images] + catalog.rejects()

    def with_rejects(self, rejects: Sequence[FileOutcome]) -> "Segment":
        """The same images, followed by these files that gave no signature."""
        images = self.catalog.images
        return replace(self, catalog=_catalog([*self.files()[:images], *rejects], images))

    def write(self, transaction: Transaction, path: str) -> None:
        transaction.put(path + "catalog", self.catalog)
        rows = self.rows
        plain = np.array_equal(rows.places, whole_pictures(self.catalog.images))
        for name, table in rows.tables.items():
            arrays = {
                "centers": table.centers,
                "weights": table.weights,
                "offsets": table.offsets,
                "grid": np.array([table.grid or 0.0]),
                "sums": rows.sums[name],
            }
            placed = (
                {} if plain else {"starts": rows.starts.astype(np.int64), "places": rows.places}
            )
            codes = _codes(name, table) if transaction.store.maps(path + name) else {}
            transaction.put(path + name, pack_arrays({**codes, **arrays, **placed}))


def _codes(method: str, table: SignatureTable) -> Mapping[str, NDArray[Any]]:
    """What the scan reads. It adds half to a table, which is worth it only in a file."""
    if len(table) < _CODED_ROWS or not isinstance(get_method(method), EmdMethod):
        return {}
    from emdex.emd.prepared import encode  # brings in numba

    return encode(table)


def merge(pieces: Sequence[tuple[Segment, Mask]], recipe: Recipe, size: int) -> list[Segment]:
    """The files that each piece's mask keeps, as segments of at most `size` rows or rejects. An
    image with more rows than that is a segment of its own."""
    rows = Rows.join(recipe, [segment.rows for segment, _ in pieces])
    sizes = np.diff(rows.starts).tolist()
    files: list[tuple[FileOutcome, int | None]] = []  # each with its image in `rows`
    first = 0
    for segment, kept in pieces:
        own, images = segment.files(), segment.catalog.images
        files += [
            (own[n], first + n if n < images else None) for n in np.flatnonzero(kept).tolist()
        ]
        first += images
    files.sort(key=lambda file: (file[1] is None, file[0].key))

    runs: list[list[tuple[FileOutcome, int | None]]] = []
    room = 0
    for file in files:
        if (needed := 1 if file[1] is None else sizes[file[1]]) > room:
            runs.append([])
            room = size
        runs[-1].append(file)
        room -= needed
    merged = []
    for run in runs:
        taken = np.array([image for _, image in run if image is not None], np.intp)
        merged.append(Segment(_catalog([file for file, _ in run], len(taken)), rows.take(taken)))
    return merged
