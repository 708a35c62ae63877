"""Fixtures that give tests a real Redis and real S3 servers: MinIO and SeaweedFS."""

import io
import json
import os
import secrets
import uuid

import pytest
import urllib3
from minio import Minio

from emdex_services.runtime.process import LOOPBACK, Process, free_port
from emdex_services.runtime.servers import MinioServer, RedisServer, program


def seaweed_ports():
    """Flags that move every port but S3's own to a free one."""
    names = [
        f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")
    ]
    return [f"-{name}={free_port()}" for name in (*names, "s3.port.grpc")]


class SeaweedServer(Process):
    """The S3 server of the compose file, on loopback."""

    def __init__(self, folder):
        self.access_key, self.secret_key = secrets.token_hex(8), secrets.token_hex(16)
        port = free_port()
        self.url = f"http://{LOOPBACK}:{port}"
        command = [program("weed"), "server", f"-dir={folder}", f"-ip={LOOPBACK}", *seaweed_ports()]
        command += ["-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=8"]
        command += ["-volume.max=1000", "-s3", f"-s3.port={port}", "-s3.port.iceberg=0"]
        env = {
            "PATH": os.defpath,
            "HOME": str(folder),
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
        }
        super().__init__("SeaweedFS", command, folder / "weed.log", env, self._answers)

    def _answers(self):
        try:
            return urllib3.request("GET", f"{self.url}/healthz", retries=False).status == 200
        except urllib3.exceptions.HTTPError:
            return False


class Bucket:
    """A new, empty bucket. `env` is what a process needs to reach it."""

    def __init__(self, server, http_client=None):
        self.name = f"test-{uuid.uuid4().hex[:12]}"
        self.url = f"s3://{self.name}"
        self.env = {
            "EMDEX_S3_ENDPOINT": server.url,
            "AWS_ACCESS_KEY_ID": server.access_key,
            "AWS_SECRET_ACCESS_KEY": server.secret_key,
        }
        scheme, _, host = server.url.partition("://")
        self.client = Minio(
            host,
            server.access_key,
            server.secret_key,
            secure=scheme == "https",
            region="us-east-1",
            http_client=http_client,
        )
        self.client.make_bucket(self.name)

    def put(self, key, data):
        self.client.put_object(self.name, key, io.BytesIO(data), len(data))

    def publish(self, keys="*"):
        """Let anyone list the bucket, and read these keys."""
        arn = f"arn:aws:s3:::{self.name}"
        rules = [
            {"Effect": "Allow", "Principal": "*", "Action": [action], "Resource": [resource]}
            for action, resource in (("s3:ListBucket", arn), ("s3:GetObject", f"{arn}/{keys}"))
        ]
        policy = {"Version": "2012-10-17", "Statement": rules}
        self.client.set_bucket_policy(self.name, json.dumps(policy))

    def remove(self, key):
        self.client.remove_object(self.name, key)


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    with MinioServer(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def seaweed_server(tmp_path_factory):
    server = SeaweedServer(tmp_path_factory.mktemp("seaweed")).start()
    yield server
    server.kill()


def use_bucket(server, monkeypatch):
    """A new bucket, with its settings in the environment in place of any others."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "EMDEX_S3_"))]:
        monkeypatch.delenv(name)
    bucket = Bucket(server)
    for name, value in bucket.env.items():
        monkeypatch.setenv(name, value)
    return bucket


@pytest.fixture
def bucket(minio_server, monkeypatch):
    return use_bucket(minio_server, monkeypatch)
