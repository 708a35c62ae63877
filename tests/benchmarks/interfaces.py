"""Each feature through the library, HTTP, a cluster and the command line, small and large."""

import argparse
import itertools
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import emdex
from emdex import Part
from emdex_services.runtime.servers import MinioServer
from tests.benchmarks import stock
from tests.benchmarks.quality import print_table
from tests.benchmarks.timing import median_ms, timed
from tests.data import DATA
from tests.deployments import EMDEX, Cluster, wait_until
from tests.web.browsing import serving

QUERIES = 15
_unique = itertools.count()


def unseen(picture):
    """The same pixels in other bytes, so that no worker remembers the description."""
    return picture + b"%d" % next(_unique)


def search(fraction=0.2, boxed=True, **options):
    """(a call of the library, the same as arguments of `emdex search`)."""

    def call(collection, picture, box):
        part = Part(unseen(picture), box=box, fraction=fraction) if boxed else Part(unseen(picture))
        return collection.search(part, **options)

    flags = ["--box", "{box}", "--fraction", str(fraction)] if boxed else []
    for name, value in options.items():
        flags.append("-k" if name == "k" else "--" + name.replace("_", "-"))
        if isinstance(value, dict):
            flags.append(",".join(f"{key}={item}" for key, item in value.items()))
        elif value is not True:
            flags.append(str(value))
    return call, ["search", "{name}", "{image}", *flags, "--json"]


def batch(collection, picture, box):
    parts = [Part(unseen(picture), box=box, fraction=0.2) for _ in range(100)]
    return list(collection.submit_searches(parts).wait().results())


def export(collection, *_):
    with tempfile.TemporaryDirectory() as folder:
        collection.export(Path(folder) / "archive")


KEY = stock.key_of(7)
FEATURES = {
    "partial search": search(),
    "whole picture": search(boxed=False),
    "by stored key": (lambda c, *_: c.search(Part(key=KEY, fraction=0.2)), None),
    "fraction 0.01": search(0.01),
    "fraction 0.9": search(0.9),
    "k = 1,000": search(k=1000),
    "fusion of three methods": search(boxed=False, method={"texture": 1, "haar": 1, "moments": 1}),
    "filter that keeps 1%": search(where={"lot": 3}),
    "group_by": search(group_by="sku"),
    "any_rotation": search(any_rotation=True),
    "any_scale": search(any_scale=True),
    "all three any_ options": search(any_rotation=True, any_scale=True, any_camera=True),
    "explain": (
        lambda c, picture, box: c.explain(KEY, Part(unseen(picture), box=box, fraction=0.2)),
        ["explain", "{name}", KEY, "{image}", "--box", "{box}", "--json"],
    ),
    "coverage of every image": (
        lambda c, picture, box: c.coverage(Part(unseen(picture), box=box), 0.7),
        ["coverage", "{name}", "{image}", "--box", "{box}", "--tolerance", "0.7", "--json"],
    ),
    "query job of 100 searches": (batch, None),
    "export": (export, ["export", "{name}", "archive"]),
}
SLOW = {"query job of 100 searches", "export", "coverage of every image"}


@contextmanager
def clustered(folder, collections, **workers):
    """A cluster that holds copies of embedded collections."""
    with (
        MinioServer(folder / "minio") as minio,
        Cluster(folder, minio, [stock.BUILD], traps={}, **workers) as cluster,
    ):
        for collection in collections:
            collection.export(folder / "archive")
            cluster.library.import_collection(folder / "archive")
        total = sum(map(len, collections))
        wait_until(lambda: sum(worker.images for worker in cluster.heard().values()) == total)
        yield cluster


def command_seconds(arguments, folder, runs=3):
    def run(_):
        subprocess.run([*EMDEX, *arguments], cwd=folder, check=True, capture_output=True)

    return timed(run, range(runs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000)
    sizes, queries = (1000, parser.parse_args().images), list(stock.boxed_queries(QUERIES))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        library = stack.enter_context(stock.opened())
        collections = [stock.collection(library, size) for size in sizes]
        http = emdex.open(stack.enter_context(serving(stock.INDEX, folder / "serve.log")))
        cluster = stack.enter_context(clustered(folder, collections, index=0))
        (folder / "query.jpg").write_bytes(queries[0][0])
        for size, name in zip(sizes, (c.name for c in collections), strict=True):
            rows = []
            for feature, (call, arguments) in FEATURES.items():
                row = [feature]
                for opened in (library, http, cluster.library):
                    collection, some = (
                        opened.collection(name),
                        queries[: 2 if feature in SLOW else None],
                    )
                    call(collection, *queries[-1])
                    row.append(median_ms(timed(lambda q, c=collection, f=call: f(c, *q), some)))
                filled = {
                    "name": name,
                    "image": "query.jpg",
                    "box": ",".join(map(str, queries[0][1])),
                }
                for where in (["--data", stock.INDEX], ["--url", cluster.url]):
                    line = [*(word.format(**filled) for word in arguments or ()), *where]
                    row.append(median_ms(command_seconds(line, folder)) if arguments else "")
                rows.append(row)
            print(f"{size:,} images: median ms, from the picture's bytes to the answer")
            print_table(["", "library", "HTTP", "cluster", "CLI, folder", "CLI, URL"], rows)
        corel = library.create_collection(
            "corel1k", DATA / "corel1k", methods=stock.METHODS, exist_ok=True
        )
        corel.index().wait()
        for name in (corel.name, collections[1].name):
            (taken,) = command_seconds(["evaluate", name, "--data", stock.INDEX], folder, runs=1)
            print(f"emdex evaluate on {name}, three methods: {taken:.1f} s", flush=True)
        print(f"emdex --help: {median_ms(command_seconds(['--help'], folder))} ms")


if __name__ == "__main__":
    main()
