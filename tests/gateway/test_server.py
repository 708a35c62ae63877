"""What only a real process shows."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

import emdex
from emdex.errors import TooLarge
from emdex_services.runtime.servers import RedisServer
from tests.deployments import EMDEX, wait_until
from tests.gateway.serving import KEY, SEARCH_KEY, Gateway, environment

SEARCH = "/api/v1/collections/stock/search"
QUERY = b'{"parts": [{"key": "dots/0.png"}]}'


def scrape(gateway):
    families = text_string_to_metric_families(gateway.request("GET", "/metrics").data.decode())
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def begin_search(gateway):
    """A search whose body is still to come."""
    connection = http.client.HTTPConnection("127.0.0.1", gateway.port, timeout=30)
    connection.request("POST", SEARCH, None, {"X-API-Key": KEY, "Content-Length": len(QUERY)})
    return closing(connection)


def await_in_flight(gateway, count):
    wait_until(lambda: scrape(gateway)["emdex_searches_in_flight",] == count, 20, "searches")


def test_past_the_queue_depth_searches_are_refused_and_the_rest_goes_on(gateway):
    with ExitStack() as stack:
        held = [stack.enter_context(begin_search(gateway)) for _ in range(2)]
        await_in_flight(gateway, 2)
        refused = gateway.request("POST", SEARCH, body=QUERY)
        assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
        assert refused.json()["error"]["code"] == "busy"
        for path in ("/healthz", "/readyz", "/api/v1/jobs"):
            assert gateway.request("GET", path).status == 200
        held[0].send(QUERY)
        assert held[0].getresponse().status == 200
    await_in_flight(gateway, 0)  # the one that hung up gives its place back too


def test_an_upload_past_the_limit_is_told_so(gateway):
    with emdex.open(gateway.url, KEY) as library:
        stock = library.collection("stock")
        with pytest.raises(TooLarge, match="1 MB"):
            stock.search(emdex.Part(bytes(30 << 20)))
        assert len(stock) == 8
    unannounced = iter([QUERY, b" " * (2 << 20)])
    assert gateway.request("POST", SEARCH, body=unannounced).status == 413
    assert gateway.request("POST", SEARCH, body=iter([QUERY])).status == 200


def test_logs_are_json_with_request_ids_and_no_keys(gateway):
    named = gateway.request("POST", SEARCH, {"X-Request-ID": "shop-42"}, body=QUERY)
    odd = gateway.request("GET", f"/api/v1/status?key={SEARCH_KEY}", {"X-Request-ID": '"a b"'})
    job = gateway.request("POST", "/api/v1/collections/stock/index-jobs")
    with socket.create_connection(("127.0.0.1", gateway.port)) as connection:
        connection.sendall(f"GET / HTTP/1.1\r\nAuthorization Bearer {KEY}\r\n\r\n".encode())
        with http.client.HTTPResponse(connection) as malformed:
            malformed.begin()
            assert json.load(malformed)["error"]["code"] == "bad_request"

    def line(response):
        wanted = response.headers["X-Request-ID"]
        found = wait_until(lambda: [x for x in gateway.log_lines() if wanted in x.values()], 10)
        return found[-1]

    assert line(named).items() >= {"request_id": "shop-42", "operation": "search"}.items()
    assert line(odd)["request_id"].isalnum()
    assert line(job)["job_id"] == job.json()["id"]
    assert KEY not in gateway.log.read_text()
    assert SEARCH_KEY not in gateway.log.read_text()


def test_metrics_count_requests_and_match_the_docs(gateway):
    before = scrape(gateway).get(("emdex_requests_total", "search", "200"), 0)
    gateway.request("POST", SEARCH, body=QUERY)
    metrics = scrape(gateway)
    assert metrics["emdex_requests_total", "search", "200"] == before + 1
    assert metrics["emdex_request_seconds_count", "search"] > before
    assert metrics["emdex_images", "stock"] == 8
    assert metrics["emdex_last_index_success_timestamp_seconds", "stock"] > 1e9
    docs = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    for name, *_ in metrics:
        if name.startswith("emdex_") and not name.endswith(
            ("_created", "_bucket", "_count", "_sum")
        ):
            assert f"| `{name}` |" in docs


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        (["serve", "--host", "0.0.0.0"], "others can reach 0.0.0.0, so set EMDEX_API_KEY"),
        (["serve"], "is in use: choose another with --port"),
        (["worker", "--role", "index"], "set EMDEX_REDIS_URL"),
    ],
)
def test_a_service_that_cannot_start_says_why(arguments, sentence, gateway, minio_server, tmp_path):
    port = ["--port", str(gateway.port)] if arguments[0] == "serve" else []
    env = environment(minio_server, data=tmp_path)
    done = subprocess.run([*EMDEX, *arguments, *port], env=env, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert sentence in line


def test_a_clusters_gateway_rides_out_redis_and_stops_cleanly(tmp_path, minio_server):
    redis = RedisServer(tmp_path / "redis")
    env = environment(minio_server, redis_url=redis.url, api_key=KEY)
    with Gateway(tmp_path, env, "/healthz") as gateway:
        for path in ("/readyz", "/api/v1/collections"):
            down = gateway.request("GET", path)
            assert (down.status, down.headers["Retry-After"]) == (503, "1")
            assert redis.password.encode() not in down.data
        assert scrape(gateway)["emdex_store_up",] == 0

        with redis:
            assert b"no query worker" in gateway.request("GET", "/readyz").data
            metrics = scrape(gateway)
            assert (metrics["emdex_store_up",], metrics["emdex_workers", "query"]) == (1, 0)

            with begin_search(gateway) as unfinished:
                await_in_flight(gateway, 1)
                os.kill(gateway.pid, signal.SIGTERM)
                wait_until(lambda: closes_connections(gateway), 20, "the gateway to start stopping")
                unfinished.send(QUERY)
                assert unfinished.getresponse().status == 404
            wait_until(lambda: not gateway.running, 20, "the gateway to stop")
        assert not [line for line in gateway.log_lines() if line["level"] == "error"]
        assert redis.password not in gateway.log.read_text()


def closes_connections(gateway):
    """A stopping gateway accepts no more."""
    with socket.socket() as connection:
        connection.settimeout(0.3)
        try:
            connection.connect(("127.0.0.1", gateway.port))
            connection.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            return not connection.recv(1)
        except OSError:
            return True


def test_a_clusters_gateway_imports_no_kernels_or_decoders(cluster, remote, pictures, tmp_path):
    env = cluster.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    with Gateway(tmp_path, env) as gateway, emdex.open(gateway.url) as library:
        light = library.create_collection("light", pictures, methods=["texture", "gabor", "haar"])
        light.index().wait()
        part = emdex.Part(pictures / "dots/0.png")
        assert light.search(part, method={"gabor": 1, "haar": 1})[0].key == "dots/0.png"
        light.explain("dots/1.png", part)
        light.thumbnail("dots/1.png")
        assert light.verify() == []
    imported = set(re.findall(r"^import time:.* (\S+)$", gateway.log.read_text(), re.M))
    assert "celery" in imported
    assert not imported & {"numba", "scipy", "torch", "emdex.images.decoding", "PIL.PngImagePlugin"}
