"""No kill, pause or race loses a blob, and none leaves one behind for good."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import numpy as np
import psutil
import pytest

from emdex.errors import BadSource, InvalidRequest
from emdex.settings import Settings
from emdex.sources import open_source
from emdex.stores.blobs import BlobsUnavailable, FileBlobs
from emdex.stores.cache import BlobCache
from emdex.stores.embedded import EmbeddedStore
from emdex.stores.format import seal
from emdex.stores.redis import RedisStore
from emdex.stores.split import WRITE_SECONDS, SplitStore
from emdex.stores.sqlite import SqliteStore
from emdex.stores.transaction import delete_all
from emdex_services.runtime.process import free_port
from emdex_workers.bucket import GRACE_SECONDS, BucketBlobs, ClusterStore
from tests.pictures import png, texture

A, B, C = (f"data/c/segment/{name}/texture" for name in "abc")
NAMES = [A, B, C, "manifest"]
OLD = {A: seal(b"a" * 5000), B: seal(b"b" * 5000), C: None, "manifest": b"a b"}
NEW = {A: None, B: OLD[B], C: seal(b"c" * 5000), "manifest": b"b c"}


def contents(store):
    return dict(zip(NAMES, store.uncached().read(NAMES), strict=True))


def replace(store):
    return store.commit({"manifest": b"a b"}, {name: NEW[name] for name in (A, C, "manifest")})


def sweep_later(store, seconds=WRITE_SECONDS + 2):
    now = store.now()
    store.now = lambda: now + seconds
    store.sweep()
    del store.now


class Folder:
    def __init__(self, path):
        self.path = path

    def open(self):
        return EmbeddedStore.open(self.path)

    def blobs(self):
        return list(self.path.glob("*/*/*"))


class InBucket:
    def __init__(self, redis, bucket, cache):
        self.redis, self.bucket, self.cache = redis, bucket, cache

    def open(self, db=1, **settings):
        given = {"index_url": f"{self.bucket.url}/index", "cache_folder": self.cache} | settings
        return ClusterStore(Settings(redis_url=f"{self.redis.url[:-1]}{db}", **given))

    def blobs(self):
        found = self.bucket.client.list_objects(self.bucket.name, recursive=True)
        return [item.object_name for item in found]


@pytest.fixture
def cluster(redis_server, bucket, tmp_path):
    yield (place := InBucket(redis_server, bucket, tmp_path / "cache"))
    for db in (1, 2):
        with closing(place.open(db)) as store:
            store.client.flushdb()


@pytest.fixture(params=["folder", "cluster"])
def place(request, tmp_path):
    return Folder(tmp_path) if request.param == "folder" else request.getfixturevalue("cluster")


def killed(place, life, work):
    """Whether SIGKILL ended `work`, which gets `life` moments: one each side of every write."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return bool(status)
    moments = count()

    def breathe():
        if next(moments) >= life:
            os.kill(os.getpid(), signal.SIGKILL)

    def mortal(write):
        return lambda *given, **named: (breathe(), write(*given, **named), breathe())[1]

    try:
        for kind in (SqliteStore, RedisStore):
            kind.commit = mortal(kind.commit)
        for kind in (FileBlobs, BucketBlobs):
            kind.put, kind.delete = mortal(kind.put), mortal(kind.delete)
        work(place.open())
        os._exit(0)
    finally:
        os._exit(1)


def replace_and_sweep(store):
    replace(store)
    sweep_later(store)


@pytest.mark.parametrize("work", [replace_and_sweep, SplitStore.move_home])
def test_a_kill_at_any_moment_leaves_a_whole_version_and_no_lasting_litter(place, work):
    moving = work is SplitStore.move_home
    for life in count():
        with closing(place.open()) as store:
            (store.records if moving else store).commit({}, OLD)
        died = killed(place, life, work)
        with closing(place.open()) as store:
            assert (found := contents(store)) in ([OLD] if moving else [OLD, NEW])
            store.move_home()
            sweep_later(store)
            assert (contents(store), len(place.blobs()), store.strays()) == (found, 2, [])
            assert max(len(value or b"") for value in store.records.read(NAMES)) < 100
            store.commit({}, dict.fromkeys(NAMES))
            sweep_later(store)
            assert store.names("") == place.blobs() == []
        if not died:
            break
    assert life >= 10


def interrupt(monkeypatch, method, before):
    """Call `before` ahead of the next call of this method of the blobs."""
    waiting = [before]

    def patched(call):
        return lambda *given: (waiting and waiting.pop()(), call(*given))[1]

    for kind in (FileBlobs, BucketBlobs):
        monkeypatch.setattr(kind, method, patched(getattr(kind, method)))


def test_a_writer_that_pauses_past_a_sweep_commits_nothing(place, monkeypatch):
    with closing(place.open()) as store:
        store.commit({}, OLD)
        interrupt(monkeypatch, "put", lambda: sweep_later(store))
        with pytest.raises(BlobsUnavailable, match="took over"):
            replace(store)
        store.sweep()
        assert (contents(store), len(place.blobs())) == (OLD, 2)


def test_a_commit_that_loses_its_race_leaves_nothing(place):
    with closing(place.open()) as store:
        store.commit({}, OLD | {"manifest": b"other"})
        assert not replace(store)
        sweep_later(store)
        assert (store.read([A, C]), len(place.blobs())) == ([OLD[A], None], 2)


def test_a_read_that_a_sweep_overtakes_gives_the_newer_version(place, monkeypatch):
    with closing(place.open()) as store:
        store.commit({}, OLD)
        interrupt(monkeypatch, "get", lambda: replace_and_sweep(store))
        assert contents(store) == NEW


def test_a_move_does_not_bring_back_what_was_deleted_meanwhile(place, monkeypatch):
    with closing(place.open()) as store:
        store.records.commit({}, {A: OLD[A]})
        interrupt(monkeypatch, "put", lambda: delete_all(store, "data/"))
        assert store.move_home() == 0
        sweep_later(store)
        assert store.names("") == place.blobs() == []


def test_readers_and_rival_movers_see_every_blob_throughout_a_move(place):
    values = {f"data/c/material/m/{n}": seal(bytes([n]) * 999) for n in range(20)}
    with closing(place.open()) as store, ThreadPoolExecutor(2) as threads:
        store.records.commit({}, values)
        movers = [threads.submit(store.move_home) for _ in range(2)]
        while not all(mover.done() for mover in movers):
            assert store.read(list(values)) == list(values.values())
        assert sum(mover.result() for mover in movers) == len(values)
        sweep_later(store)
        assert len(place.blobs()) == len(values)


def test_a_failover_within_the_grace_period_finds_its_blobs(cluster):
    with closing(cluster.open()) as store:
        store.commit({}, OLD)
        names = store.names("")
        replica = dict(zip(names, store.records.read(names), strict=True))
        replace(store)
        sweep_later(store, GRACE_SECONDS - 5)
        store.client.flushdb()
        store.records.commit({}, replica)
        sweep_later(store)
        assert contents(store) == OLD


def test_a_sweep_spares_another_library_and_pictures_and_no_blob_is_listed(cluster):
    pictures = ["index/1.png", "index/.emdex/2.png"]
    for key in pictures:
        cluster.bucket.put(key, png(texture("dots")))
    with closing(cluster.open(1)) as ours, closing(cluster.open(2)) as theirs:
        for store in (ours, theirs):
            store.commit({}, OLD)
        listed = open_source(cluster.bucket.url, Settings()).list()
        assert [key for key, token in listed if token] == pictures[:1]
        delete_all(ours, "data/")
        sweep_later(ours)
        assert contents(theirs) == OLD
        assert len(set(cluster.blobs()) - set(pictures)) == len(cluster.blobs()) - 2 == 2


def test_the_setting_can_be_dropped_or_changed(cluster):
    with (
        closing(cluster.open()) as first,
        closing(cluster.open(index_url=None)) as without,
        closing(cluster.open(index_url=f"{cluster.bucket.url}/other")) as other,
    ):
        first.commit({}, OLD)
        assert contents(without) == OLD
        replace(without)
        assert (without.records.read([C]), without.move_home()) == ([NEW[C]], 0)
        assert other.move_home() == 2
        sweep_later(other)
        assert contents(first) == NEW
        assert [name.split("/")[0] for name in cluster.blobs()] == ["other"] * 2


def test_a_bucket_that_is_away_or_wrong_changes_nothing_and_says_which(cluster):
    with closing(cluster.open()) as store:
        store.commit({}, OLD)
        with closing(cluster.open(s3_endpoint=f"http://127.0.0.1:{free_port()}")) as away:
            assert away.read([A]) == [OLD[A]]  # from the cache
            for call in (contents, replace):
                with pytest.raises(BlobsUnavailable, match="does not answer"):
                    call(away)
        wrong = cluster.open(index_url="s3://no-such-bucket")
        with closing(wrong), pytest.raises(BadSource, match=r"no-such-bucket.*must exist"):
            wrong.move_home()
        sweep_later(store)
        assert (contents(store), store.names("loose/")) == (OLD, [])
    with pytest.raises(InvalidRequest, match="EMDEX_INDEX_URL"):
        cluster.open(index_url="s3://a b")


@pytest.mark.parametrize("damage", [b"", b"other", OLD[A][:-1], OLD[A][:-1] + b"!"], ids=len)
def test_a_damaged_copy_is_fetched_again(cluster, damage):
    with closing(cluster.open()) as store:
        store.commit({}, {A: OLD[A]})
        (copy,) = cluster.cache.iterdir()
        copy.write_bytes(damage)
        assert store.read([A]) == [OLD[A]] == [copy.read_bytes()]
        held = store.view(A)
        copy.write_bytes(damage)
        assert not held.intact()
        assert (store.view(A).body, copy.read_bytes()) == (b"a" * 5000, OLD[A])


def test_a_cache_that_cannot_be_written_is_done_without(cluster):
    cluster.cache.write_text("a file")
    with closing(cluster.open()) as store:
        store.commit({}, OLD)
        assert store.read([A, B]) == [OLD[A], OLD[B]]
        assert store.view(A).body == b"a" * 5000


def test_views_keep_no_file_open_outlive_a_sweep_and_end_with_their_last_array(place):
    with closing(place.open()) as store:
        store.commit({}, OLD)
        process, before = psutil.Process(), psutil.Process().num_fds()
        arrays = [np.frombuffer(store.view(A).body, np.uint8) for _ in range(50)]
        assert process.num_fds() < before + 5
        replace_and_sweep(store)
        assert (store.view(A), bytes(arrays[0])) == (None, b"a" * 5000)
        maps = len(process.memory_maps(grouped=False))
        del arrays
        assert len(process.memory_maps(grouped=False)) <= maps - 45


def test_a_full_cache_drops_the_least_used_and_nothing_of_others(tmp_path):
    (theirs := tmp_path / "notes.txt").write_text("x")
    cache, ids = BlobCache(tmp_path, 22_000), [f"{n:032}" for n in range(10)]
    for n, blob_id in enumerate(ids):
        cache.put(blob_id, OLD[A])
        os.utime(tmp_path / blob_id, (n, n))
        assert cache.get(ids[0]) == OLD[A]
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 22_000
    assert [blob_id for blob_id in ids if cache.get(blob_id)] == [ids[0], *ids[-3:]]
    assert theirs.exists()
