"""Fixtures for both deployments. The cluster is real processes, started as an operator would."""

import os
import sys
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

import emdex
from emdex.client import Client
from emdex.errors import Unavailable
from emdex_services.runtime.process import Process, free_port
from emdex_services.runtime.servers import RedisServer
from tests.servers import Bucket

TRAPS = {"PYTHONPATH": str(Path(__file__).parent / "traps"), "EMDEX_CORES": "2"}
EMDEX = [sys.executable, "-m", "emdex_services"]


def wait_until(condition, seconds=60, what="a condition"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.02)
    return result


class Cluster:
    """Redis, a gateway and workers of its own, and the MinIO that it is given."""

    def __init__(self, folder, minio, sources, index=1, query=1, redis=None, env=None, traps=TRAPS):
        self.folder, self.minio = folder, minio
        self.redis = redis or RedisServer(folder / "redis")
        self.index_bucket, port = Bucket(minio), free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.env = {
            **{k: v for k, v in os.environ.items() if not k.startswith(("EMDEX_", "AWS_"))},
            "EMDEX_REDIS_URL": self.redis.url,
            "EMDEX_S3_ENDPOINT": minio.url,
            "EMDEX_INDEX_URL": self.index_bucket.url,
            "EMDEX_CACHE_FOLDER": str(folder / "cache"),
            "AWS_ACCESS_KEY_ID": minio.access_key,
            "AWS_SECRET_ACCESS_KEY": minio.secret_key,
            "EMDEX_SOURCES": ",".join(map(str, sources)),
            **(env or {}),
        }
        self.library = emdex.open(self.url)
        self.gateway = self.process("gateway", "serve", "--port", str(port))
        self.workers = {"index": [], "query": []}
        self._traps = traps
        self._sizes = {"index": index, "query": query}
        self._stack = ExitStack()

    def process(self, name, *arguments, **env):
        return Process(name, [*EMDEX, *arguments], self.folder / f"{name}.log", self.env | env)

    def add_worker(self, role, concurrency=None, **env):
        options = ["--concurrency", str(concurrency)] if concurrency else []
        env = self._traps | env if role == "index" else env
        name = f"{role}-{uuid.uuid4().hex[:4]}"
        worker = self.process(name, "worker", "--role", role, *options, **env).start()
        self._stack.callback(worker.kill)
        self.workers[role].append(worker)
        return worker

    def heard(self):
        """The live workers as the gateway sees them, by process id."""
        try:
            return {int(w.name.split("-")[-2]): w for w in self.library.status().workers}
        except Unavailable:
            return {}

    def wait_for_workers(self):
        started = [w for workers in self.workers.values() for w in workers if w.pid]

        def all_heard():
            for process in (self.gateway, *started):
                assert process.running, process.log.read_text()
            return set(self.heard()) == {worker.pid for worker in started}

        wait_until(all_heard, 240, f"the workers in {self.folder}")

    def __enter__(self):
        with ExitStack() as stack:
            self._stack = stack
            stack.callback(self.library.close)
            stack.callback(self.redis.start().kill)
            stack.callback(self.gateway.start().kill)
            for role, count in self._sizes.items():
                for _ in range(count):
                    self.add_worker(role)
            self.wait_for_workers()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()


@pytest.fixture(scope="session", autouse=True)
def _own_tokens(tmp_path_factory):
    """Gateways that tests kill leave their token files here, and not in the user's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


def token_of(url):
    """Of a gateway without a key, for a caller that is not emdex's own client."""
    return Client(url, None).local_gateway().token


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, minio_server):
    """Two query workers. It may index any test's tmp_path, and the bucket `cluster.bucket`."""
    from tests.data import DATA

    bucket = Bucket(minio_server)
    sources = [tmp_path_factory.getbasetemp(), DATA, bucket.url]
    with Cluster(tmp_path_factory.mktemp("cluster"), minio_server, sources, query=2) as running:
        running.bucket = bucket
        yield running


@pytest.fixture
def embedded(tmp_path_factory):
    with emdex.open(tmp_path_factory.mktemp("index")) as library:
        yield library


@pytest.fixture
def traps(monkeypatch):
    """Gives embedded workers what the clusters' index workers always have."""
    for name, value in TRAPS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def remote(cluster):
    """A client of the shared cluster, which is emptied afterwards."""
    yield cluster.library
    for collection in cluster.library.collections():
        collection.delete()


@pytest.fixture(params=["embedded", "remote"])
def library(request):
    return request.getfixturevalue(request.param)
