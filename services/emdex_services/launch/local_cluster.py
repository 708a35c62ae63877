"""A whole cluster on this machine: Redis, MinIO, workers, a scheduler and a gateway."""

import fcntl
import json
import os
import secrets
import shlex
import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from minio import Minio

from emdex.api.library import open as open_library
from emdex.errors import Conflict, Corrupt, InvalidRequest, Unavailable
from emdex.settings import read_settings
from emdex.sources.location import S3_SCHEME, bucket_and_prefix, normalise
from emdex.stores.blobs import HIDDEN
from emdex_services.gateway.access import token_for
from emdex_services.runtime.process import LOOPBACK, Process, free_port
from emdex_services.runtime.servers import MinioServer, RedisServer

BUCKET, INDEX_URL = "pictures", "s3://emdex-index"
_READY_SECONDS = 600  # the first start compiles
_DEATHS, _DEATHS_SECONDS = 3, 60  # a child that dies this often is not started again
# If we are killed outright, this outlives us and kills the process groups that we last named.
_WATCHDOG = 'while read -r line; do groups=$line; done; for g in $groups; do kill -9 "-$g"; done'


class Stopped(Exception):
    """The cluster was told to stop."""


def _is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def _write_private(path: Path, text: str) -> None:
    partial = path.with_suffix(".partial")
    partial.touch(0o600)
    partial.write_text(text)
    partial.replace(path)


class LocalCluster:
    """`claim`, `start`, `watch`, and at last `close`, which ends every process."""

    def __init__(self, folder: Path, port: int, index_workers: int, query_workers: int) -> None:
        self.folder = folder.absolute()
        self.env_file, self.logs = self.folder / "env", self.folder / "logs"
        self.port = port or free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.token: str | None = None
        self.settings: dict[str, str] = {}
        self.redis: RedisServer | None = None
        self.minio: MinioServer | None = None
        self._workers = {"index": index_workers, "query": query_workers}
        self._stopping = False
        self._servers: list[Process] = []
        self._services: list[Process] = []
        self._watchdog: IO[str] | None = None
        self._held = ExitStack()

    def stop(self) -> None:
        """Makes `start` and `watch` raise Stopped. Safe in a signal handler."""
        self._stopping = True

    def claim(self) -> None:
        """Take the folder and check the port, before anything slow."""
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            lock = self._held.enter_context((self.folder / "lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(
                f"`emdex up` is already running on {self.folder.parent}: stop it, or "
                "give another --data"
            ) from None
        except OSError as error:
            raise InvalidRequest(f"cannot write in {self.folder}: {error.strerror}") from None
        if not _is_free(self.port):
            raise InvalidRequest(f"port {self.port} is in use: choose another with --port")
        watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
            pass_fds=[lock.fileno()],  # no second cluster starts until it has done its work
        )
        self._watchdog = self._held.enter_context(watchdog).stdin

    def start(self) -> None:
        """Returns once a search can be answered and every worker has joined."""
        given = read_settings()
        self._start_servers(given.s3_endpoint, given.index_url)
        self.settings["EMDEX_CACHE_FOLDER"] = str(given.cache_folder or self.folder / "cache")
        own = [f"s3://{BUCKET}"] if self.minio else []
        self.settings["EMDEX_SOURCES"] = ",".join(dict.fromkeys([*own, *given.sources]))
        exports = {"EMDEX_URL": self.url, **self.settings}
        _write_private(
            self.env_file, "".join(f"export {n}={shlex.quote(v)}\n" for n, v in exports.items())
        )
        for role, count in self._workers.items():
            share = -(-given.usable_cores // max(count, 1))
            for number in range(1, count + 1):
                self._serve(
                    f"{role} worker {number}", "worker", "--role", role, EMDEX_CORES=str(share)
                )
        self._serve("scheduler", "scheduler")
        # Made here, so that the printed address outlasts a restart of the gateway.
        self.token = token_for(given)
        self._serve("gateway", "serve", "--port", str(self.port), EMDEX_TOKEN=self.token or "")
        self._await_workers(given.keys[0].get_secret_value() if given.keys else None)

    def _kept(self) -> dict[str, Any]:
        """Passwords and ports from the last run, so that clients need no new ones."""
        path = self.folder / "secrets.json"
        try:
            kept: dict[str, Any] = json.loads(path.read_text()) if path.exists() else {}
        except ValueError:
            raise Corrupt(f"{path} is damaged: delete it to get new passwords") from None
        for name in ("redis_password", "access_key", "secret_key"):
            kept.setdefault(name, secrets.token_hex(10 if name == "access_key" else 20))
        earlier = kept.get("minio_port")
        for name in ("redis_port", "minio_port"):
            while not kept.get(name) or kept[name] == self.port or not _is_free(kept[name]):
                kept[name] = free_port()
        _write_private(path, json.dumps(kept))
        return {**kept, "earlier_endpoint": f"http://{LOOPBACK}:{earlier}"}

    def _start_servers(self, endpoint: str | None, index_url: str | None) -> None:
        kept = self._kept()
        foreign = endpoint not in (None, kept["earlier_endpoint"])  # the user has an S3 server
        home = normalise(index_url or INDEX_URL)
        stored = self.folder / "minio/data" / home.removeprefix(S3_SCHEME) / HIDDEN
        if foreign and any(stored.glob("*")):
            raise Conflict(
                f"the index in {self.folder.parent} lies in its own MinIO, not at "
                "EMDEX_S3_ENDPOINT: unset that, or give another --data and import exports there"
            )
        self.redis = RedisServer(self.folder / "redis", kept["redis_port"], kept["redis_password"])
        self._launch(self.redis, self._servers)
        self.settings["EMDEX_REDIS_URL"] = self.redis.url
        if foreign:
            self.settings |= {"EMDEX_INDEX_URL": index_url} if index_url else {}
            return
        access_key = os.environ.get("AWS_ACCESS_KEY_ID") or kept["access_key"]
        secret_key = os.environ.get("AWS_SECRET_ACCESS_KEY") or kept["secret_key"]
        if len(access_key) < 3 or len(secret_key) < 8:
            raise InvalidRequest(
                "MinIO needs an AWS_ACCESS_KEY_ID of at least 3 characters and an "
                "AWS_SECRET_ACCESS_KEY of at least 8"
            )
        self.minio = MinioServer(self.folder / "minio", kept["minio_port"], access_key, secret_key)
        self._launch(self.minio, self._servers)
        self.settings |= {
            "EMDEX_S3_ENDPOINT": self.minio.url,
            "EMDEX_INDEX_URL": home,
            "EMDEX_S3_CREDENTIALS": "env",
            "AWS_ACCESS_KEY_ID": access_key,
            "AWS_SECRET_ACCESS_KEY": secret_key,
            "AWS_SESSION_TOKEN": "",  # one left from Amazon would spoil every signature
        }
        client = Minio(f"{LOOPBACK}:{self.minio.port}", access_key, secret_key, secure=False)
        for bucket in (BUCKET, bucket_and_prefix(home)[0]):
            if not client.bucket_exists(bucket):
                client.make_bucket(bucket)

    def _serve(self, name: str, *arguments: str, **settings: str) -> None:
        command = [sys.executable, "-P", "-m", "emdex_services", *arguments]
        env = {**os.environ, **self.settings, **settings}
        log = self.logs / f"{name.replace(' ', '-')}.log"
        self._launch(Process(name, command, log, env), self._services)

    def _launch(self, process: Process, kind: list[Process]) -> None:
        self._pause(0)
        kind.append(process)
        process.start()
        self._tell_watchdog()

    def _tell_watchdog(self) -> None:
        groups = [process.pid for process in (*self._services, *self._servers) if process.pid]
        with suppress(BrokenPipeError):
            print(*groups, file=self._watchdog, flush=True)

    def _pause(self, seconds: float) -> None:
        time.sleep(seconds)
        if self._stopping:
            raise Stopped

    def _dead(self) -> list[Process]:
        return [process for process in (*self._servers, *self._services) if not process.running]

    def _await_workers(self, key: str | None) -> None:
        deadline = time.monotonic() + _READY_SECONDS
        with open_library(self.url, key) as library:
            while True:
                for process in self._dead():
                    raise Unavailable(f"the {process.name} did not start: see {process.log}")
                if time.monotonic() > deadline:
                    raise Unavailable(f"the workers did not become ready: see {self.logs}")
                with suppress(Unavailable):
                    # Workers that were killed in the last run are still listed for a moment.
                    names = " ".join(worker.name for worker in library.status().workers)
                    workers = (p for p in self._services if "worker" in p.name)
                    if all(f"-{process.pid}-" in names for process in workers):
                        return
                self._pause(0.1)

    def watch(self, report: Callable[[str], None]) -> None:
        """Start again whatever dies. Raises Unavailable if something keeps dying."""
        deaths: dict[str, list[float]] = defaultdict(list)
        while True:
            self._pause(0.2)
            for process in self._dead():
                deaths[process.name].append(now := time.monotonic())
                if sum(now - then < _DEATHS_SECONDS for then in deaths[process.name]) > _DEATHS:
                    raise Unavailable(f"the {process.name} keeps stopping: see {process.log}")
                report(f"The {process.name} stopped, and is started again: see {process.log}")
                process.start()
                self._tell_watchdog()

    def close(self) -> None:
        """The servers go last, so that workers can hand their work back."""
        with self._held:
            for processes in (self._services, self._servers):
                _stop_all(processes)
            if self._watchdog:
                self._tell_watchdog()


def _stop_all(processes: Sequence[Process]) -> None:
    with ThreadPoolExecutor(max(len(processes), 1)) as pool:
        list(pool.map(Process.stop, processes))
