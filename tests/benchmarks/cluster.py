"""A cluster on loopback: indexing on two workers, memory, load, and losing a worker."""

import argparse
import itertools
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import redis

from emdex import Part
from tests.benchmarks import indexing, stock
from tests.benchmarks.interfaces import clustered, unseen
from tests.benchmarks.quality import print_table
from tests.benchmarks.timing import median_ms, timed
from tests.deployments import wait_until

CLIENTS, LOAD_SECONDS = 16, 60


def resident(process):
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    return sum(member.memory_info().rss for member in family)


def spread(times):
    return f"median {median_ms(times)} ms, 95% {np.percentile(times, 95) * 1e3:.0f} ms"


def workers_indexing(cluster):
    """One worker of one process, then two. The servers share the two cores."""
    source, rates = indexing.photos(), []
    for _ in range(2):
        cluster.add_worker("index", concurrency=1)
        cluster.wait_for_workers()
        rates.append(indexing.job_seconds(cluster.library, source))
        cluster.library.collection("timed").delete()
    one, two = (each * 1e3 for each in rates)
    return f"{one:.2f} ms a photo on one, {two:.2f} ms on two: {one / two:.2f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000)
    images, queries = parser.parse_args().images, list(stock.boxed_queries(50))
    with (
        tempfile.TemporaryDirectory() as scratch,
        stock.opened() as library,
        clustered(Path(scratch), [], index=0) as cluster,
        redis.Redis.from_url(cluster.redis.url) as server,
    ):
        rows = [
            ["indexing from a shared folder, workers of one process", workers_indexing(cluster)]
        ]
        local, (first,) = stock.collection(library, images), cluster.workers["query"]
        empty = resident(first), server.info("memory")["used_memory"]
        local.export(Path(scratch) / "archive")
        served = cluster.library.import_collection(Path(scratch) / "archive")
        wait_until(lambda: cluster.heard()[first.pid].images == images)

        def search(query, collection=served):
            return collection.search(Part(unseen(query[0]), box=query[1], fraction=0.2))

        expected = [search(query, local) for query in queries]
        assert list(map(search, queries)) == expected
        full = resident(first), server.info("memory")["used_memory"]
        worker, stored = (
            (after - before) // images for before, after in zip(empty, full, strict=True)
        )
        rows.append(
            [
                "bytes an image, three methods and metadata",
                f"{stored:,} in Redis, {worker:,} in a query worker",
            ]
        )

        def beside_embedded():
            wait_until(lambda: not server.info("persistence")["aof_rewrite_in_progress"])
            pairs = [timed(partial(search, query), (local, served)) for query in queries * 3]
            embedded, own = np.transpose(pairs)
            return f"{spread(own)}; embedded, in turn with it: {spread(embedded)}"

        rows.append(["a search, one query worker", beside_embedded()])
        alone = resident(first)
        cluster.add_worker("query")
        cluster.wait_for_workers()
        wait_until(lambda: sum(w.images for w in cluster.heard().values()) == images)
        held = " and ".join(f"{w.images:,}" for w in cluster.heard().values() if w.role == "query")
        rows.append([f"a search, two query workers holding {held}", beside_embedded()])
        shed = f"{alone >> 20} MiB, then {resident(first) >> 20} MiB"
        rows.append(["the first worker, before and after the second joins", shed])

        job = cluster.library.create_collection("busy", indexing.photos()).index()
        running = itertools.takewhile(lambda _: not job.refresh().ended, itertools.cycle(queries))
        rows.append(["the same during an index job on both cores", spread(timed(search, running))])

        def client(number):
            until = time.monotonic() + LOAD_SECONDS
            turns = itertools.takewhile(lambda _: time.monotonic() < until, itertools.count(number))

            def checked(turn):
                assert search(queries[turn % 50]) == expected[turn % 50]

            return timed(checked, turns)

        with ThreadPoolExecutor(CLIENTS) as clients:
            load, memory = clients.map(client, range(CLIENTS)), []
            for pause in (10, LOAD_SECONDS - 12):
                time.sleep(pause)
                memory.append([resident(p) >> 20 for p in (cluster.gateway, first)])
            times = np.concatenate(list(load))
        rate = f"{len(times) / LOAD_SECONDS:.0f} searches a second, all right, no error"
        rows.append([f"{CLIENTS} clients for {LOAD_SECONDS} s", f"{rate}; {spread(times)}"])
        level = "gateway {} and {} MiB, a worker {} and {} MiB".format(*np.transpose(memory).flat)
        rows.append(["memory after 10 s and 58 s of that", level])

        first.kill()
        start = time.perf_counter()
        assert search(queries[0]) == expected[0]
        rows.append(["the search that loses a worker", f"{time.perf_counter() - start:.1f} s"])
    print(f"A cluster with {images:,} images")
    print_table(["", "measured"], rows)


if __name__ == "__main__":
    main()
