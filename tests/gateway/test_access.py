import re
import socket

import pytest

from emdex import operations as op
from tests.gateway.serving import KEY, OLD_KEY, SEARCH_KEY, TOKEN

OPEN = {"healthz", "readyz", "page", "docs", "swagger"}
VIEW = {name for name, operation in op.OPERATIONS.items() if operation.access == "view"}
VIEW |= {"get_access", "metrics", "openapi"}


@pytest.fixture
def keyed(make_client):
    return make_client(api_key=f"{KEY},{OLD_KEY}", search_keys=SEARCH_KEY)


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def refused(client, status, headers):
    """The endpoints that answer with this status, of all that the application has."""
    return {
        rule.endpoint
        for rule in client.application.url_map.iter_rules()
        for verb in rule.methods
        if client.open(re.sub("<.*?>", "x", rule.rule), method=verb, headers=headers).status_code
        == status
    }


def test_each_route_needs_what_it_should(keyed):
    everything = set(keyed.application.view_functions)
    assert refused(keyed, 401, {}) == everything - OPEN
    assert refused(keyed, 401, bearer(KEY[:-1])) == everything - OPEN
    assert refused(keyed, 403, bearer(SEARCH_KEY)) == everything - OPEN - VIEW
    assert {"export_collection", "import_collection"} < everything - OPEN - VIEW
    assert refused(keyed, 401, bearer(KEY)) == refused(keyed, 403, bearer(KEY)) == set()


@pytest.mark.parametrize(
    ("headers", "access"),
    [
        (bearer(KEY), "manage"),
        (bearer(OLD_KEY), "manage"),
        ({"Authorization": f"bearer  {SEARCH_KEY}"}, "view"),
        ({"X-API-Key": SEARCH_KEY}, "view"),
        ({"X-API-Key": KEY, "Authorization": "Basic cHJveHk6b3du"}, "manage"),
        (bearer(KEY) | {"Host": "10.1.2.3:8000", "Origin": "https://search.example"}, "manage"),
    ],
)
def test_a_key_tells_its_access(keyed, headers, access):
    assert keyed.get("/api/v1/access", headers=headers).json == {"access": access}


@pytest.mark.parametrize("key", ["", "é", f"{KEY},{OLD_KEY}", KEY.upper()])
def test_a_wrong_key_is_refused_and_not_repeated(keyed, key):
    response = keyed.get("/api/v1/status", headers=bearer(key))
    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert KEY not in response.text.lower()


def test_search_keys_alone_leave_nobody_to_manage(make_client):
    assert (
        make_client(search_keys=SEARCH_KEY).delete("/api/v1/collections/stock").status_code == 401
    )


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8000"}, 200),
        ({"Host": "[::1]:8000", "Origin": "http://[::1]:8000"}, 200),
        ({"Host": "LOCALHOST:8000", "Sec-Fetch-Site": "none"}, 200),
        ({"Host": "lab.example", "Origin": "https://lab.example"}, 200),
        ({"Host": "127.0.0.1:8000", "Origin": "https://lab.example"}, 200),
        ({"Host": "other.example:8000", "Origin": "http://other.example:8000"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "[::1"}, 403),
        ({"Host": "localhost:8000", "Origin": "https://other.example"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, 403),
        ({"Host": "localhost:8000", "Origin": "null"}, 403),
        ({"Host": "localhost:8000", "Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_without_a_key_only_its_own_page_may_call(make_client, headers, status):
    client = make_client(hosts="Lab.example")
    assert client.get("/api/v1/collections", headers=headers).status_code == status


def test_a_token_guards_every_route_and_leaves_the_host_checks(make_client):
    client = make_client(token=TOKEN)
    guarded = set(client.application.view_functions) - OPEN
    assert refused(client, 401, {}) == refused(client, 401, bearer(KEY)) == guarded
    assert refused(client, 401, bearer(TOKEN)) == refused(client, 403, bearer(TOKEN)) == set()
    assert refused(client, 403, bearer(TOKEN) | {"Host": "other.example"}) == guarded
    guarded.remove("get_folder")  # which a gateway with keys does not have
    assert refused(make_client(), 401, bearer(TOKEN)) == guarded
    assert refused(make_client(token=TOKEN, search_keys=SEARCH_KEY), 401, bearer(TOKEN)) == guarded


def test_probes_pass_under_any_host(client):
    for path in ("/healthz", "/readyz"):
        assert client.get(path, headers={"Host": "10.1.2.3:8000"}).status_code == 200


def test_a_source_outside_the_list_is_refused_alike_whether_it_exists(make_client, tmp_path):
    allowed, private = tmp_path / "allowed", tmp_path / "allowed-not"
    allowed.mkdir()
    private.mkdir()
    (allowed / "link").symlink_to(private)
    client = make_client(sources=[str(allowed)], token=TOKEN)
    client.environ_base["HTTP_X_API_KEY"] = TOKEN
    archive = client.get("/api/v1/collections/stock/export").data

    answers = [client.post("/api/v1/imports?name=new", data=archive)]
    for path in (private, private / "absent", allowed / "link", allowed / ".." / private.name):
        for source in (str(path), "s3://private"):
            answers += [
                client.post("/api/v1/collections", json={"name": "new", "source": source}),
                client.patch("/api/v1/collections/stock", json={"source": source}),
                client.post("/api/v1/imports", query_string={"source": source}, data=archive),
            ]
    ((status, text),) = {(answer.status_code, answer.text) for answer in answers}
    assert status == 403
    assert "EMDEX_SOURCES" in text
    created = client.post("/api/v1/collections", json={"name": "new", "source": str(allowed)})
    assert created.status_code == 201


@pytest.mark.parametrize("key", ["../data/emdex.sqlite", "/stripes/0.png", "dots/../dots/0.png"])
def test_only_indexed_keys_are_read(client, key):
    response = client.get("/api/v1/collections/stock/thumbnail", query_string={"key": key})
    assert response.status_code in (404, 422)


def test_static_routes_stay_in_their_folders(client):
    for path in ("/static/../engine.py", "/static/%2e%2e/engine.py", "/docs/..%2fapp.py"):
        assert client.get(path).status_code == 404


def test_a_url_is_never_fetched(client):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.png"
        search = "/api/v1/collections/stock/search"
        answers = [
            client.post("/api/v1/collections", json={"name": "new", "source": url}),
            client.post(search, json={"parts": [{"image": url}]}),
            client.post(search, json={"parts": [{"key": url}]}),
            client.post(search, data={"image": url}, content_type="multipart/form-data"),
        ]
        assert {answer.status_code for answer in answers} <= {404, 422}
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
