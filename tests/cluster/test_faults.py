"""kill -9 of every kind of process in the middle of a job, with default settings."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
import redis

from emdex import Part
from emdex.errors import BadSource, Unavailable
from emdex.jobs.lease import Claim
from emdex.stores.redis import RedisStore
from emdex.stores.transaction import read_record
from tests.answers import PROBE, answers, counts, ranking
from tests.deployments import wait_until
from tests.pictures import SLOW, texture


@pytest.fixture
def store(frail):
    with closing(RedisStore(redis.Redis.from_url(frail.redis.url))) as store:
        yield store


def running(cluster, role):
    return [worker for worker in cluster.workers[role] if worker.running]


def under_way(collection):
    job = collection.index()
    wait_until(lambda: job.refresh().done)
    assert job.state == "running"
    return job


def assert_whole(job, collection, cluster):
    assert counts(job.wait(120)) == {"added": SLOW}
    cluster.wait_for_workers()
    assert answers(collection) == cluster.expected


def test_an_index_worker_dies(frail, collection):
    job = under_way(collection)
    running(frail, "index")[0].kill()
    began = time.monotonic()
    wait_until(lambda: "no index worker" in (job.refresh().notice or ""))
    frail.add_worker("index")
    assert_whole(job, collection, frail)
    assert time.monotonic() - began < 60


def test_one_process_of_an_index_worker_dies(frail, collection):
    job = under_way(collection)
    for child in psutil.Process(running(frail, "index")[0].pid).children():
        child.kill()
    assert_whole(job, collection, frail)


def test_the_committer_dies(frail, collection, store):
    job, (worker,) = collection.index(), running(frail, "index")

    def frozen_while_committing():
        os.killpg(worker.pid, signal.SIGSTOP)
        if not (holder := read_record(store, f"active/{job.id}", Claim).holder):
            os.killpg(worker.pid, signal.SIGCONT)
        return holder

    while not frozen_while_committing():
        time.sleep(0.002)
    worker.kill()
    frail.add_worker("index")
    assert_whole(job, collection, frail)


@pytest.mark.parametrize("server", ["gateway", "redis", "minio"])
def test_a_server_dies_and_wait_rides_it_out(frail, collection, server):
    job, victim = under_way(collection), getattr(frail, server)
    victim.kill()
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(job.wait, 120)
        if server == "minio":
            wait_until(lambda: "waiting" in (job.notice or ""))
        else:
            with pytest.raises(Unavailable):
                collection.search(Part(PROBE))
            time.sleep(2)
        victim.start()
        assert_whole(waiting.result(), collection, frail)


def test_searches_stay_whole_as_query_workers_come_and_go(frail, collection):
    keys = [key for key, _ in frail.expected["texture"]]
    for some in (keys[:96], keys[96:]):  # so short a run stays a segment of its own
        collection.index(some).wait()

    def search():
        assert ranking(collection.search(Part(PROBE), k=SLOW)) == frail.expected["texture"]
        return True

    def shares():
        return {pid: w.images for pid, w in frail.heard().items() if w.role == "query"}

    frail.add_worker("query")
    wait_until(lambda: search() and len(held := shares()) == 3 and sum(held.values()) == SLOW)
    held = shares()
    first, second, third = sorted(running(frail, "query"), key=lambda w: -held[w.pid])
    assert held[first.pid] < SLOW
    first.kill()
    assert search()
    with ThreadPoolExecutor(1) as thread:
        stopping = thread.submit(second.stop)
        while search() and not stopping.done():
            pass
    assert search()
    assert "worker stopped" in second.log.read_text()
    third.stop()
    with pytest.raises(Unavailable, match="no query worker"):
        search()


def test_a_query_job_outlives_its_worker(frail, collection):
    collection.index().wait()
    parts = [Part(texture("noise", seed, 128)) for seed in range(400)]
    job = collection.submit_searches(parts, k=5)
    wait_until(lambda: job.refresh().done)
    for worker in running(frail, "query"):
        worker.kill()
    wait_until(lambda: "no query worker" in (job.refresh().notice or ""))
    frail.add_worker("query")
    assert job.wait(120).state == "succeeded"
    results = list(job.results())
    assert len(results) == len(parts)
    assert results[::7] == [collection.search(part, k=5) for part in parts[::7]]


def test_a_nearly_full_redis_fails_the_job_and_goes_on_answering(frail, collection, store):
    first = [key for key, _ in frail.expected["texture"][:20]]
    collection.index(first).wait()
    store.client.setrange("ballast", 30 << 20, "x")  # a large SET also fills buffers, for a moment
    store.client.config_set("maxmemory", int(store.client.info("memory")["used_memory"] * 1.22))
    try:
        job = collection.index().wait(60)
        assert job.state == "failed"
        assert "maxmemory" in job.error
        assert ranking(collection.search(Part(PROBE))) == frail.expected["texture"][:10]
    finally:
        store.client.config_set("maxmemory", 0)
        store.client.delete("ballast")
    assert collection.index().wait(60).state == "succeeded"
    assert answers(collection) == frail.expected


def test_wrong_s3_keys_remove_nothing(frail, collection):
    collection.index().wait()
    running(frail, "index")[0].stop()
    misled = frail.add_worker("index", AWS_SECRET_ACCESS_KEY="not-the-secret")
    job = collection.index().wait(60)
    misled.stop()
    assert job.state == "failed"
    assert "not-the-secret" not in job.error + misled.log.read_text()
    assert answers(collection) == frail.expected


def test_checking_a_source_finds_the_one_query_worker_that_cannot_read_it(frail, collection):
    collection.check_source()
    misled = frail.add_worker("query", AWS_SECRET_ACCESS_KEY="not-the-secret")
    wait_until(lambda: misled.pid in frail.heard(), 240)
    time.sleep(0.2)  # the gateway keeps its list of workers for 0.1 s
    for _ in range(5):
        with pytest.raises(BadSource, match="secret key is wrong"):
            collection.check_source()
    misled.stop()
