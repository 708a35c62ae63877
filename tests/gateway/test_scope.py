"""What each kind of key is shown, in both deployments."""

import json
import re
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

import emdex
from emdex import Part
from emdex import operations as op
from emdex.errors import Conflict, Forbidden, InvalidRequest, NotFound, TooLarge
from emdex.settings import read_settings
from tests.gateway.serving import KEY, Gateway, environment

DOTS = Part(key="dots/0.png")
KEYS = {"full": KEY, "shop": "s-1", "other_shop": "s-2", "viewer": "v:1", "keeper": "k-1"}
SETTINGS = {
    "EMDEX_API_KEY": KEY,
    "EMDEX_SEARCH_KEYS": "s-1,s-2",
    "EMDEX_COLLECTION_KEYS": "v:1:view:rugs + old rugs, k-1:manage:rugs+unmade",
    "EMDEX_QUERY_JOBS_MB": "1",
}


@pytest.fixture(scope="module", params=["embedded", "cluster"])
def by(request, tmp_path_factory, pictures, minio_server):
    """A library for each key, with the collections `rugs` and `secret`."""
    env = environment(minio_server, sources=pictures)
    if request.param == "cluster":
        env = request.getfixturevalue("cluster").env
    with ExitStack() as stack:
        gateway = stack.enter_context(Gateway(tmp_path_factory.mktemp("scope"), env | SETTINGS))
        opened = {name: stack.enter_context(emdex.open(gateway.url, k)) for name, k in KEYS.items()}
        for name in ("rugs", "secret"):
            collection = opened["full"].create_collection(name, pictures, methods=["haar"])
            stack.callback(collection.delete)
            assert collection.index().wait().added == 8
        yield SimpleNamespace(gateway=gateway, **opened)


def send(by, who, verb, path):
    return by.gateway.request(verb, path, {"Authorization": f"Bearer {KEYS[who]}"})


def test_a_query_job_is_seen_by_its_key_and_by_full_keys(by):
    job = by.shop.collection("rugs").submit_searches([DOTS]).wait()
    for library in (by.shop, by.full):
        assert job.id in [found.id for found in library.jobs("rugs")]
        assert next(library.job(job.id).results())[0].key == "dots/0.png"
    for who in ("other_shop", "viewer", "keeper"):
        assert job.id not in [found.id for found in getattr(by, who).jobs()]
        for verb, path in [
            *(("GET", f"/{job.id}{rest}") for rest in ("", "/results", "/failures")),
            *(("POST", f"/{job.id}/cancel"), ("GET", f"?after={job.id}")),
        ]:
            error = send(by, who, verb, f"/api/v1/jobs{path}").json()["error"]
            assert error == {"code": "not_found", "message": f"there is no job {job.id!r}"}
    with pytest.raises(NotFound):
        by.shop.job(by.full.collection("rugs").submit_searches([DOTS]).wait().id)


def test_a_search_key_cancels_its_own_query_jobs_and_no_index_job(by):
    job = by.shop.collection("rugs").submit_searches([DOTS]).wait().cancel()
    with pytest.raises(Conflict, match="cancelled"):
        list(job.results())
    with pytest.raises(Forbidden, match="only its own"):
        next(job for job in by.shop.jobs("rugs") if job.kind == "index").cancel()


def test_a_key_that_fills_its_allowance_leaves_the_others_theirs(by, pictures):
    rugs = by.shop.collection("rugs")
    picture = (pictures / "dots/0.png").read_bytes().ljust(500_000)
    with pytest.raises(TooLarge, match="EMDEX_QUERY_JOBS_MB"):
        rugs.submit_searches([Part(picture)] * 2)
    for _ in range(2):  # a search that has run no longer counts
        assert rugs.submit_searches([Part(picture)]).wait().state == "succeeded"
    whole = by.full.collection("rugs").submit_searches([Part(picture)] * 2).wait()
    assert whole.state == "succeeded"

    by.full.collection("secret").set_metadata({"dots/0.png": {"note": "x" * 4000}})
    jobs = [
        library.collection("secret").submit_searches([DOTS] * 200, k=1).wait()
        for library in (by.shop, by.shop, by.other_shop)
    ]
    assert [job.state for job in jobs] == ["succeeded", "failed", "succeeded"]
    for job in jobs:
        job.cancel()


@pytest.mark.parametrize("who", ["viewer", "keeper"])
def test_a_limited_key_learns_nothing_of_other_collections(by, who, pictures):
    library = getattr(by, who)
    by.full.collection("secret").search(DOTS)
    assert [collection.name for collection in library.collections()] == ["rugs"]
    assert library.collection("rugs").search(DOTS)[0].key == "dots/0.png"
    assert {job.collection for job in library.jobs()} == {"rugs"}
    assert list(library.jobs("secret")) == []
    with pytest.raises(NotFound):
        library.job(next(job for job in by.full.jobs("secret") if job.kind == "index").id)
    status = library.status()
    assert (status.sources, {(w.images, w.memory) for w in status.workers}) == ([], {(0, 0)})
    assert send(by, who, "GET", "/metrics").status == 403

    routes = [operation.route for operation in op.OPERATIONS.values()] + [f"GET {op.EXPORT_PATH}"]
    for verb, path in (route.split() for route in routes if "{collection}" in route):
        there, absent = (
            send(by, who, verb, op.API_ROOT + re.sub("{.*?}", "x", path.replace("{collection}", n)))
            for n in ("secret", "absent")
        )
        assert (there.status, there.data) == (403, absent.data)


def test_a_limited_key_that_manages_cannot_widen_its_reach(by, pictures, tmp_path):
    rugs = by.keeper.collection("rugs")
    assert rugs.index().wait().unchanged == 8
    rugs.set_metadata({"dots/0.png": {"lot": 1}})
    rugs.update(key_pattern="{kind}/*").export(tmp_path / "rugs.emdex")
    for attempt in (
        lambda: by.keeper.create_collection("unmade", pictures),
        lambda: by.keeper.create_collection("secret", pictures, exist_ok=True),
        lambda: by.keeper.import_collection(tmp_path / "rugs.emdex", name="unmade"),
        lambda: rugs.update(source=pictures),
        lambda: rugs.update(include=["*"]),
        lambda: rugs.update(exclude=[]),
        rugs.delete,
        by.viewer.collection("rugs").index,
    ):
        with pytest.raises(Forbidden):
            attempt()
    told = json.loads(send(by, "viewer", "GET", "/api/v1/access").data)
    assert told == {"access": "view", "collections": ["old rugs", "rugs"]}


@pytest.mark.parametrize(
    "value",
    [
        *("hush", "hush:rugs", "hush:read:rugs", "hush:view:", ":view:rugs", "hush:view:a/b"),
        *("hush:view:rugs,hush:manage:tiles", "hush-full:view:rugs"),
    ],
)
def test_an_unclear_limit_is_refused_without_repeating_the_key(value, monkeypatch):
    monkeypatch.setenv("EMDEX_API_KEY", "hush-full")
    monkeypatch.setenv("EMDEX_COLLECTION_KEYS", value)
    with pytest.raises(InvalidRequest, match=r"^EMDEX_COLLECTION_KEYS: (write|a key is)") as raised:
        read_settings()
    assert "hush" not in str(raised.value)
