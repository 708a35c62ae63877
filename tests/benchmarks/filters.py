"""A filtered search just after one metadata write, against a warm one, in processor time."""

import argparse
import statistics
import tempfile
import time

import emdex
from emdex import Part
from tests.benchmarks import stock
from tests.benchmarks.million import fill
from tests.benchmarks.quality import print_table

ROUNDS = 30


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--real", type=int, default=300, help="real crops to mix")
    given = parser.parse_args()
    keys = [stock.key_of(n) for n in range(given.images)]
    with tempfile.TemporaryDirectory() as data, emdex.open(data) as library:
        large = library.create_collection("large", data)
        fill(library.backend.store, given.real, given.images)
        large.set_metadata(
            {
                key: {"lot": n % 100, "sku": f"p{n // 5}", "price": n * 7919 % len(keys) / 100}
                for n, key in enumerate(keys)
            }
        )
        large.set_metadata({f"p{n}": {"stock": n % 10} for n in range(len(keys) // 5)}, join="sku")

        def own(field, value):
            return lambda n: large.set_metadata({keys[n * 997 % len(keys)]: {field: value(n)}})

        def joined(n):
            large.set_metadata({f"p{n}": {"stock": (n + 1) % 10}}, join="sku")

        def milliseconds(n, options):
            start = time.process_time()
            large.search(Part(key=keys[n], fraction=0.2), **options)
            return 1000 * (time.process_time() - start)

        rows = []
        for name, options, write in [
            ("one value that keeps 1%", {"where": {"lot": 3}}, own("lot", lambda n: n + 1)),
            ("the same, after a write to another field", {"where": {"lot": 3}}, own("x", int)),
            ("a range that keeps half", {"where": {"price": {"max": "500"}}}, own("price", float)),
            ("a joined field", {"where": {"stock": 3}}, joined),
            ("group_by", {"group_by": "sku"}, own("sku", "new{}".format)),
        ]:
            warm, after = [], []
            for n in range(ROUNDS):
                milliseconds(n, options)
                warm.append(milliseconds(n, options))
                write(n)
                after.append(milliseconds(n, options))
            medians = statistics.median(warm), statistics.median(after)
            rows.append([name, *(f"{ms:.1f}" for ms in (*medians, medians[1] / medians[0]))])
    print_table(["filter", "warm, ms", "after a write, ms", "ratio"], rows)


if __name__ == "__main__":
    main()
