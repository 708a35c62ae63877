import base64
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from emdex.engine.engine import Engine
from emdex_services.gateway.bodies import MAX_FORM_PARTS, MAX_JSON_VALUES
from tests.pictures import halves, png

STOCK = "/api/v1/collections/stock"
ROOM = png(halves("stripes", "dots"))
TEXT = base64.b64encode(ROOM).decode()
LEFT, RIGHT = [0, 0, 90, 190], [100, 0, 90, 190]


def upload(client, route, **fields):
    def value(item):
        return (io.BytesIO(item), "file") if isinstance(item, bytes) else item

    data = {n: list(map(value, v)) if isinstance(v, list) else value(v) for n, v in fields.items()}
    return client.post(f"{STOCK}/{route}", data=data, content_type="multipart/form-data")


def error_of(response):
    ((name, error),) = response.json.items()
    assert (name, sorted(error)) == ("error", ["code", "message"])
    return f"{response.status_code} {error['code']}: {error['message']}"


@pytest.mark.parametrize(
    ("route", "flat", "body"),
    [
        (
            "search",
            {"box": "0, 0, 90, 190", "fraction": "0.2", "k": "3", "any_rotation": "true"},
            {"parts": [{"image": "$", "box": LEFT, "fraction": 0.2}], "k": 3, "any_rotation": True},
        ),
        (
            "search",
            {"box": ["0,0,90,190", "100,0,90,190"], "fraction": ["0.1", ""], "where": '{"lot":3}'},
            {
                "parts": [
                    {"image": "$", "box": LEFT, "fraction": 0.1},
                    {"image": "$", "box": RIGHT},
                ],
                "where": {"lot": 3},
            },
        ),
        (
            "search",
            {"method": '{"haar": 1, "texture": 2}'},
            {"parts": [{"image": "$"}], "method": {"haar": 1, "texture": 2}},
        ),
        ("explain", {"key": "dots/0.png"}, {"key": "dots/0.png", "parts": [{"image": "$"}]}),
        (
            "coverage",
            {"box": "[100,0,90,190]", "tolerance": "0.7"},
            {"part": {"image": "$", "box": RIGHT}, "tolerance": 0.7},
        ),
        (
            "describe",
            {"method": "haar", "box": "", "request": ""},
            {"part": {"image": "$"}, "method": "haar"},
        ),
        ("preview", {"side": "50"}, {"image": "$", "side": 50}),
    ],
)
def test_the_three_kinds_of_body_get_one_answer(client, route, flat, body):
    text = json.dumps(body)
    answers = [
        upload(client, route, image=ROOM, **flat),
        upload(client, route, request=text.replace("$", "room"), room=ROOM),
        upload(client, route, request=text.replace("$", "room").encode(), room=ROOM),
        client.post(f"{STOCK}/{route}", data=text.replace("$", TEXT)),
    ]
    assert [answer.status_code for answer in answers] == [200] * 4, answers[0].text
    assert len({answer.data for answer in answers}) == 1


def test_a_hit_leads_to_its_thumbnail_which_is_cached(client):
    hit = upload(client, "search", key="stripes/0.png", k="1").json["hits"][0]
    assert (hit["key"], hit["metadata"]) == ("stripes/0.png", {"lot": 3})
    small = client.get(hit["thumbnail"] + "&side=32")
    assert Image.open(io.BytesIO(small.data)).size == (32, 32)
    assert (small.headers["Emdex-Width"], small.headers["Emdex-Height"]) == ("96", "96")
    assert small.cache_control.private
    known = {"If-None-Match": small.headers["ETag"]}
    assert client.get(hit["thumbnail"] + "&side=32", headers=known).status_code == 304
    assert client.get(hit["thumbnail"] + "&side=48", headers=known).status_code == 200


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"k": "3"}, "422 invalid_request: the form has no picture"),
        ({"image": "room.png"}, "422 invalid_request: image must be a file"),
        ({"file": ROOM}, "422 invalid_request: a file goes in the field image"),
        ({"image": b"hello"}, "422 not_a_picture"),
        ({"image": b""}, "422 "),
        ({"image": ROOM, "box": "1,2,3"}, "422 invalid_request: a box is X,Y,W,H"),
        ({"image": ROOM, "box": "900,0,5,5"}, "422 invalid_request: box 900"),
        ({"image": ROOM, "fraction": "20"}, "422 invalid_request: parts.0.fraction"),
        ({"image": ROOM, "kk": "3"}, "422 invalid_request: kk"),
        ({"image": ROOM, "k": ["1", "2"]}, "422 invalid_request: k is given more than once"),
        ({"image": [ROOM] * 2, "box": "0,0,9,9"}, "422 invalid_request: with 2 parts, give box"),
        ({"image": ROOM, "where": "{lot"}, "422 invalid_request: where is not valid JSON"),
        ({"request": '{"parts": [{"image": "a"}]}'}, "422 invalid_request: image names the upload"),
        ({"request": "{}", "k": "3"}, "422 invalid_request: a form with a `request` field"),
        ({"k": ["1"] * (MAX_FORM_PARTS + 1)}, "413 too_large"),
    ],
)
def test_a_bad_form_gets_a_sentence(client, fields, expected):
    assert error_of(upload(client, "search", **fields)).startswith(expected)


@pytest.mark.parametrize(
    ("verb", "path", "body", "expected"),
    [
        ("GET", "/api/v2", None, "404 not_found"),
        ("GET", "/static/absent.js", None, "404 not_found"),
        ("GET", "/api/v1/collections/absent", None, "404 not_found"),
        ("GET", "/api/v1/collections/absent/export", None, "404 not_found"),
        ("GET", f"{STOCK}/search", None, "405 method_not_allowed: this path takes POST"),
        ("GET", f"{STOCK}/images?limit=x", None, "422 invalid_request: limit"),
        ("GET", f"{STOCK}/images?collection=b", None, "422 invalid_request: collection belongs"),
        ("POST", f"{STOCK}/index-jobs?keys=a", None, "422 invalid_request: a POST takes its"),
        ("POST", f"{STOCK}/search", b"{'k': 1}", "422 invalid_request: the body is not valid JSON"),
        ("POST", f"{STOCK}/search", b"[]", "422 invalid_request: the body must be a JSON object"),
        ("POST", f"{STOCK}/search", b"\xff\xfe", "422 invalid_request"),
        ("POST", f"{STOCK}/search", b'{"prefix": "\\ud800"}', "422 invalid_request"),
        pytest.param("POST", f"{STOCK}/search", b"[" * 100_000, "422 invalid_", id="deep"),
        pytest.param("POST", f"{STOCK}/search", b"[]," * MAX_JSON_VALUES, "413 too_", id="wide"),
        ("POST", "/api/v1/imports", b"not an archive", "422 invalid_request"),
    ],
)
def test_a_bad_request_gets_a_sentence(client, verb, path, body, expected):
    assert error_of(client.open(path, method=verb, data=body)).startswith(expected)


def test_json_saved_with_a_byte_order_mark_is_read(client):
    body = json.dumps({"parts": [{"key": "dots/0.png"}]}).encode("utf-8-sig")
    assert client.post(f"{STOCK}/search", data=body).json["hits"][0]["key"] == "dots/0.png"


def test_no_flat_form_makes_it_fail(client):
    names = st.sampled_from(["box", "fraction", "k", "where", "method", "key", "parts", "request"])
    values = st.text(max_size=8) | st.sampled_from(["0,0,50,50", "nan", "{}", "1", "dots/0.png"])

    @settings(max_examples=60)
    @given(st.dictionaries(names, st.lists(values, min_size=1, max_size=2), max_size=3))
    def check(fields):
        assert upload(client, "search", image=ROOM, **fields).status_code in (200, 404, 422)

    check()


def test_what_is_created_or_accepted_has_a_location(client, pictures):
    created = client.post("/api/v1/collections", json={"name": "tapis é", "source": str(pictures)})
    assert created.status_code == 201
    assert client.get(created.location).json == created.json
    searches = {"searches": [{"parts": [{"key": "dots/0.png"}]}]}
    accepted = client.post(f"{STOCK}/query-jobs", json=searches)
    assert accepted.status_code == 202
    assert client.get(accepted.location).json["id"] == accepted.json["id"]


def test_a_fault_shows_its_request_id_and_nothing_else(client, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("internal detail")

    monkeypatch.setattr(Engine, "call", fail)
    error = error_of(client.get(STOCK, headers={"X-Request-ID": "r-17"}))
    assert error == "500 internal: the gateway failed: its log says why, under r-17"
    assert "internal detail" in caplog.text


def test_the_page_is_confined_and_revalidated(client):
    page = client.get("/")
    assert page.mimetype == "text/html"
    assert page.content_security_policy.default_src == "'self'"
    assert page.cache_control.no_cache
    assert client.get("/", headers={"If-None-Match": page.headers["ETag"]}).status_code == 304
    assert client.get(STOCK).cache_control.no_store


def test_a_material_is_taught_by_a_form_and_used_by_name(client):
    marks = {
        "yes": [{"picture": 0, "box": RIGHT}],
        "no": [{"image": "room", "box": [0, 0, 90, 190]}],
    }
    body = json.dumps({"material": marks | {"pictures": ["room"]}})
    form = {"request": body, "room": (io.BytesIO(ROOM), "room.png")}
    saved = client.put(f"{STOCK}/materials/fine dots", data=form)
    assert saved.json == {"name": "fine dots", "yes": 1, "no": 1}
    shares = upload(client, "coverage", material="fine dots").json["shares"]
    mask = client.post(f"{STOCK}/mask", json={"key": "dots/0.png", "material": "fine dots"}).json
    assert min(shares["dots/0.png"], mask["share"]) > 0.9
    assert len(client.get(f"{STOCK}/materials/fine dots").json["pictures"]) == 1
    assert client.delete(f"{STOCK}/materials/fine dots").status_code == 200
