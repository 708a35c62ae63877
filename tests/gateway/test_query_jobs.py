"""What query jobs may hold, in both deployments, and how their results are paged."""

import json
from contextlib import closing

import pytest

import emdex
from emdex import Part
from emdex import operations as op
from emdex.api.library import Library
from emdex.engine.engine import Engine
from emdex.errors import Conflict
from emdex.index.collection import record_name
from emdex.jobs import lifecycle, query_jobs
from emdex.jobs.record import JOBS, items_path, read_job
from emdex.limits import RESULT_PAGE_BYTES, RESULTS_SAFE_HOURS
from emdex.schema.jobs import ListResults
from emdex.schema.search import PartData, SearchQuery
from emdex.settings import Settings, read_settings
from emdex.stores.transaction import transact
from emdex_workers.executor import open_cluster
from tests.deployments import wait_until
from tests.gateway.serving import KEY

DOTS = Part(key="dots/0.png")
QUERY = SearchQuery(parts=[PartData(key="dots/0.png")])
NOTES = {f"note {n}": "x" * 4000 for n in range(4)}  # 8 hits then take 128 KB


def wordy(library, pictures):
    collection = library.create_collection("wordy", pictures, methods=["haar"])
    assert collection.index().wait().added == 8
    collection.set_metadata(dict.fromkeys(collection.keys(), NOTES))
    return collection


@pytest.fixture(params=["embedded", "cluster"])
def library(request, tmp_path, monkeypatch):
    """Its query jobs may hold 3 MB, and `library.backend.store` shows what they do hold."""
    if request.param == "embedded":
        engine = Engine.embedded(tmp_path, Settings(query_jobs_mb=3))
    else:
        request.getfixturevalue("remote")
        for name, value in request.getfixturevalue("cluster").env.items():
            if name.startswith(("EMDEX_", "AWS_")):  # its Redis, and the bucket of its index
                monkeypatch.setenv(name, value)
        engine = open_cluster(read_settings().model_copy(update={"query_jobs_mb": 3}))
    with Library(engine) as opened:
        for job in opened.jobs():  # those of earlier tests
            job.cancel()
        yield opened


def stored(library):
    store = library.backend.store
    jobs = [job.id for job in library.jobs() if job.kind == "query"]
    prefixes = ["held/", *map(items_path, jobs), *(f"work/{job}/" for job in jobs)]
    return [name for prefix in prefixes for name in store.names(prefix)]


def test_a_job_past_the_allowance_fails_and_harms_no_other(library, pictures):
    collection = wordy(library, pictures)
    first = collection.submit_searches([DOTS] * 10).wait()
    greedy = collection.submit_searches([DOTS] * 30).wait()
    assert greedy.state == "failed"
    assert "3 MB, the limit of EMDEX_QUERY_JOBS_MB" in greedy.error
    with pytest.raises(Conflict, match="did not fit"):
        list(greedy.results())
    assert list(first.results()) == [collection.search(DOTS)] * 10

    assert collection.submit_searches([DOTS] * 20).wait().state == "failed"
    assert first.cancel().state == "succeeded"
    with pytest.raises(Conflict, match="it was cancelled"):
        list(first.results())
    assert stored(library) == []
    assert len(list(collection.submit_searches([DOTS] * 20).wait().results())) == 20


def test_cancelling_a_running_job_frees_all_that_it_holds(library, pictures):
    job = wordy(library, pictures).submit_searches([DOTS] * 1000, prefix="absent/")
    assert job.cancel().state in ("cancelled", "succeeded")
    wait_until(lambda: stored(library) == [])


def test_old_results_give_way_and_swept_ones_count_no_more(library, pictures):
    collection, store = wordy(library, pictures), library.backend.store

    def aged(hours):
        """A job of 10 searches, as if it had run that long ago."""
        job = collection.submit_searches([DOTS] * 10).wait()
        record = read_job(store, job.id)
        (share,) = (name for name in store.names("held/") if name.endswith(job.id))
        then = record.created - hours * 3600
        moved = share.replace(f"{int(record.created):012}", f"{int(then):012}")
        older = record.replace(created=then, ended=then).to_bytes()
        store.commit({}, {share: None, moved: store.read([share])[0], JOBS + job.id: older})
        return job

    swept, old = aged(RESULTS_SAFE_HOURS + 2), aged(RESULTS_SAFE_HOURS + 1)
    store.commit({}, dict.fromkeys([JOBS + swept.id, *store.names(items_path(swept.id))]))
    assert collection.submit_searches([DOTS] * 10).wait().state == "succeeded"
    assert len(list(old.results())) == 10
    assert collection.submit_searches([DOTS] * 10).wait().state == "succeeded"
    with pytest.raises(Conflict, match="newer jobs needed the room"):
        list(old.results())


def test_dropping_a_collections_jobs_leaves_those_of_others(library, pictures):
    collection, store = wordy(library, pictures), library.backend.store
    other = library.create_collection("other", pictures, methods=["haar"])
    other.index().wait()
    kept, ended = (c.submit_searches([DOTS]).wait() for c in (other, collection))
    query_jobs.drop_query_jobs(store, read_job(store, ended.id).collection_id)
    with pytest.raises(Conflict, match="its collection was deleted"):
        list(ended.results())
    assert store.names(items_path(ended.id)) == []
    assert list(kept.results()) == [other.search(DOTS)]


@pytest.mark.parametrize("made_again", [True, False])
def test_a_job_that_deletion_missed_does_not_run_on(library, pictures, made_again):
    """As when the job is submitted just as its collection goes."""
    collection, store = wordy(library, pictures), library.backend.store
    name = record_name("wordy")
    (first,) = store.read([name])
    late = query_jobs.submit_searches(store, "wordy", [QUERY] * 1000, None, 1 << 30)
    transact(store, lambda transaction: transaction.delete(name))
    if made_again:
        wordy(library, pictures)
    assert library.job(late.id).wait().state == "cancelled"
    wait_until(lambda: stored(library) == [])
    if not made_again:
        store.commit({}, {name: first})
    collection.delete()


def test_pages_are_short_on_request_and_otherwise_whole(gateway, pictures):
    with emdex.open(gateway.url, KEY) as library:
        collection = wordy(library, pictures)
        keys = list(collection.keys()) * 8
        job = collection.submit_searches([Part(key=key) for key in keys]).wait()
        assert [hits[0].key for hits in job.results()] == keys

        page = library.backend.call(op.JOB_RESULTS, ListResults(job=job.id, short=True))
        assert 0 < len(page.results) < page.total == 64
        assert len(page.model_dump_json()) < 2.5 * RESULT_PAGE_BYTES
        for offset, limit in ((0, 50), (50, 50), (3, 30), (63, 5), (64, 5)):
            path = f"/api/v1/jobs/{job.id}/results?offset={offset}&limit={limit}"
            whole = json.loads(gateway.request("GET", path).data)
            assert [r["hits"][0]["key"] for r in whole["results"]] == keys[offset : offset + limit]
            assert whole["total"] == 64
        collection.delete()


def test_a_job_is_called_paused_only_until_this_process_takes_it_up(tmp_path, pictures):
    with closing(Engine.embedded(tmp_path, Settings())) as engine:
        library, store = Library(engine), engine.store
        library.create_collection("rugs", pictures, methods=["haar"])
        record = transact(store, lambda transaction: lifecycle.submit_index(transaction, "rugs"))
        store.commit({}, {JOBS + record.id: record.replace(created=record.created - 60).to_bytes()})
        job, notices = library.job(record.id), []
        assert "paused" in job.notice
        assert job.wait(progress=lambda job: notices.append(job.notice)).added == 8
        assert set(notices) == {None}
