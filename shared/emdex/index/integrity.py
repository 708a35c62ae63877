"""Checking stored values: their checksums, and the shapes that the kernels take on trust."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emdex.emd.signature import WEIGHT_UNITS, SignatureTable
from emdex.errors import Corrupt
from emdex.index.editing import SEGMENT_ROWS
from emdex.index.lookup import path_of
from emdex.index.manifest import Generation, SegmentEntry
from emdex.index.places import Place
from emdex.index.segment import Segment, Sums, view_blob
from emdex.methods import recorded_method
from emdex.methods.base import Method
from emdex.stores.base import Store
from emdex.stores.format import unpack_arrays


def _is(array: NDArray[Any], dtype: type, *shape: int) -> bool:
    return array.dtype == dtype and array.shape == shape


def _table_is_sound(table: SignatureTable, sums: Sums, method: Method, entry: SegmentEntry) -> bool:
    offsets, centers = table.offsets, np.int16 if method.grid else np.float32
    return bool(
        _is(offsets, np.int64, entry.rows + 1)
        and offsets[0] == 0
        and (offsets[1:] > offsets[:-1]).all()
        and table.grid == method.grid
        and _is(table.centers, centers, offsets[-1], method.dimensions)
        and (method.grid or np.isfinite(table.centers).all())
        and _is(table.weights, np.uint16, offsets[-1])
        and (np.add.reduceat(table.weights, offsets[:-1]) == WEIGHT_UNITS).all()
        and _is(sums, np.int64, entry.images, method.sum_count)
    )


def _codes_are_sound(store: Store, name: str, table: SignatureTable) -> bool:
    """An archive's could be anything, so they are made again."""
    stored = unpack_arrays(view_blob(store, name).body)
    if not any(label.startswith("codes") for label in stored):
        return True
    from emdex.emd.prepared import CODES, MOST_CLUSTERS, encode  # brings in numba

    return CODES not in stored or (
        0 < np.diff(table.offsets).max(initial=0) <= MOST_CLUSTERS
        and all(
            label in stored and stored[label].dtype == a.dtype and np.array_equal(stored[label], a)
            for label, a in encode(table).items()
        )
    )


def check_segment(
    store: Store, collection_id: str, generation: Generation, entry: SegmentEntry
) -> None:
    path, recipe = path_of(collection_id, entry), generation.recipe
    try:
        segment = Segment.read(store, path, recipe)
    except (ValueError, TypeError, LookupError, struct.error):
        raise Corrupt(f"{path} holds no signatures") from None
    catalog, rows = segment.catalog, segment.rows
    if not (
        entry.files == len(catalog.keys) == len(catalog.tokens) <= SEGMENT_ROWS
        and entry.images == catalog.images == len(catalog.digests)
        and int(entry.deleted, 16) >> entry.files == 0
        and _is(rows.starts, np.int64, entry.images + 1)
        and (rows.starts[0], rows.starts[-1]) == (0, entry.rows)
        and (np.diff(rows.starts) > 0).all()
        and _is(rows.places, np.float64, entry.rows, len(Place._fields))
        and ((rows.places >= 0) & (rows.places < np.inf)).all()
        and all(
            _table_is_sound(table, rows.sums[name], recipe.method(name), entry)
            and _codes_are_sound(store, path + name, table)
            for name, table in rows.tables.items()
            if recorded_method(name, **dict(recipe.methods[name]))  # others are not searched
        )
    ):
        raise Corrupt(f"{path} does not match its manifest")
