"""The embedded deployment as scripts use it, killed ones included."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

import emdex
from emdex.emd import compiling
from emdex.errors import Conflict, Corrupt, StillRunning, Unavailable
from emdex.executors import pool
from emdex.index.manifest import Manifest
from emdex.search.warming import STAGES, load_kernels
from emdex.stores.transaction import read_record
from emdex_services.runtime.process import free_port
from tests.answers import PROBE, answers, counts, fresh_answers
from tests.deployments import wait_until
from tests.pictures import SLOW

SCRIPT = """
import sys, emdex
print("top level ran")
library = emdex.open(sys.argv[1])
job = library.create_collection("c", source=sys.argv[2], exist_ok=True).index()
if sys.argv[3] == "wait":
    print(job.wait().added)
"""

ALWAYS_MISSING = """
from emdex.emd import compiling, jit
load = jit._Cache.load_overload
jit._Cache.load_overload = lambda *given: compiling.announce() or load(*given)
"""


def start_script(tmp_path, source, ending="wait"):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py", tmp_path / "index", source, ending]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, text=True, start_new_session=True, **pipes)


def test_a_script_needs_no_main_guard_and_another_process_can_search_meanwhile(tmp_path, slow):
    load_kernels()
    with start_script(tmp_path, slow) as script, emdex.open(tmp_path / "index") as library:
        (collection,) = wait_until(library.collections)
        sizes = []
        while script.poll() is None:
            found = [hit.key for hit in collection.search(emdex.Part(PROBE), k=1000)]
            assert len(set(found)) == len(found)
            sizes.append(len(found))
        assert script.stdout.read() == f"top level ran\n{SLOW}\n"
        assert sizes == sorted(sizes)
        assert any(0 < size < SLOW for size in sizes)
        assert len(collection) == SLOW


def test_a_script_that_does_not_wait_exits_quietly_and_its_job_can_be_taken_up(tmp_path, source):
    with start_script(tmp_path, source, "leave") as script:
        assert script.communicate(timeout=60)[0] == "top level ran\n"
    with emdex.open(tmp_path / "index") as library:
        assert counts(next(library.jobs()).wait(60)) == {"added": 16}


def test_a_killed_process_loses_nothing(tmp_path, slow):
    with start_script(tmp_path, slow) as script, emdex.open(tmp_path / "index") as library:
        (collection,) = wait_until(library.collections)
        wait_until(lambda: len(collection))
        os.killpg(script.pid, signal.SIGKILL)
        (job,) = library.jobs()
        assert job.state == "running"
        assert counts(job.wait(60)) == {"added": SLOW}
        assert answers(collection) == fresh_answers(tmp_path / "fresh", slow)


def test_closing_pauses_a_job_and_the_next_library_goes_on(tmp_path, slow):
    with emdex.open(tmp_path / "index") as library:
        job = library.create_collection("c", source=slow).index()
        with pytest.raises(StillRunning):
            job.wait(0)
        wait_until(lambda: job.refresh().done)
    with emdex.open(tmp_path / "index") as library:
        assert counts(library.job(job.id).wait(60)) == {"added": SLOW}


def test_killed_workers_cost_no_file(embedded, slow):
    job = embedded.create_collection("c", source=slow).index()
    wait_until(lambda: job.refresh().done)
    workers = [
        process
        for process in psutil.process_iter(["ppid", "cmdline"])  # which passes over the dead
        if process.info["ppid"] == os.getpid() and "LokyProcess" in str(process.info["cmdline"])
    ]
    assert workers
    for worker in workers:
        worker.kill()
    assert counts(job.wait(60)) == {"added": SLOW}


def test_workers_that_find_a_kernel_missing_share_the_compiling_and_go_on(
    tmp_path, source, monkeypatch
):
    (tmp_path / "sitecustomize.py").write_text(ALWAYS_MISSING)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert len(STAGES) == pool._STAGES
    heard = []
    with compiling.listening(lambda: heard.append(1)), emdex.open(tmp_path / "index") as library:
        assert counts(library.create_collection("c", source).index().wait(240)) == {"added": 16}
    assert heard == [1]


def test_damage_is_reported_and_never_searched(embedded, source):
    collection = embedded.create_collection("c", source=source)
    collection.index().wait()
    store = embedded.backend.store
    name = next(name for name in store.names("data/") if name.endswith("/texture"))
    (value,) = store.read([name])
    store.commit({}, {name: value[:-40] + bytes(20) + b"\1" * 20})
    assert "checksum" in collection.verify()[0]
    with pytest.raises(Corrupt, match="checksum"):
        collection.search(emdex.Part(PROBE))
    collection.delete()
    assert store.names("data/") == store.names("trash/") == []


def test_an_unreachable_gateway_is_one_sentence():
    with pytest.raises(Unavailable, match=r"does not answer: Connection refused$"):
        emdex.open(f"http://127.0.0.1:{free_port()}").collections()


def test_signatures_of_another_method_version_are_rebuilt_and_never_compared(embedded, source):
    collection = embedded.create_collection("c", source=source)
    collection.index().wait()
    expected, store = answers(collection), embedded.backend.store
    (name,) = (name for name in store.names("data/") if name.endswith("/manifest"))
    stored = json.loads(read_record(store, name, Manifest).model_dump_json())
    stored["live"]["recipe"]["methods"]["texture"]["version"] = 0
    store.commit({}, {name: Manifest(**stored).to_bytes()})
    assert collection.info().needs_rebuild
    with pytest.raises(Conflict, match="index the collection again"):
        collection.search(emdex.Part(PROBE))
    assert counts(collection.index().wait()) == {"updated": 16}
    assert answers(collection) == expected


def test_an_address_without_its_scheme_does_not_become_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(emdex.EmdexError, match="write http://localhost:8000 for a gateway"):
        emdex.open("localhost:8000")
    assert not list(tmp_path.iterdir())
