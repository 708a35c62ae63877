"""Workers on systems other than Linux."""

import json
import os
import sys

import psutil
import pytest

from emdex.api.library import Library
from emdex.errors import InvalidRequest
from emdex.settings import Settings
from emdex_services.runtime.process import Process
from emdex_services.runtime.servers import RedisServer
from emdex_workers.executor import open_cluster
from emdex_workers.worker import run_worker
from tests.answers import PROBE, counts
from tests.deployments import TRAPS
from tests.pictures import png, sample_files, write_files

AS_ON_MACOS = (
    "import billiard; billiard.set_start_method('spawn');"
    "from emdex_services.__main__ import main; main()"
)


def test_spawned_processes_index_and_are_replaced_when_they_die(tmp_path):
    source = write_files(tmp_path / "pictures", sample_files(1) | {"killer.png": png(PROBE)})
    command = [sys.executable, "-c", AS_ON_MACOS, "worker", "--role", "index", "--concurrency", "1"]
    with RedisServer(tmp_path / "redis") as server:
        env = os.environ | TRAPS | {"EMDEX_REDIS_URL": server.url}
        with (
            Process("worker", command, tmp_path / "log", env) as worker,
            Library(open_cluster(Settings(redis_url=server.url))) as library,
        ):
            job = library.create_collection("c", source).index().wait(200)
            assert counts(job) == {"added": 4, "failed": 1}
            children = [
                " ".join(child.cmdline()) for child in psutil.Process(worker.pid).children()
            ]
            assert any("billiard.spawn" in child for child in children)
    lines = worker.log.read_text().splitlines()
    events = [json.loads(line)["event"] for line in lines if line.startswith("{")]
    assert "job succeeded" in events
    assert events[-1] == "worker stopped"


def test_on_windows_a_worker_says_what_to_do_instead(monkeypatch):
    settings = Settings()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        with pytest.raises(InvalidRequest, match=r"Windows.*WSL"):
            run_worker("index", settings)
