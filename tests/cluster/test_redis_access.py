"""Redis over TLS, with a restricted user, and behind Sentinel through a failover."""

from contextlib import ExitStack, closing

import pytest
import redis
import trustme

from emdex import Part
from emdex.errors import Unavailable
from emdex.settings import Settings
from emdex.stores.redis import SPARE_BYTES, RedisStore
from emdex_services.cli.checks import examine_redis
from emdex_services.runtime.process import Process, free_port
from emdex_services.runtime.servers import RedisServer, program
from emdex_workers.connection import connect
from tests.answers import PROBE, counts
from tests.deployments import Cluster, wait_until
from tests.pictures import png, sample_files, write_files

PASSWORD = "p@ss/w:rd;#1"
QUOTED = "p%40ss%2Fw%3Ard%3B%231"


def tls_redis(folder):
    """A server with a TLS port beside its plain one, that port, and the CA's certificate."""
    key, certificate, port = folder / "key.pem", folder / "cert.pem", free_port()
    authority = trustme.CA()
    authority.cert_pem.write_to_path(certificate)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(key)
    options = ["--tls-port", str(port), "--tls-auth-clients", "no"]
    options += ["--tls-cert-file", str(key), "--tls-key-file", str(key)]
    return RedisServer(folder / "redis", password=PASSWORD, extra_args=options), port, certificate


def index_and_search(cluster, source):
    collection = cluster.library.create_collection("c", source=write_files(source, sample_files(1)))
    assert counts(collection.index().wait(60)) == {"added": 4}
    assert collection.search(Part(PROBE), k=1)[0].key == "dots/0.png"
    return collection


def test_tls_with_a_private_certificate(tmp_path, minio_server):
    server, port, certificate = tls_redis(tmp_path)
    url = f"rediss://:{QUOTED}@127.0.0.1:{port}/2"
    env = {"EMDEX_REDIS_URL": f"{url}?ssl_ca_certs={certificate}"}
    with Cluster(tmp_path, minio_server, [tmp_path], redis=server, env=env) as cluster:
        index_and_search(cluster, tmp_path / "pictures")
        untrusting = RedisStore(connect(Settings(redis_url=url)))
        with closing(untrusting), pytest.raises(Unavailable, match="certificate"):
            untrusting.now()
    logs = "".join(path.read_text() for path in tmp_path.glob("*.log"))
    assert PASSWORD not in logs
    assert QUOTED not in logs


def test_a_user_that_is_denied_info_and_config(tmp_path, minio_server):
    rules = ["on", ">secret", "~emdex:*", "+@all", "-@admin", "-@dangerous"]
    server = RedisServer(tmp_path / "redis", extra_args=["--user", "emdex", *rules])
    url = f"redis://emdex:secret@127.0.0.1:{server.port}/0"
    env = {"EMDEX_REDIS_URL": url}
    with (
        Cluster(tmp_path, minio_server, [tmp_path], redis=server, env=env) as cluster,
        redis.from_url(server.url) as admin,
    ):
        collection = index_and_search(cluster, tmp_path / "pictures")
        assert {finding.state for finding in examine_redis(Settings(redis_url=url))} == {
            "unchecked"
        }
        denied = {entry["object"] for entry in admin.acl_log(128)}
        assert denied == {"info"}

        admin.config_set("maxmemory", admin.info("memory")["used_memory"] + SPARE_BYTES // 2)
        write_files(tmp_path / "pictures", {"probe.png": png(PROBE)})
        job = collection.index().wait(60)
        assert job.state == "failed"
        assert "maxmemory" in job.error
        assert collection.search(Part(PROBE), k=1)[0].key == "dots/0.png"


def test_sentinel_failover(tmp_path, minio_server):
    master, port = RedisServer(tmp_path / "master", password=PASSWORD), free_port()
    follow = ["--replicaof", "127.0.0.1", str(master.port), "--masterauth", PASSWORD]
    replica = RedisServer(tmp_path / "replica", password=PASSWORD, extra_args=follow)
    (tmp_path / "sentinel.conf").write_text(
        f"bind 127.0.0.1\nport {port}\ndir {tmp_path}\nrequirepass watch\n"
        f"sentinel monitor main 127.0.0.1 {master.port} 1\n"
        f'sentinel auth-pass main "{PASSWORD}"\n'
        "sentinel down-after-milliseconds main 2000\n"
    )
    command = [program("redis-server"), tmp_path / "sentinel.conf", "--sentinel"]
    env = {
        "EMDEX_REDIS_URL": f"redis://:{QUOTED}@main/0",
        "EMDEX_REDIS_SENTINELS": f"127.0.0.1:{free_port()},127.0.0.1:{port}",
        "EMDEX_REDIS_SENTINEL_PASSWORD": "watch",
    }
    with ExitStack() as stack:
        primary = stack.enter_context(redis.Redis.from_url(stack.enter_context(master).url))
        primary.config_set("repl-diskless-sync-delay", 0)
        stack.enter_context(replica)
        wait_until(lambda: primary.wait(1, 100))
        stack.enter_context(Process("Sentinel", command, tmp_path / "sentinel.log"))
        cluster = stack.enter_context(
            Cluster(tmp_path, minio_server, [tmp_path], redis=master, env=env)
        )
        collection = index_and_search(cluster, tmp_path / "pictures")
        primary.set("replicated", 1)
        assert primary.wait(1, 5000) == 1

        master.kill()
        cluster.wait_for_workers()
        write_files(tmp_path / "pictures", {"probe.png": png(PROBE)})
        assert counts(collection.index().wait(60)) == {"added": 1, "unchanged": 4}
        assert collection.search(Part(PROBE), k=1)[0].key == "probe.png"
