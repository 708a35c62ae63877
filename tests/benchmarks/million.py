"""The library over ten times the real crops: signatures of mixed clusters, written as segments."""

import argparse
import tempfile
from functools import partial

import numpy as np
import psutil

import emdex
from emdex import Part
from emdex.index import collection as records
from emdex.index.editing import SEGMENT_ROWS, add_segments
from emdex.index.places import whole_pictures
from emdex.index.segment import Catalog, Rows, Segment
from emdex.methods import get_method
from emdex.stores.transaction import transact
from tests.benchmarks import crops, stock
from tests.benchmarks.interfaces import unseen
from tests.benchmarks.quality import print_table
from tests.benchmarks.timing import median_ms, timed


def append(segment, transaction):
    found = records.read_snapshot(transaction.store, "large")
    live = add_segments(transaction, found.record.id, found.manifest.live, [segment])
    records.save_manifest(
        transaction, found.record.id, found.manifest, found.manifest.replace(live=live)
    )


def fill(store, real, count):
    table, _ = stock.signatures(get_method("texture"), real)
    for start in range(0, count, SEGMENT_ROWS):
        keys = [stock.key_of(n) for n in range(start, min(start + SEGMENT_ROWS, count))]
        made = crops.mixed(table, len(keys), np.random.default_rng(start))
        catalog = Catalog(keys=keys, tokens=keys, digests=keys, reasons=[])
        sums = np.zeros((len(keys), 0), np.int64)
        starts, places = np.arange(len(keys) + 1), whole_pictures(len(keys))
        rows = Rows({"texture": made}, {"texture": sums}, starts, places)
        transact(store, partial(append, Segment(catalog, rows)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000, help="real crops to mix")
    real, queries = parser.parse_args().images, list(stock.boxed_queries(30))
    count, process = 10 * real, psutil.Process()
    with tempfile.TemporaryDirectory() as data, emdex.open(data) as library:
        large = library.create_collection("large", data, key_pattern="{lot}/*")
        fill(library.backend.store, real, count)

        def by_picture(query, **options):
            large.search(Part(unseen(query[0]), box=query[1], fraction=0.2), **options)

        def by_key(number):
            large.search(Part(key=stock.key_of(number), fraction=0.2))

        before = process.memory_info().rss
        rows = [
            ["the first search, which loads the index", median_ms(timed(by_picture, queries[:1]))]
        ]
        each = (process.memory_info().rss - before) // count
        for name, work, inputs in [
            ("partial search by picture", by_picture, queries),
            ("by stored key", by_key, range(0, count, count // 30)),
            ("with a filter that keeps 1,000", partial(by_picture, where={"lot": "007"}), queries),
            ("grouped by thousands", partial(by_picture, group_by="lot"), queries),
        ]:
            rows.append([name, median_ms(timed(work, inputs))])
    print(f"{count:,} images through the library, on all cores; {each:,} bytes each in memory")
    print_table(["", "median ms"], rows)


if __name__ == "__main__":
    main()
