"""One fault stays where it is."""

import subprocess
import sys
import threading
import time

import pytest

import emdex
from emdex.api import cataloguing
from emdex.errors import Corrupt
from emdex.executors import local
from emdex.index.collection import manifest_name, read_snapshot, record_name
from tests.answers import PROBE, answers, counts
from tests.pictures import png, write_files

# A limit on the size of files, which the workers inherit, is a full disk that needs no root.
FULL_DISK = """
import resource, sys, emdex
with emdex.open(sys.argv[1]) as library:
    collection = library.collection("c")
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
    job = collection.index().wait(60)
    print(job.state, job.error)
"""


@pytest.mark.parametrize("part", ["record", "manifest", "lost manifest"])
def test_a_damaged_collection_breaks_no_other_and_can_be_deleted(
    embedded, source, monkeypatch, part
):
    monkeypatch.setattr(local, "_REBALANCE_SECONDS", 0)
    sound, damaged = (embedded.create_collection(name, source) for name in ("sound", "damaged"))
    for collection in (sound, damaged):
        collection.index().wait()
    expected, store = answers(sound), embedded.backend.store
    ids = {name: read_snapshot(store, name).record.id for name in ("sound", "damaged")}
    name = record_name("damaged") if part == "record" else manifest_name(ids["damaged"])
    store.commit({}, {name: None if part == "lost manifest" else store.read([name])[0][:-1]})

    embedded.backend.tick()
    assert answers(sound) == expected
    assert counts(sound.index().wait()) == {"unchanged": 16}
    assert [collection.name for collection in embedded.collections()] == ["damaged", "sound"]
    with pytest.raises(Corrupt):
        damaged.search(emdex.Part(PROBE))
    assert "restore" in damaged.verify()[0]
    embedded.collection("damaged").delete()
    assert {name.split("/")[1] for name in store.names("data/")} == {ids["sound"]}
    assert embedded.create_collection("damaged", source).index().wait().added == 16


def test_a_full_disk_fails_the_job_with_the_cause(tmp_path, source):
    with emdex.open(tmp_path / "index") as library:
        library.create_collection("c", source)
    command = [sys.executable, "-c", FULL_DISK, tmp_path / "index"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.stdout.startswith("failed the disk of"), ended.stderr
    with emdex.open(tmp_path / "index") as library:
        assert library.collection("c").index().wait(60).state == "succeeded"
        assert len(library.collection("c")) == 16


def test_a_large_write_of_metadata_gets_its_turn_among_small_ones(library, source):
    collection, done, small = library.create_collection("c", source), threading.Event(), []
    collection.index().wait()

    def stream():
        deadline = time.monotonic() + 60
        while not done.is_set() and time.monotonic() < deadline:
            small.append(collection.set_metadata({"dots/0.png": {"n": len(small)}}))

    (thread := threading.Thread(target=stream)).start()
    collection.set_metadata(
        {f"{n}.png": {"lot": n} for n in range(20_000)} | {"dots/0.png": {"lot": 1}}
    )
    assert thread.is_alive()
    done.set()
    thread.join()
    (image,) = collection.images("dots/0")
    assert image.metadata == {"lot": 1, "n": len(small) - 1}


def test_listing_skips_nothing_when_the_index_changes_between_pages(library, source, monkeypatch):
    monkeypatch.setattr(cataloguing, "MAX_PAGE", 4)
    monkeypatch.setattr(cataloguing, "MAX_KEY_PAGE", 4)
    collection = library.create_collection("c", source)
    collection.index().wait()
    keys, images = collection.keys(), collection.images()
    first = [next(images).key for _ in range(4)]
    for key in first[:3]:
        (source / key).unlink()
    write_files(source, {"a.png": png(PROBE)})
    collection.index().wait()
    assert first + [image.key for image in images] == keys == sorted(set(keys))
    assert len(keys) == 16


def test_a_schedule_of_six_fields_is_refused_by_name(library, source):
    collection = library.create_collection("c", source)
    with pytest.raises(emdex.EmdexError, match="six"):
        collection.schedule("0 0 3 * * *")
    assert collection.schedule("@daily").next_run.hour == 0
