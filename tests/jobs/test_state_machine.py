"""Whatever happens to the files and the workers, the index ends as a fresh build would be.

Workers run in this process, one piece of work at a time, on a real SQLite store that can die
before or after any commit. Segments are tiny, so that compaction is always at work.
"""

import io
import os
import secrets
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import emdex
from emdex.api.library import Library
from emdex.engine.engine import Engine
from emdex.executors.local import LocalExecutor
from emdex.index import editing
from emdex.index.collection import data_path, read_snapshot
from emdex.jobs import describing, lease, lifecycle
from emdex.jobs.record import active_jobs
from emdex.jobs.work import work
from emdex.limits import JOB_RETENTION_DAYS
from emdex.settings import Settings
from emdex.stores.embedded import EmbeddedStore
from emdex.stores.sqlite import SqliteStore
from tests.answers import answers
from tests.pictures import KINDS, png, texture


def stack(*kinds):
    tifffile.imwrite(file := io.BytesIO(), [texture(k, 0, 32) for k in kinds], photometric="rgb")
    return file.getvalue()


CONTENTS = [png(texture(kind, seed, 32)) for kind in KINDS for seed in range(2)] + [b"", b"text"]
CONTENTS += [stack("dots", "noise"), stack("checks", "dots", "stripes")]
KEYS = [f"{folder}{n}.{end}" for folder in ("", "a/") for n in range(6) for end in ("png", "bin")]
METHODS = [["gabor"], ["gabor", "moments"]]


class Killed(BaseException):
    pass


class MortalStore(SqliteStore):
    """After `life` more half-commits, its process is dead: nothing else is written."""

    life, clock = np.inf, 1.8e9

    def commit(self, expect, write, *, grows=False):
        self._breathe()
        committed = super().commit(expect, write)
        self._breathe()
        return committed

    def _breathe(self):
        self.life -= 1
        if self.life < 0:
            raise Killed

    def now(self):
        self.clock += 0.001
        return self.clock


class ByHand(LocalExecutor):
    def wake(self, kind):
        pass


class Bench:
    def __init__(self, folder):
        self.source, self.records = folder / "source", MortalStore(folder / "index")
        self.store = EmbeddedStore(self.records)
        (self.source / "a").mkdir(parents=True)
        self.settings = Settings()
        self.library = Library(Engine(self.store, ByHand(self.store, self.settings), self.settings))
        self.writes = 0

    def write(self, key, content):
        (self.source / key).write_bytes(content)
        self.writes += 1
        os.utime(self.source / key, (self.writes, self.writes))

    def step(self):
        work(self.store, self.settings, secrets.token_hex(4))

    def finish(self):
        while active_jobs(self.store, "index"):
            self.step()
            self.records.clock += 0.4

    def check_against_a_fresh_build(self, collection):
        job = collection.index(allow_removal=True)
        methods = collection.info().settings.methods
        fresh = self.library.create_collection("fresh", self.source, methods=methods)
        fresh_job = fresh.index(allow_removal=True)
        self.finish()
        assert job.refresh().state == fresh_job.refresh().state
        assert job.state == "succeeded" or not len(fresh)
        assert answers(collection) == answers(fresh)
        assert collection.scale() == fresh.scale()
        assert sorted(f.key for f in job.failures) == sorted(f.key for f in fresh_job.failures)
        assert job.added + job.updated + job.moved + job.unchanged == len(collection) == len(fresh)
        fresh.delete()


@pytest.fixture(autouse=True)
def tiny_segments(monkeypatch):
    monkeypatch.setattr(editing, "SEGMENT_ROWS", 8)
    monkeypatch.setattr(editing, "_SMALL", 6)
    monkeypatch.setattr(describing, "_PIECE_PIXELS", 1)  # each page of a stack is a piece


class Indexing(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.bench = Bench(self.folder)
        for n, key in enumerate(KEYS[:14]):
            self.bench.write(key, CONTENTS[n % len(CONTENTS)])
        self.collection = self.bench.library.create_collection(
            "c", self.bench.source, methods=METHODS[0]
        )
        self.collection.index()
        self.deaths = 0

    @rule(
        files=st.dictionaries(st.sampled_from(KEYS), st.integers(0, len(CONTENTS) - 1), max_size=6)
    )
    def add_or_change(self, files):
        for key, content in files.items():
            self.bench.write(key, CONTENTS[content])

    @rule(keys=st.sets(st.sampled_from(KEYS), max_size=12))
    def touch(self, keys):
        for key in sorted(keys):
            if (path := self.bench.source / key).exists():
                self.bench.write(key, path.read_bytes())

    @rule(key=st.sampled_from(KEYS[1:]))
    def remove(self, key):
        (self.bench.source / key).unlink(missing_ok=True)

    @rule(keys=st.none() | st.lists(st.sampled_from(KEYS), max_size=4))
    def index(self, keys):
        self.collection.index(keys)

    @rule(methods=st.sampled_from(METHODS))
    def update(self, methods):
        self.collection.update(methods=methods)

    @rule(steps=st.integers(1, 12))
    def run(self, steps):
        for _ in range(steps):
            self.bench.step()
            self.bench.records.clock += 0.6

    @rule(life=st.integers(1, 12), expire=st.booleans())
    def crash(self, life, expire):
        if self.deaths < 2:  # three deaths on one file would rightly be blamed on it
            self.bench.records.life = life
            with suppress(Killed):
                self.bench.step()
                self.deaths -= 1
            self.deaths += 1
            self.bench.records.life = np.inf
        self.bench.records.clock += expire * lease.LEASE_SECONDS

    @rule()
    def cancel(self):
        if job := self.collection.info().job:
            self.bench.library.job(job).cancel()

    @rule()
    def catch_up(self):
        self.bench.check_against_a_fresh_build(self.collection)
        self.deaths = 0

    @invariant()
    def the_store_holds_just_what_the_manifest_names(self):
        snapshot, store = read_snapshot(self.bench.store, "c"), self.bench.store
        path = data_path(snapshot.record.id)
        stored = {name.removeprefix(path) for name in store.names(path)}
        stored -= {name for name in stored if name.startswith("arrivals/")}
        assert stored == {"manifest", *snapshot.manifest.blobs()}
        keys = [image.key for image in self.collection.images()]
        assert len(keys) == len(set(keys)) == len(self.collection)

    def teardown(self):
        try:
            self.catch_up()
            assert all(job.ended for job in self.bench.library.jobs())
            self.collection.delete()
            self.bench.records.clock += JOB_RETENTION_DAYS * 86_400 + 1
            lifecycle.sweep(self.bench.store)
            self.bench.store.sweep()
            assert self.bench.store.names("") == list(self.bench.store.files.folder.glob("*")) == []
        finally:
            self.bench.library.close()
            shutil.rmtree(self.folder)


def test_any_history_ends_as_a_fresh_build():
    run_state_machine_as_test(Indexing, settings=settings(max_examples=20, stateful_step_count=30))


def test_space_and_segments_stay_level_over_a_hundred_runs(tmp_path):
    bench, rng = Bench(tmp_path), np.random.default_rng(0)
    for n in range(64):
        bench.write(f"{n}.png", CONTENTS[n % 8])
    with bench.library:
        collection = bench.library.create_collection("c", bench.source, methods=["gabor"])
        for _ in range(100):
            collection.index()
            bench.finish()
            segments = read_snapshot(bench.store, "c").manifest.live.segments
            assert sum(entry.size for entry in segments) <= 64 / 0.85
            assert len(segments) <= 14
            for n in rng.choice(64, 3):
                bench.write(f"{n}.png", CONTENTS[rng.integers(8)])
        bench.check_against_a_fresh_build(collection)


def test_a_paused_worker_cannot_write_once_another_has_its_batch(tmp_path):
    bench = Bench(tmp_path)
    bench.write("0.png", CONTENTS[0])
    with bench.library:
        job = bench.library.create_collection("c", bench.source, methods=["gabor"]).index()
        paused = lease.Lease.take(bench.store, job.id, f"active/{job.id}", "paused")
        assert lease.Lease.take(bench.store, job.id, f"active/{job.id}", "eager") is None
        bench.records.clock += lease.LEASE_SECONDS
        bench.step()
        with pytest.raises(lease.LeaseLost):
            paused.transact(lambda transaction, job: transaction.put("stale", b"x"))
        bench.finish()
        assert job.refresh().added == 1


def test_a_worker_keeps_its_lease_through_a_slow_commit(tmp_path):
    bench = Bench(tmp_path)
    bench.write("0.png", CONTENTS[0])
    with bench.library, ThreadPoolExecutor(1) as keeper:
        job = bench.library.create_collection("c", bench.source, methods=["gabor"]).index()
        take = partial(lease.Lease.take, bench.store, job.id, f"active/{job.id}")
        slow = take("slow")

        def upload(transaction, job):
            for _ in range(6):
                bench.records.clock += lease.LEASE_SECONDS / 2
                keeper.submit(slow._renew_or_pulse).result()
                assert take("eager") is None

        slow.transact(upload)
        bench.records.clock += lease.LEASE_SECONDS
        assert take("eager").claim.deaths == 1


def test_a_job_that_no_process_is_running_says_so(tmp_path):
    bench = Bench(tmp_path)
    bench.write("0.png", CONTENTS[0])
    with bench.library:
        job = bench.library.create_collection("c", bench.source, methods=["gabor"]).index()
        assert job.notice is None
        bench.records.clock += lease.LEASE_SECONDS
        assert job.refresh().notice is None  # this process has taken it on
        store, settings = bench.store, bench.settings
        another = Library(Engine(store, ByHand(store, settings), settings))
        assert "paused" in next(another.jobs()).notice
        bench.finish()
        assert job.refresh().notice is None


def test_a_split_file_keeps_its_finished_pieces_through_a_kill(tmp_path, monkeypatch):
    bench, described, describe = Bench(tmp_path), [], describing.describe

    def counted(file, units, *others):
        described.append(units[0].page)
        if len(described) == 3:
            bench.records.life = 0
        return describe(file, units, *others)

    monkeypatch.setattr(describing, "describe", counted)
    bench.write("stack.tif", CONTENTS[-1])
    with bench.library:
        collection = bench.library.create_collection("c", bench.source, methods=["gabor"])
        job = collection.index()
        with pytest.raises(Killed):
            bench.finish()
        bench.records.life = np.inf
        bench.records.clock += lease.LEASE_SECONDS
        assert (len(collection), job.refresh().progress) == (0, pytest.approx(2 / 3))
        bench.finish()
        assert (job.refresh().added, sorted(described[:3]), described[3:]) == (
            1,
            [0, 1, 2],
            described[2:3],
        )
        assert len(collection.search(emdex.Part(key="stack.tif"), places=9)) == 3
