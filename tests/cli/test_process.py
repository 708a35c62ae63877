"""What only a process of its own can show: imports, signals, pipes and terminals."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import psutil

import emdex
from emdex_services.runtime.process import free_port
from emdex_services.runtime.servers import RedisServer
from tests.deployments import EMDEX
from tests.pictures import png, texture


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", *EMDEX[1:], "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "numpy", "pydantic", "rich", "PIL", "flask", "redis"}


def test_a_search_loads_no_compiler_and_nothing_that_only_materials_need(shop, photos):
    command = [sys.executable, "-X", "importtime", *EMDEX[1:], "search", "shop"]
    for _ in range(2):  # the first may compile
        ran = subprocess.run(
            [*command, next(photos.rglob("*.png"))], capture_output=True, text=True
        )
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert (ran.returncode, "numba" in imported) == (0, True)
    assert not imported & {"numba.typed.typeddict", "scipy.spatial", "minio", "redis"}


def test_an_absent_gateway_is_one_sentence(run):
    assert "does not answer" in run(f"collections --url http://127.0.0.1:{free_port()}").complaint


def test_a_closed_pipe_is_quiet(shop):
    reader, writer = os.pipe()
    os.close(reader)
    ran = subprocess.run(
        [*EMDEX, "metadata", "list", "shop"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert ran.stderr == b""


def test_a_terminal_shows_the_pace_and_ctrl_c_says_what_became_of_the_job(photos):
    (photos / "0.png").write_bytes(png(texture("noise", size=700)))
    for number in range(1, 3000):
        (photos / f"{number}.png").hardlink_to(photos / "0.png")
    screen, terminal = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "COLUMNS": "120", "EMDEX_CORES": "1"}
    command = [*EMDEX, "index", "rugs", "photos"]
    with subprocess.Popen(command, stderr=terminal, env=env, start_new_session=True) as process:
        os.close(terminal)
        shown = b""
        while b" left" not in shown:
            shown += os.read(screen, 4096)
        workers = psutil.Process(process.pid).children()
        os.killpg(process.pid, signal.SIGINT)
        with suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert process.returncode == 130
    assert b"images/s" in shown
    assert b"is cancelled" in shown
    assert b"Traceback" not in shown
    _, alive = psutil.wait_procs(workers, 10)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    with emdex.open("emdex-data") as library:
        assert [job.state for job in library.jobs()] == ["cancelled"]
        assert len(library.collection("rugs")) > 0


def test_a_job_that_no_worker_takes_says_so_and_outlives_ctrl_c(run, photos, tmp_path, monkeypatch):
    with RedisServer(tmp_path / "redis") as redis:
        monkeypatch.setenv("EMDEX_REDIS_URL", redis.url)
        command = [*EMDEX, "index", "rugs", "photos"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            notice = process.stderr.readline()
            process.send_signal(signal.SIGINT)
            farewell = process.stderr.read()
        assert "no index worker is running" in notice
        assert [job["state"] for job in run("jobs --json").json] == ["queued"]
        assert run("jobs cancel --json", farewell.split()[-1]).json["state"] == "cancelled"
