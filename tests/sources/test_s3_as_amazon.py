"""What Amazon's S3 does and MinIO does not, added by a proxy in front of MinIO."""

import json
from datetime import UTC, datetime, timedelta

import pytest
import urllib3
from minio.credentials import AssumeRoleProvider

import emdex
from emdex.errors import BadSource, Unavailable, Withheld
from emdex.settings import Settings
from emdex.sources import open_source
from emdex.sources.s3_client import signing_region
from tests.answers import PROBE, counts
from tests.pictures import png
from tests.sources.loopback import forward, refusal, serving

PICTURE = b"\xff\xd8\xff..."


def test_a_listing_goes_on_from_the_page_that_failed(bucket, minio_server, monkeypatch):
    keys = [f"{number}.jpg" for number in range(5)]
    for key in keys:
        bucket.put(key, PICTURE)
    bucket.publish()
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")  # a signature would not allow for smaller pages
    faults = {
        2: refusal(503, "SlowDown"),
        3: refusal(500, "InternalError"),
        5: (503, {"Content-Type": "text/html"}, b"<html>"),
    }
    asked = []

    def answer(request):
        asked.append(request.path)
        small = request.path.replace("max-keys=1000", "max-keys=2")
        return faults.get(len(asked)) or forward(request, minio_server, small)

    with serving(answer) as url:
        assert [key for key, _ in open_source(bucket.url, Settings(s3_endpoint=url)).list()] == keys
    assert [asked.index(path) for path in asked] == [0, 1, 1, 1, 4, 4]


@pytest.mark.parametrize(
    ("failing", "fault", "error", "reason"),
    [
        ("a.jpg", (500, "InternalError"), Withheld, "fails to read the object"),
        ("a.jpg", (403, "InvalidObjectState"), Withheld, "archived"),
        ("a.jpg", (503, "SlowDown"), Unavailable, "not ready"),
        ("", (403, "AccessDenied"), BadSource, "access is denied"),
        ("", (400, "ExpiredToken"), Unavailable, "credentials have expired"),
    ],
)
def test_an_objects_trouble_is_told_from_the_sources(
    bucket, minio_server, failing, fault, error, reason
):
    def answer(request):
        fails = request.path.partition("?")[0].endswith(failing)
        return refusal(*fault) if fails else forward(request, minio_server)

    bucket.put("a.jpg", PICTURE)
    with serving(answer) as url, pytest.raises(error, match=reason):
        open_source(bucket.url, Settings(s3_endpoint=url)).read("a.jpg")


def test_keys_with_an_empty_name_are_indexed(bucket, minio_server, monkeypatch, tmp_path):
    def answer(request):  # MinIO holds `a//b` as `a/EMPTY/b`
        path = request.path.replace("//", "/EMPTY/").replace("%2F%2F", "%2FEMPTY%2F")
        status, headers, body = forward(request, minio_server, path)
        return status, headers, body.replace(b"/EMPTY/", b"//")

    for name in "2024/EMPTY/a.png", "EMPTY/b.png", r"\x2fb.png":
        bucket.put(f"photos/{name}", png(PROBE))
    bucket.publish()
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    keys = ["2024//a.png", r"\x2fb.png", r"\x5cx2fb.png"]
    with serving(answer) as url:
        monkeypatch.setenv("EMDEX_S3_ENDPOINT", url)
        with emdex.open(tmp_path) as library:
            photos = library.create_collection("photos", f"{bucket.url}/photos")
            assert counts(photos.index(keys=keys[:2]).wait(120)) == {"added": 2}
            assert counts(photos.index().wait(120)) == {"added": 1, "unchanged": 2}
            assert sorted(photos.keys()) == keys
            assert photos.thumbnail(keys[0], 32) == photos.thumbnail(keys[1], 32)


def test_a_roles_credentials_are_renewed_as_they_expire(bucket, minio_server, monkeypatch):
    lives, issued, used = [timedelta(seconds=1), timedelta(hours=1)], [], []

    def issue(request):  # as the agent beside a container does
        with urllib3.PoolManager() as pool:
            keys = AssumeRoleProvider(
                sts_endpoint=minio_server.url,
                access_key=minio_server.access_key,
                secret_key=minio_server.secret_key,
                http_client=pool,
            ).retrieve()
        issued.append(keys.session_token)
        role = {
            "AccessKeyId": keys.access_key,
            "SecretAccessKey": keys.secret_key,
            "Token": keys.session_token,
            "Expiration": f"{datetime.now(UTC) + lives.pop(0):%Y-%m-%dT%H:%M:%SZ}",
        }
        return 200, {}, json.dumps(role).encode()

    def answer(request):
        used.append(request.headers["X-Amz-Security-Token"])
        return forward(request, minio_server)

    bucket.put("a.jpg", PICTURE)
    with serving(issue) as agent, serving(answer) as url:
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent)
        source = open_source(bucket.url, Settings(s3_endpoint=url, s3_credentials="iam"))
        assert [source.read("a.jpg") for _ in range(3)] == [PICTURE] * 3
    first, second = issued
    assert used == [first, second, second]
    assert first != second


@pytest.mark.parametrize(
    ("setting", "endpoint", "variables", "region"),
    [
        (None, None, {}, "us-east-1"),
        (None, None, {"AWS_DEFAULT_REGION": "eu-north-1"}, "eu-north-1"),
        (None, None, {"AWS_DEFAULT_REGION": "eu-north-1", "AWS_REGION": "us-west-2"}, "us-west-2"),
        (None, "https://s3.amazonaws.com", {"AWS_REGION": "us-west-2"}, "us-west-2"),
        (None, "https://s3.eu-west-3.amazonaws.com", {"AWS_REGION": "us-west-2"}, "eu-west-3"),
        (None, "https://s3-fips.dualstack.us-gov-east-1.amazonaws.com", {}, "us-gov-east-1"),
        (None, "https://s3.us-west-004.example.com", {}, "us-west-004"),
        (None, "https://s3.example.com:9000", {}, "us-east-1"),
        ("auto", "https://s3.eu-west-3.example.com", {"AWS_REGION": "us-west-2"}, "auto"),
    ],
)
def test_the_most_specific_region_wins(monkeypatch, setting, endpoint, variables, region):
    for name in "AWS_REGION", "AWS_DEFAULT_REGION":
        monkeypatch.setenv(name, variables.get(name, ""))
    assert signing_region(Settings(s3_region=setting, s3_endpoint=endpoint)) == region


def test_requests_are_signed_for_that_region(bucket, minio_server, monkeypatch):
    signatures = []

    def answer(request):
        signatures.append(request.headers["Authorization"])
        return forward(request, minio_server)

    monkeypatch.setenv("AWS_REGION", "eu-west-3")
    with serving(answer) as url:
        open_source(bucket.url, Settings(s3_endpoint=url)).check()
    (signature,) = signatures
    assert "/eu-west-3/s3/" in signature
