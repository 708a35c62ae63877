import os
import shlex
import signal
import socket
import stat
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import emdex
from emdex_services.runtime.process import free_port
from tests.data import DATA
from tests.deployments import EMDEX, wait_until
from tests.pictures import write_files

ANIMALS = DATA / "animals"
ENV_FILE = Path("emdex-data/cluster/env")


class Up:
    def __init__(self, process):
        self.process = process

    def until(self, words):
        said = ""
        while words not in said:
            line = self.process.stdout.readline()
            assert line, said
            said += line
        return said

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def end(self, number):
        """Its exit status, once all that it started has gone."""
        children = self.children()
        self.process.send_signal(number)
        status = self.process.wait(60)
        wait_until(lambda: not any(map(_lives, children)), 10, "the children to end")
        return status


def _lives(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def up(*options, **env):
    with subprocess.Popen(
        [*EMDEX, "up", "--port", "0", *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | env,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # if run under nohup
    ) as process:
        try:
            yield Up(process)
        finally:
            process.terminate()


def source(monkeypatch):
    exported = dict(
        shlex.split(line)[1].split("=", 1) for line in ENV_FILE.read_text().splitlines()
    )
    for name, value in exported.items():
        monkeypatch.setenv(name, value)
    return exported


@pytest.mark.public_images
def test_zebras_from_minio_on_one_worker_and_on_three(run, monkeypatch, tmp_path):
    chosen = sorted((ANIMALS / "photos").glob("*/*"))[::8]
    write_files(tmp_path / "photos", {f"{p.parent.name}/{p.name}": p.read_bytes() for p in chosen})
    query = ANIMALS / "queries" / "zebra_204.jpg"
    search = "search animals --box 312,100,240,120 --fraction 0.1 -k 12 --json"
    run("index animals photos --data embedded")
    expected = run(f"{search} --data embedded", query).json
    assert all(hit["key"].startswith("zebra") for hit in expected[:3])

    with up() as first:
        welcome = first.until("Ready")
        settings = source(monkeypatch)
        assert settings["EMDEX_URL"] in welcome
        assert settings["AWS_SECRET_ACCESS_KEY"] not in welcome
        for secret in (ENV_FILE, ENV_FILE.with_name("secrets.json")):
            assert stat.S_IMODE(secret.stat().st_mode) == 0o600
        assert "already running" in second_up("--port", "0")
        assert f"Copied {len(chosen)} " in run("upload photos s3://pictures/animals").out
        assert "Copied 0 " in run("upload photos s3://pictures/animals").out
        assert run("index animals s3://pictures/animals --json").json["added"] == len(chosen)
        assert any(Path("emdex-data/cluster/minio/data/emdex-index/.emdex").iterdir())
        assert "EMDEX_SOURCES" in run("index local photos").complaint
        next(child for child in first.children() if child.name() == "redis-server").kill()
        first.until("Redis stopped")
        wait_until(lambda: run(search, query).code == 0)
        assert run(search, query).json == expected
        token = run("token").out.strip()
        assert f"{settings['EMDEX_URL']}/?token={token}" in welcome
        started = psutil.Process(first.process.pid).children()
        next(child for child in started if "serve" in child.cmdline()).kill()
        first.until("gateway stopped")
        wait_until(lambda: run(search, query).code == 0)
        assert run("token").out.strip() == token
        assert first.end(signal.SIGINT) == 0

    given = {
        "EMDEX_API_KEY": "one,two",
        "EMDEX_SOURCES": str(tmp_path),
        "AWS_ACCESS_KEY_ID": "mine",
    }
    with up("--query-workers", "3", **given) as second:
        second.until("Ready")
        settings = source(monkeypatch)
        assert settings["AWS_ACCESS_KEY_ID"] == "mine"
        assert "key" in run(search, query).complaint
        monkeypatch.setenv("EMDEX_API_KEY", "one,two")
        assert run(search, query).json == expected
        assert run("index animals --json").json["unchanged"] == len(chosen)
        with emdex.open(settings["EMDEX_URL"], "two") as library:
            status = library.status()
        assert sum(worker.role == "query" for worker in status.workers) == 3
        assert status.sources == ["s3://pictures", str(tmp_path)]
        assert second.end(signal.SIGTERM) == 0

    monkeypatch.setenv("EMDEX_S3_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    with up() as third:
        third.until("lies in its own MinIO")


def second_up(*options):
    ran = subprocess.run([*EMDEX, "up", *options], capture_output=True, text=True, timeout=60)
    assert ran.returncode == 1
    (line,) = ran.stderr.splitlines()
    return line


@pytest.mark.parametrize(("number", "children"), [(signal.SIGHUP, 2), (signal.SIGKILL, 5)])
def test_nothing_outlives_a_start_that_is_cut_short(number, children):
    with up() as starting:
        wait_until(lambda: len(starting.children()) >= children, 120, "the first children")
        if number == signal.SIGKILL:  # by then the watchdog has heard of every child
            gateway = Path("emdex-data/cluster/logs/gateway.log")
            wait_until(lambda: gateway.exists() and gateway.read_text(), 120, "the gateway")
        assert starting.end(number) in (0, -signal.SIGKILL)


def test_a_port_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in second_up("--port", str(taken.getsockname()[1]))


def test_upload_needs_an_endpoint(run, photos):
    assert "EMDEX_S3_ENDPOINT" in run("upload photos s3://pictures").complaint
