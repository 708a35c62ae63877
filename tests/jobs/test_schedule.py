from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emdex.errors import InvalidRequest
from emdex.index.collection import require, save
from emdex.jobs.schedule import fire_due, new_schedule, schedule_after
from emdex.stores.transaction import transact
from tests.pictures import sample_files, write_files

PARIS = ZoneInfo("Europe/Paris")


def runs(cron, start, count):
    moment, found = datetime.fromisoformat(start).timestamp(), []
    for _ in range(count):
        moment = schedule_after(cron, "Europe/Paris", moment).next_run.timestamp()
        found.append(datetime.fromtimestamp(moment, PARIS).strftime("%d %H:%M%z"))
    return found


def test_a_time_that_the_clocks_skip_runs_as_they_jump():
    found = runs("30 2 * * *", "2027-03-27T00:00+01:00", 3)
    assert found == ["27 02:30+0100", "28 03:00+0200", "29 02:30+0200"]


def test_a_time_that_the_clocks_repeat_runs_once():
    assert runs("30 2 * * *", "2027-10-31T00:00+02:00", 2) == ["31 02:30+0200", "01 02:30+0100"]
    assert runs("30 2 * * *", "2027-10-31T02:10+01:00", 1) == ["01 02:30+0100"]


def test_an_hourly_run_keeps_its_pace_through_a_change():
    found = runs("0 * * * *", "2027-10-31T01:30+02:00", 3)
    assert found == ["31 02:00+0200", "31 02:00+0100", "31 03:00+0100"]


def test_steps_follow_the_clocks_as_single_times_do():
    found = runs("*/30 2 * * *", "2027-03-28T00:00+01:00", 3)
    assert found == ["28 03:00+0200", "29 02:00+0200", "29 02:30+0200"]
    found = runs("*/30 2 * * *", "2027-10-31T00:00+02:00", 3)
    assert found == ["31 02:00+0200", "31 02:30+0200", "01 02:00+0100"]
    assert runs("0 */2 * * *", "2027-10-31T01:00+02:00", 2) == ["31 02:00+0200", "31 04:00+0100"]


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("@hourly", "2027-03-10 13:00"),
        ("@daily", "2027-03-11 00:00"),
        (" @Midnight", "2027-03-11 00:00"),
        ("@weekly", "2027-03-14 00:00"),
        ("@monthly", "2027-04-01 00:00"),
        ("@yearly", "2028-01-01 00:00"),
        ("@annually", "2028-01-01 00:00"),
    ],
)
def test_crons_names_are_understood(name, first):
    moment = datetime(2027, 3, 10, 12, 30, tzinfo=PARIS).timestamp()
    run = schedule_after(name, "Europe/Paris", moment).next_run
    assert f"{run.astimezone(PARIS):%Y-%m-%d %H:%M}" == first


@pytest.mark.parametrize(("cron", "reason"), [("0 0 3 * * *", "six fields"), ("@reboot", "@daily")])
def test_other_dialects_are_refused_by_name(cron, reason):
    with pytest.raises(InvalidRequest, match=reason):
        new_schedule(cron, "UTC", 0)


def store_schedule(collection, store, **fields):
    """Past the checks, as another release or machine could have. Gives the time that it is due."""
    schedule = collection.schedule("0 3 * * *").model_copy(update=fields)
    transact(store, lambda t: save(t, require(t, collection.name).replace(schedule=schedule)))
    return schedule.next_run.timestamp()


def test_a_stored_schedule_of_six_fields_still_fires(embedded, tmp_path):
    collection, store = embedded.create_collection("c", tmp_path), embedded.backend.store
    due = store_schedule(collection, store, cron="30 0 3 * * *")
    assert len(fire_due(store, due)) == 1
    assert collection.info().schedule.next_run.timestamp() == due + 30


def test_a_schedule_that_fails_holds_up_no_other(embedded, tmp_path, caplog):
    store = embedded.backend.store
    store_schedule(embedded.create_collection("a", tmp_path), store, timezone="Mars/Tharsis")
    due = store_schedule(embedded.create_collection("b", tmp_path), store)
    assert [job.collection for job in fire_due(store, due)] == ["b"]
    assert fire_due(store, due) == []
    assert caplog.text.count("Mars/Tharsis") == 1


@given(
    st.sampled_from(["*/20 * * * *", "*/30 2 * * *", "30 2 * * *", "15 1,2,3 * * *"]),
    st.sampled_from(["Europe/Paris", "America/Santiago", "Australia/Lord_Howe"]),
    st.floats(1.8e9, 1.84e9),
)
def test_runs_always_move_forward(cron, zone, moment):
    moments = [moment]
    for _ in range(4):
        moments.append(schedule_after(cron, zone, moments[-1]).next_run.timestamp())
    assert all(0 < later - earlier <= 25 * 3600 for earlier, later in pairwise(moments))


def test_schedulers_fire_once_collapse_missed_runs_and_never_overlap(embedded, tmp_path):
    collection = embedded.create_collection("c", source=write_files(tmp_path, sample_files(1)))
    due, store = collection.schedule("*/5 * * * *").next_run.timestamp(), embedded.backend.store
    assert fire_due(store, due - 1) == []
    late = due + 86_400
    with ThreadPoolExecutor(4) as schedulers:
        (job,) = [job for jobs in schedulers.map(fire_due, [store] * 4, [late] * 4) for job in jobs]
    assert collection.info().schedule.next_run.timestamp() == late + 300
    assert [joined.id for joined in fire_due(store, late + 300)] == [job.id]
    embedded.backend.tick()
    assert embedded.job(job.id).wait(60).added == 4


def test_a_schedule_is_set_checked_and_cleared(library, tmp_path):
    collection = library.create_collection("c", source=tmp_path)
    schedule = collection.schedule("0 3 * * mon", timezone="Europe/Paris")
    assert schedule.next_run.astimezone(PARIS).strftime("%a %H:%M") == "Mon 03:00"
    for cron, zone in [("daily", "UTC"), ("0 0 31 2 *", "UTC"), ("* * * * *", "../Mars")]:
        with pytest.raises(InvalidRequest, match=r"cron expression|time zone"):
            collection.schedule(cron, zone)
    assert collection.info().schedule == schedule
    collection.unschedule()
    assert collection.info().schedule is None
