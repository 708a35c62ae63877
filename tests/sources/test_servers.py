"""The local Redis and MinIO that `emdex up` and these tests run on."""

import sys

import psutil
import pytest
import redis

from emdex.errors import Unavailable
from emdex_services.runtime.process import Process
from emdex_services.runtime.servers import RedisServer


def test_redis_keeps_its_data_through_a_kill(tmp_path):
    with (
        RedisServer(tmp_path / 'my "data"', password='p@ss "word"/#') as server,
        redis.from_url(server.url) as connection,
    ):
        assert connection.config_get("maxmemory-policy", "appendfsync") == {
            "maxmemory-policy": "noeviction",
            "appendfsync": "always",
        }
        connection.set("a", "b")
        server.kill()
        connection.close()
        server.start()
        assert connection.get("a") == b"b"


def test_servers_listen_on_loopback_and_show_no_secret(redis_server, minio_server):
    for server, secret in (
        (redis_server, redis_server.password),
        (minio_server, minio_server.secret_key),
    ):
        process = psutil.Process(server.pid)
        hosts = {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
        assert hosts - {"::1"} == {"127.0.0.1"}
        assert secret not in " ".join(process.cmdline()) + server.log.read_text()
    with redis.Redis("127.0.0.1", redis_server.port) as stranger, pytest.raises(redis.RedisError):
        stranger.ping()


def test_a_taken_port_is_an_error(redis_server, tmp_path):
    with pytest.raises(Unavailable, match="in use"):
        RedisServer(tmp_path, redis_server.port).start()


def test_a_program_that_dies_says_why(tmp_path):
    command = [sys.executable, "-c", "raise SystemExit('no room')"]
    with pytest.raises(Unavailable, match="worker did not start: no room"):
        Process("worker", command, tmp_path / "log", ready=lambda: False).start()


def test_stopping_leaves_no_descendant(tmp_path):
    log = tmp_path / "log"
    with Process("shell", ["sh", "-c", "sleep 100 & echo $!; wait"], log, ready=log.read_text):
        child = psutil.Process(int(log.read_text()))
    _, alive = psutil.wait_procs([child], timeout=0.5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
