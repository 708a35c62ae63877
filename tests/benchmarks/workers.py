"""Processor time in a cluster: a search on 1, 2, 4 and 8 query workers, and idle collections."""

import argparse
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

import emdex
from emdex import Part
from emdex.settings import Settings
from emdex.stores.split import POINTERS
from emdex_workers.bucket import ClusterStore
from tests.benchmarks import stock
from tests.benchmarks.interfaces import clustered, unseen
from tests.benchmarks.million import fill
from tests.benchmarks.quality import print_table
from tests.benchmarks.timing import median_ms, timed
from tests.deployments import wait_until

IDLE, IDLE_SECONDS = 500, 20


def seconds(process):
    """Of the process and its descendants, by the clocks that Linux keeps for each."""
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    return sum(time.clock_gettime(~member.pid << 3 | 2) for member in family)


def spent(processes, work):
    before = np.array([seconds(process) for process in processes])
    result = work()
    return np.array([seconds(process) for process in processes]) - before, result


def searching(cluster, local, queries):
    served, rows = cluster.library.collection(local.name), []

    def search(query, collection=served):
        return collection.search(Part(unseen(query[0]), box=query[1], fraction=0.2))

    expected = [search(query, local) for query in queries]
    for count in (1, 2, 4, 8):
        while len(workers := cluster.workers["query"]) < count:
            cluster.add_worker("query")
        cluster.wait_for_workers()
        wait_until(lambda: sum(w.images for w in cluster.heard().values()) == len(local))
        assert list(map(search, queries)) == expected
        own = timed(lambda query: search(query, local), queries, time.process_time)
        wall = timed(lambda query: search(query, local), queries)
        processes = [cluster.gateway, cluster.redis, *workers]
        busy, times = spent(processes, lambda: timed(search, queries))
        gateway, redis, *each = busy / len(queries) * 1e3
        figures = np.mean(each), gateway, redis, np.mean(own) * 1e3
        rows.append(
            [str(count), *(f"{ms:.1f}" for ms in figures), median_ms(times), median_ms(wall)]
        )
    heads = ["each", "gateway", "Redis", "embedded", "median wall", "embedded wall"]
    print_table(["query workers", *heads], rows)
    for worker in workers[1:]:
        worker.stop()


def idling(cluster, store, real):
    for number in range(IDLE):
        cluster.library.create_collection(f"idle {number}", stock.BUILD).schedule("0 3 1 1 *")
        fill(store, real, 10, name=f"idle {number}")
    total = sum(map(len, cluster.library.collections()))
    cluster.add_worker("index")
    cluster.wait_for_workers()
    with cluster.process("scheduler", "scheduler") as scheduler:
        wait_until(lambda: "started" in scheduler.log.read_text())
        wait_until(lambda: sum(w.images for w in cluster.heard().values()) == total)
        # The index worker moves to the bucket what `fill` has left in Redis.
        wait_until(lambda: len(store.names(POINTERS)) == len(store.names("data/")) - IDLE - 1, 300)
        time.sleep(5)
        processes = {
            "gateway": cluster.gateway,
            "scheduler": scheduler,
            "Redis": cluster.redis,
            **{f"{role} worker": workers[0] for role, workers in cluster.workers.items()},
        }
        busy, _ = spent(processes.values(), lambda: time.sleep(IDLE_SECONDS))
    rows = zip([*processes, "all"], [*busy, busy.sum()], strict=True)
    print_table(
        [f"{IDLE} idle collections", "of a core"], [[n, f"{s / IDLE_SECONDS:.2%}"] for n, s in rows]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000, help="real crops to mix")
    parser.add_argument("--rows", type=int, default=100_000)
    given, queries = parser.parse_args(), list(stock.boxed_queries(50))
    with tempfile.TemporaryDirectory() as scratch, emdex.open(scratch) as library:
        local = library.create_collection("large", stock.folder(given.images))
        fill(library.backend.store, given.images, given.rows)
        with clustered(Path(scratch), [local], index=0) as cluster:
            print(f"{given.rows:,} images: mean processor ms a partial search by picture")
            searching(cluster, local, queries)
            with closing(ClusterStore(Settings(redis_url=cluster.redis.url))) as store:
                held = sum(map(store.client.memory_usage, store.client.scan_iter()))
                print(f"Redis holds {held / given.rows:.2f} bytes an image")
                idling(cluster, store, given.images)


if __name__ == "__main__":
    main()
