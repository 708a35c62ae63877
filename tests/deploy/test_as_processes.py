"""Each deployment's own commands, settings and probes, with only the addresses changed."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
import redis
import urllib3

import emdex
from emdex.settings import Settings
from emdex_services.cli.checks import examine_redis
from emdex_services.runtime.process import Process, free_port
from emdex_services.runtime.servers import program
from tests.deploy import containers
from tests.deployments import wait_until
from tests.pictures import sample_files
from tests.servers import Bucket, seaweed_ports


class Host:
    """Runs containers as processes, each port moved to a free one on loopback."""

    def __init__(self, folder, described, replaced, stack):
        self._folder, self._described, self._stack = folder, described, stack
        self.ports = {port: str(free_port()) for port in ("6379", "9000", "8000")}
        self._replaced = replaced
        self.processes = {}

    def moved(self, text):
        text = re.sub(r"\b0\.0\.0\.0$|\b(redis|s3)(?=:\d)", "127.0.0.1", text)
        text = re.sub(r"(?<![^:=])(6379|9000|8000)\b", lambda port: self.ports[port[0]], text)
        return re.sub(r"(?<![^=])/data\b", str(self._folder), text)

    def env(self, name):
        own = {
            k: self._replaced.get(k, self.moved(v)) for k, v in self._described[name].env.items()
        }
        folders = [Path(sys.executable).parent, program("redis-server").parent, os.environ["PATH"]]
        numba = {k: v for k, v in os.environ.items() if k.startswith("NUMBA_")}
        return own | numba | {"PATH": os.pathsep.join(map(str, folders)), "HOME": str(self._folder)}

    def _command(self, arguments):
        command = list(map(self.moved, arguments))
        if command[0] == "redis-server":
            command += ["--bind", "127.0.0.1", "--port", self.ports["6379"], "--dir", self._folder]
        if command[0] == "weed":
            command = [program("weed"), *command[1:], *seaweed_ports()]
        if command[0] == "wget":  # the image has it, and this machine need not
            command = ["curl", "--fail", command[-1]]
        if command[0] == "redis-cli":
            command[1:1] = ["-p", self.ports["6379"]]
        return command

    def start(self, *names):
        for name in names:
            entrypoint = {"redis": [], "s3": ["weed"]}.get(name, ["emdex"])
            command = self._command(entrypoint + self._described[name].arguments)
            process = Process(name, command, self._folder / f"{name}.log", self.env(name))
            self.processes[name] = process.start()
            self._stack.callback(process.kill)

    def healthy(self, name):
        assert self.processes.get(name) is None or self.processes[name].running, name
        return all(
            subprocess.run(self._command(probe), env=self.env(name), capture_output=True).returncode
            == 0
            for probe in self._described[name].probes
        )

    def wait_for(self, *names):
        for name in names:
            wait_until(lambda name=name: self.healthy(name), 240, f"{name} in {self._folder}")


@pytest.mark.parametrize("read", [containers.of_compose, containers.of_kubernetes])
def test_it_indexes_a_bucket_and_answers_a_search(read, tmp_path, minio_server):
    secrets, replaced, s3 = containers.secrets_as_documented(tmp_path), {}, minio_server
    if read is containers.of_kubernetes:  # which leaves S3 to the operator
        secrets |= {"AWS_ACCESS_KEY_ID": s3.access_key, "AWS_SECRET_ACCESS_KEY": s3.secret_key}
        replaced["EMDEX_S3_ENDPOINT"] = s3.url
    described = read(secrets)

    with ExitStack() as stack:
        host = Host(tmp_path, described, replaced, stack)
        servers = described.keys() & {"redis", "s3"}
        host.start(*servers)
        host.wait_for(*servers)
        env = host.env("gateway")
        assert env["EMDEX_S3_ENDPOINT"].startswith("http://127.0.0.1:")
        keys = {"access_key": env["AWS_ACCESS_KEY_ID"], "secret_key": env["AWS_SECRET_ACCESS_KEY"]}
        bucket = Bucket(SimpleNamespace(url=env["EMDEX_S3_ENDPOINT"], **keys))
        bucket.name = env["EMDEX_SOURCES"].removeprefix("s3://")
        bucket.client.make_bucket(bucket.name)
        index = env["EMDEX_INDEX_URL"].removeprefix("s3://")
        if read is containers.of_kubernetes:  # SeaweedFS makes it at the first write
            bucket.client.make_bucket(index)
        assert urllib3.request("GET", f"{env['EMDEX_S3_ENDPOINT']}/{bucket.name}").status == 403

        host.start("gateway", "query-worker", "scheduler")
        for key, data in sample_files(each=1).items():
            bucket.put(key, data)
        host.wait_for("gateway", "query-worker")
        assert not host.healthy("index-worker")
        url = f"http://127.0.0.1:{host.ports['8000']}"
        library = stack.enter_context(emdex.open(url, secrets["EMDEX_API_KEY"]))
        rugs = library.create_collection("rugs", env["EMDEX_SOURCES"])
        job = rugs.index()

        (scaled,) = containers.manifests("ScaledObject")
        trigger = scaled["spec"]["triggers"][0]["metadata"]
        with redis.from_url(env["EMDEX_REDIS_URL"]) as client:
            assert client.llen(trigger["listName"]) > 0

        host.start(scaled["spec"]["scaleTargetRef"]["name"])
        assert job.wait().added == 4
        assert any(bucket.client.list_objects(index, recursive=True))
        host.wait_for("index-worker")
        assert rugs.search(emdex.Part(key="dots/0.png"), k=1)[0].key == "dots/0.png"
        assert {f.state for f in examine_redis(Settings(redis_url=env["EMDEX_REDIS_URL"]))} == {
            "ok"
        }

        assert host.processes.keys() == described.keys()
        services = [process for name, process in host.processes.items() if name not in servers]
        assert all(process.running for process in services)
        for process in services:
            os.kill(process.pid, signal.SIGTERM)
        wait_until(lambda: not any(process.running for process in services), 25, "a clean stop")
