"""The library over ten times the real crops: signatures of mixed clusters, written as segments."""

import argparse
import secrets
import tempfile
import time
from functools import cache, partial

import numpy as np
import psutil

import emdex
from emdex import Part
from emdex.index import collection as records
from emdex.index.editing import SEGMENT_ROWS
from emdex.index.lookup import path_of
from emdex.index.manifest import SegmentEntry
from emdex.index.places import whole_pictures
from emdex.index.segment import Catalog, Rows, Segment
from emdex.methods import get_method
from emdex.stores.transaction import Transaction, transact
from tests.benchmarks import crops, stock
from tests.benchmarks.interfaces import unseen
from tests.benchmarks.quality import print_table
from tests.benchmarks.timing import median_ms, timed


@cache
def _real(count):
    return stock.signatures(get_method("texture"), count)[0]


def fill(store, real, count, copies=1, name="large"):
    """Each table is made once, and stored as that many segments in a row."""
    found, entries = records.read_snapshot(store, name), []
    for number, start in enumerate(range(0, count, SEGMENT_ROWS)):
        keys = [stock.key_of(n) for n in range(start, min(start + SEGMENT_ROWS, count))]
        catalog = Catalog(keys=keys, tokens=keys, digests=keys, reasons=[])
        entries.append(SegmentEntry(id=secrets.token_hex(8), images=len(keys), files=len(keys)))
        path = path_of(found.record.id, entries[-1])
        if number % copies == 0 or len(keys) < SEGMENT_ROWS:
            made = crops.mixed(_real(real), len(keys), np.random.default_rng(start))
            sums, starts = np.zeros((len(keys), 0), np.int64), np.arange(len(keys) + 1)
            rows = Rows({"texture": made}, {"texture": sums}, starts, whole_pictures(len(keys)))
            Segment(catalog, rows).write(packed := Transaction(store), path)
            value = packed.written[path + "texture"]
        store.commit({}, {path + "catalog": catalog.to_bytes(), path + "texture": value})
    live = found.manifest.live.replace(segments=entries, images=count)
    new = found.manifest.replace(live=live)
    transact(
        store, lambda change: records.save_manifest(change, found.record.id, found.manifest, new)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000, help="real crops to mix")
    parser.add_argument("--rows", type=int, help="to search, if not ten times those")
    parser.add_argument("--copies", type=int, default=1, help="of each made-up table")
    parser.add_argument("--queries", type=int, default=30)
    given, process = parser.parse_args(), psutil.Process()
    count, queries = given.rows or 10 * given.images, list(stock.boxed_queries(given.queries))
    with tempfile.TemporaryDirectory() as data, emdex.open(data) as library:
        store = library.backend.store
        small, large = (
            library.create_collection(name, data, key_pattern="{lot}/*")
            for name in ("small", "large")
        )
        fill(store, given.images, 1000, name="small")
        fill(store, given.images, count, given.copies)
        on_disk = sum(path.stat().st_size for path in store.files.folder.iterdir())
        names = store.names("")
        in_records = sum(map(len, [*names, *store.records.read(names)]))

        def by_picture(query, collection=large, **options):
            collection.search(Part(unseen(query[0]), box=query[1], fraction=0.2), **options)

        def by_key(number):
            large.search(Part(key=stock.key_of(number), fraction=0.2))

        def row(name, work, inputs):
            spent = []
            wall = timed(lambda item: spent.extend(timed(work, [item], time.process_time)), inputs)
            memory = process.memory_info()
            return [
                name,
                median_ms(wall),
                median_ms(spent),
                str((memory.rss - memory.shared) >> 20),
            ]

        rows = [
            row(
                "the process's first search, of 1,000",
                partial(by_picture, collection=small),
                queries[:1],
            ),
            row("the first of them all, which loads the index", by_picture, queries[:1]),
            row("the same again", by_picture, queries[:1] * 3),
            row("partial search by picture", by_picture, queries),
            row("by stored key", by_key, range(0, count, count // given.queries)),
            row(
                "with a filter that keeps 1,000", partial(by_picture, where={"lot": "007"}), queries
            ),
            row("grouped by thousands", partial(by_picture, group_by="lot"), queries),
        ]
    print(f"{count:,} images through the library, on all cores")
    print(f"Bytes an image: {on_disk // count:,} in blobs, {in_records / count:.2f} in records")
    print_table(["", "median ms", "processor ms", "then own memory, MiB"], rows)


if __name__ == "__main__":
    main()
