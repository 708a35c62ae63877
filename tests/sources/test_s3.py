import json
import time

import numpy as np
import pytest
import trustme
import urllib3

from emdex.errors import BadSource, Unavailable, Withheld
from emdex.images.file import open_picture
from emdex.images.picture import Reading
from emdex.settings import Settings
from emdex.sources import open_source
from emdex.sources.s3_client import client
from emdex_services.runtime.servers import MinioServer
from tests.images.saving import tiff
from tests.servers import Bucket, use_bucket

PICTURE = b"\xff\xd8\xff..."


@pytest.fixture(params=["minio_server", "seaweed_server"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def bucket(server, monkeypatch):
    return use_bucket(server, monkeypatch)


def calls(source):
    return [
        source.check,
        lambda: list(source.list()),
        lambda: source.token("a"),
        lambda: source.read("a"),
    ]


def test_folder_markers_are_left_out(bucket):
    bucket.put("a/", b"")
    bucket.put("a/b.jpg", PICTURE)
    assert [key for key, _ in open_source(bucket.url, Settings()).list()] == ["a/b.jpg"]
    assert client(Settings()) is client(Settings())


def test_a_region_is_fetched_by_ranges_of_one_version(minio_server, monkeypatch):
    bucket = use_bucket(minio_server, monkeypatch)
    noise = np.random.default_rng(0).integers(0, 256, (2048, 2048), np.uint8)
    bucket.put("scene.tif", tiff(noise, tile=(256, 256)))
    source, lengths = open_source(bucket.url, Settings()), []
    get = client(Settings()).get_object

    def counted(*arguments):
        response = get(*arguments)
        lengths.append(int(response.headers["Content-Length"]))
        return response

    monkeypatch.setattr(client(Settings()), "get_object", counted)
    with source.open("scene.tif") as file:
        picture = open_picture(file, Reading(reduction=1, tile=512))
        assert (picture.read(box=(900, 800, 200, 200)).pixels == noise[800:1000, 900:1100]).all()
        assert len(lengths) == 2
        assert sum(lengths) < noise.size / 10
        for replacement in tiff(255 - noise, tile=(256, 256)), tiff(noise[:9]):
            bucket.put("scene.tif", replacement)
            with pytest.raises(Withheld, match="replaced"):
                picture.read(box=(0, 1800, 200, 200))


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("AWS_ACCESS_KEY_ID", "hunter2", "does not know the access key"),
        ("AWS_SECRET_ACCESS_KEY", "hunter2", "secret key is wrong"),
        ("AWS_SECRET_ACCESS_KEY", "", "no usable access key"),
        ("AWS_ACCESS_KEY_ID", "", "access is denied"),
    ],
)
def test_wrong_keys_are_named_but_not_shown(bucket, monkeypatch, variable, value, reason):
    monkeypatch.setenv(variable, value)
    for call in calls(open_source(bucket.url, Settings())):
        with pytest.raises(BadSource, match=reason) as caught:
            call()
        assert "hunter2" not in str(caught.value)


def test_a_public_bucket_needs_no_key(bucket, monkeypatch):
    bucket.put("a.jpg", PICTURE)
    rule = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:GetObject"],
        "Resource": [f"arn:aws:s3:::{bucket.name}/*"],
    }
    policy = {"Version": "2012-10-17", "Statement": [rule]}
    bucket.client.set_bucket_policy(bucket.name, json.dumps(policy))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert open_source(bucket.url, Settings()).read("a.jpg") == PICTURE


def write_credentials(path, access_key, secret_key):
    path.write_text(
        f"[default]\naws_access_key_id={access_key}\naws_secret_access_key={secret_key}\n"
    )


def test_a_credentials_file_counts_only_when_named(bucket, server, monkeypatch, tmp_path):
    write_credentials(tmp_path / "credentials", server.access_key, server.secret_key)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(BadSource, match="denied"):
        open_source(bucket.url, Settings()).check()
    assert list(open_source(bucket.url, Settings(s3_credentials="env,aws-config")).list()) == []


def test_a_rewritten_credentials_file_counts_at_once(bucket, server, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(file := tmp_path / "credentials"))
    write_credentials(file, "withdrawn", server.secret_key)
    source = open_source(bucket.url, Settings(s3_credentials="aws-config"))
    with pytest.raises(BadSource, match="does not know the access key"):
        source.check()
    file.write_text("[defa")
    with pytest.raises(BadSource, match="no usable access key"):
        source.check()
    write_credentials(file, server.access_key, server.secret_key)
    bucket.put("a.jpg", PICTURE)
    assert source.read("a.jpg") == PICTURE


def test_one_denied_object_is_withheld(bucket, monkeypatch):
    for key in "open.jpg", "closed.jpg", "closed.jpg.bak":
        bucket.put(key, PICTURE + key.encode())
    bucket.publish("open.jpg")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    source = open_source(bucket.url, Settings())
    assert source.read("open.jpg").startswith(PICTURE)
    assert source.token("closed.jpg") == dict(source.list())["closed.jpg"]
    assert source.token("closed") is None
    with pytest.raises(Withheld, match="denied"):
        source.read("closed.jpg")


def test_wrong_settings_say_which(bucket, server, tmp_path):
    address = server.url.removeprefix("http://")
    for wrong, reason in [
        ({"s3_credentials": "vault"}, "EMDEX_S3_CREDENTIALS names 'vault'"),
        ({"s3_region": "eu west"}, "'eu west' is not a region"),
        ({"s3_endpoint": address}, "must be a URL"),
        ({"s3_endpoint": f"http://me:hunter2@{address}"}, "must be a URL"),
        ({"s3_endpoint": f"https://{address}", "s3_ca_file": tmp_path / "no"}, "PEM"),
    ]:
        with pytest.raises(BadSource, match=reason):
            open_source(bucket.url, Settings(**wrong))


def test_a_private_ca_and_an_outage(tmp_path, monkeypatch):
    authority, ca_file = trustme.CA(), tmp_path / "ca.pem"
    authority.cert_pem.write_to_path(ca_file)
    certificate = authority.issue_cert("127.0.0.1")
    (tmp_path / "certs").mkdir()
    certificate.private_key_pem.write_to_path(tmp_path / "certs/private.key")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "certs/public.crt")
    with MinioServer(tmp_path) as server:
        bucket = Bucket(server, urllib3.PoolManager(ca_certs=str(ca_file)))
        bucket.put("a", PICTURE)
        for name, value in bucket.env.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(BadSource, match="EMDEX_S3_CA_FILE"):
            open_source(bucket.url, Settings()).check()
        source = open_source(bucket.url, Settings(s3_ca_file=ca_file))
        assert source.read("a") == PICTURE

        server.kill()
        started = time.monotonic()
        for call in calls(source):
            with pytest.raises(Unavailable):
                call()
        assert time.monotonic() - started < 5
        server.start()
        assert source.read("a") == PICTURE
