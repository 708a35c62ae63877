import json
import shutil
import socket
from datetime import timedelta

import pytest
import redis
from typer.testing import CliRunner

import emdex
from emdex.api.library import Library
from emdex.settings import Settings
from emdex.stores.embedded import BLOB_FOLDER
from emdex_services.__main__ import app
from emdex_services.cli import checks
from emdex_services.runtime.servers import RedisServer
from emdex_workers.executor import open_cluster
from tests.pictures import sample_files, write_files


def troubles(library):
    found = [f for f in checks.examine(library) if f.state in ("warning", "fault")]
    assert all(finding.fix for finding in found)
    return {finding.check: finding.state for finding in found}


def test_it_follows_a_collection_through_its_troubles(library, tmp_path, monkeypatch):
    source = write_files(tmp_path / "pictures", sample_files(each=1))
    rugs = library.create_collection("rugs", source)
    assert troubles(library) == {"rugs: index": "warning"}
    rugs.index().wait()
    rugs.schedule("0 3 1 1 *")
    assert troubles(library) == {}

    rugs.update(methods=["haar"])
    assert troubles(library) == {"rugs: index": "warning"}

    shutil.rmtree(source)
    assert rugs.index().wait().state == "failed"
    monkeypatch.setattr(checks, "OVERDUE", timedelta(days=-367))
    names = ("rugs: source", "rugs: index", "rugs: schedule")
    assert troubles(library) == dict.fromkeys(names, "fault")


def test_cached_thumbnails_do_not_hide_a_lost_source(library, tmp_path):
    source = write_files(tmp_path / "pictures", sample_files(each=1))
    rugs = library.create_collection("rugs", source)
    rugs.index().wait()
    first = rugs.keys()[0]
    for side in range(16, 256):
        rugs.thumbnail(first, side)

    (source / first).unlink()
    assert troubles(library) == {"rugs: source": "warning"}
    shutil.rmtree(source)
    assert troubles(library) == {"rugs: source": "fault"}


def test_it_checks_a_source_that_was_never_indexed(library, tmp_path):
    source = write_files(tmp_path / "pictures", sample_files(each=1))
    library.create_collection("rugs", source)
    shutil.rmtree(source)
    assert troubles(library) == {"rugs: source": "fault", "rugs: index": "warning"}


def test_the_command_fails_on_damaged_data(tmp_path):
    source, data = write_files(tmp_path / "pictures", sample_files(each=1)), tmp_path / "data"
    with emdex.open(data) as library:
        library.create_collection("rugs", source).index().wait()
    sound = CliRunner().invoke(app, ["doctor", "--data", str(data)])
    assert (sound.exit_code, sound.stdout.splitlines()[-1]) == (0, "0 faults, 0 warnings")

    blob = next((data / BLOB_FOLDER).glob("*/*"))
    value = blob.read_bytes()
    blob.write_bytes(value[:-1] + bytes([value[-1] ^ 1]))
    damaged = CliRunner().invoke(app, ["doctor", "--data", str(data), "--json"])
    report = json.loads(damaged.stdout)
    assert (damaged.exit_code, report["healthy"]) == (1, False)
    assert [f["check"] for f in report["findings"] if f["state"] == "fault"] == ["rugs: checksums"]


def test_a_gateway_that_does_not_answer_is_a_fault():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with emdex.open(f"http://127.0.0.1:{silent.getsockname()[1]}") as library:
            assert troubles(library) == {"library": "fault"}


@pytest.fixture
def own_redis(tmp_path):
    with RedisServer(tmp_path / "redis") as server, redis.from_url(server.url) as client:
        yield server, client


@pytest.mark.parametrize(
    ("rule", "states"),
    [("-config", ["unchecked", "ok", "warning"]), ("-info", ["unchecked"] * 3)],
)
def test_what_redis_does_not_show_is_unchecked(own_redis, rule, states):
    server, client = own_redis
    client.execute_command("ACL", "SETUSER", "default", rule)
    assert [f.state for f in checks.examine_redis(Settings(redis_url=server.url))] == states


def test_it_checks_redis_workers_and_allowed_sources(own_redis, bucket):
    server, client = own_redis
    with Library(open_cluster(Settings(redis_url=server.url, sources=[bucket.url]))) as library:
        idle = {"index workers": "fault", "query workers": "fault"}
        assert troubles(library) == idle | {"redis memory": "warning"}
        client.config_set("maxmemory", "1gb")
        assert troubles(library) == idle

        client.config_set("appendfsync", "everysec", "maxmemory-policy", "volatile-lru")
        assert troubles(library) == idle | {
            "redis durability": "warning",
            "redis eviction": "warning",
        }

        client.setrange("ballast", 20 << 20, "x")  # a large SET also fills buffers, for a moment
        nearly_full = int(client.info("memory")["used_memory"] * 1.1)
        client.config_set("maxmemory", nearly_full, "maxmemory-policy", "allkeys-lru")
        client.config_set("appendonly", "no")
        bucket.client.remove_bucket(bucket.name)
        names = ("redis durability", "redis eviction", "redis memory", "EMDEX_SOURCES")
        assert troubles(library) == idle | dict.fromkeys(names, "fault")

        server.kill()
        assert troubles(library) == {"library": "fault"}
