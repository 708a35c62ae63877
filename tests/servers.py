"""Fixtures that give tests a real Redis and a real MinIO."""

import io
import uuid

import pytest
from minio import Minio

from emdex_services.servers import MinioServer, RedisServer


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


@pytest.fixture
def bucket(minio_server, monkeypatch):
    bucket = Bucket(minio_server)
    for name, value in bucket.env.items():
        monkeypatch.setenv(name, value)
    for name in ("AWS_SESSION_TOKEN", "EMDEX_S3_CREDENTIALS", "EMDEX_S3_REGION"):
        monkeypatch.delenv(name, raising=False)
    return bucket
