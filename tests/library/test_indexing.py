"""Keeping an index true, in both deployments."""

import io
import shutil

import pytest
from PIL import Image

from emdex import Part
from emdex.errors import BadSource, Conflict, InvalidRequest, NotFound
from tests.answers import PROBE, answers, counts, fresh_answers, ranking
from tests.deployments import wait_until
from tests.pictures import SLOW, edit_quietly, png, sample_files, texture, write_files

BOTH = ["texture", "gabor"]


def test_indexing_again_handles_only_changes_and_equals_a_fresh_build(library, source, tmp_path):
    collection = library.create_collection("c", source=source, methods=BOTH)
    assert collection.search(Part(PROBE)) == []
    assert counts(collection.index().wait()) == {"added": 16}
    version = collection.info().version
    assert counts(collection.index().wait()) == {"unchanged": 16}
    assert collection.info().version == version

    write_files(source, {"dots/0.png": png(texture("noise", 8)), "new/é #%+.png": png(PROBE)})
    (source / "checks/3.png").unlink()
    job = collection.index().wait()
    assert counts(job) == {"added": 1, "updated": 1, "removed": 1, "unchanged": 14}
    assert (job.total, job.done, len(collection)) == (2, 2, 16)
    assert answers(collection) == fresh_answers(tmp_path / "fresh", source, methods=BOTH)
    assert collection.thumbnail("new/é #%+.png")


def test_an_edit_that_keeps_size_and_time_is_seen(library, source, tmp_path):
    def bmp(kind):
        Image.fromarray(texture(kind)).save(file := io.BytesIO(), "BMP")
        return file.getvalue()

    collection = library.create_collection("c", write_files(source, {"a.bmp": bmp("dots")}))
    collection.index().wait()
    edit_quietly(source / "a.bmp", bmp("stripes"))
    with pytest.raises(Conflict, match="since it was indexed"):
        collection.explain("a.bmp", Part(PROBE))
    assert counts(collection.index().wait()) == {"updated": 1, "unchanged": 16}
    assert answers(collection) == fresh_answers(tmp_path / "fresh", source)


def test_copied_files_are_read_once_and_keep_their_signatures(library, source, tmp_path):
    methods = [*BOTH, "moments"]
    collection = library.create_collection("c", source=source, methods=methods)
    collection.index().wait()
    copy = shutil.copytree(source, tmp_path / "copy", copy_function=shutil.copyfile)
    write_files(copy, {"dots/0.png": png(PROBE)})
    job = collection.update(source=copy).index().wait()
    assert (job.total, counts(job)) == (16, {"updated": 1, "unchanged": 15})
    assert answers(collection) == fresh_answers(tmp_path / "fresh", copy, methods=methods)
    assert collection.index().wait().total == 0


def test_unreadable_files_are_listed_and_tried_again_once_they_change(library, source):
    good = png(PROBE)
    write_files(
        source, {"cut.png": good[:999], "empty.jpg": b"", "notes.txt": b"hi", "._a.png": b"x"}
    )
    collection = library.create_collection("c", source=source)
    for images in ({"added": 16}, {"unchanged": 16}):
        job = collection.index().wait()
        assert counts(job) == {**images, "skipped": 2, "failed": 2}
        assert sorted(failure.key for failure in job.failures) == ["cut.png", "empty.jpg"]
        assert all(failure.reason for failure in job.failures)
    assert job.total == 0
    with pytest.raises(NotFound):
        collection.signature("cut.png")

    write_files(source, {"cut.png": good, "dots/0.png": good[:999]})
    job = collection.index().wait()
    assert counts(job) == {"added": 1, "unchanged": 15, "skipped": 2, "failed": 2}
    assert "dots/0.png" not in [image.key for image in collection.images()]


def test_failures_page_past_a_thousand(library, tmp_path):
    names = [f"{n:04}.jpg" for n in range(1203)]
    collection = library.create_collection(
        "c", source=write_files(tmp_path, dict.fromkeys(names, b""))
    )
    for _ in range(2):
        assert sorted(failure.key for failure in collection.index().wait().failures) == names


def test_named_keys_leave_the_rest_alone(library, source):
    collection = library.create_collection("c", source=source)
    collection.index().wait()
    write_files(source, {"one.png": png(PROBE), "two.png": png(PROBE)})
    for key in ("dots/0.png", "dots/1.png"):
        (source / key).unlink()
    job = collection.index(keys=["one.png", "dots/0.png", "noise/0.png", "typo.png"]).wait()
    assert counts(job) == {"added": 1, "removed": 1, "unchanged": 1, "failed": 1}
    assert job.failures[0].key == "typo.png"
    assert counts(collection.index(keys=[]).wait()) == {}
    assert counts(collection.index().wait()) == {"added": 1, "removed": 1, "unchanged": 15}
    with pytest.raises(InvalidRequest, match="plain path"):
        collection.index(keys=["../secret.png"])


def test_patterns_choose_the_files(library, source):
    options = {"include": ["dots/", "noise/*.PNG"], "exclude": ["3.*"]}
    collection = library.create_collection("c", source=source, **options)
    assert counts(collection.index().wait()) == {"added": 6, "skipped": 10}
    job = collection.update(include=["dots/0.png"]).index().wait()
    assert counts(job) == {"unchanged": 1, "removed": 5, "skipped": 15}


@pytest.mark.parametrize("loss", ["missing", "empty", "mostly"])
def test_a_lost_source_fails_the_job_and_changes_nothing(library, source, loss):
    collection = library.create_collection("c", source=source)
    collection.index().wait()
    before = answers(collection)
    shutil.rmtree(source)
    if loss != "missing":
        source.mkdir()
    if loss == "mostly":
        write_files(source, {**sample_files(each=1), "other.png": png(PROBE)})
    for keys in [None] if loss == "mostly" else [None, ["dots/3.png"]]:
        job = collection.index(keys).wait()
        assert job.state == "failed"
        assert str(source) in job.error
        assert answers(collection) == before
    job = collection.index(allow_removal=True).wait()
    assert len(collection) == {"missing": 16, "empty": 0, "mostly": 5}[loss]


def test_a_rebuild_swaps_at_the_end_and_searches_never_see_a_mixture(library, slow, tmp_path):
    collection = library.create_collection("c", source=slow)
    collection.index().wait()
    old = ranking(collection.search(Part(PROBE), k=999))
    collection.update(methods=BOTH, longest_side=40)
    assert collection.info().needs_rebuild
    with pytest.raises(InvalidRequest, match="index it again"):
        collection.search(Part(PROBE), method="gabor")

    job, seen = collection.index(keys=["dots/0.slow.png"]), []
    job.wait(progress=lambda _: seen.append(ranking(collection.search(Part(PROBE), k=999))))
    assert counts(job) == {"updated": SLOW}
    new = fresh_answers(tmp_path / "fresh", slow, methods=BOTH, longest_side=40)
    assert answers(collection) == new
    assert seen == [old] * seen.count(old) + [new["texture"]] * (len(seen) - seen.count(old))
    assert old in seen
    assert not collection.update(methods=BOTH[::-1]).info().needs_rebuild
    assert ranking(collection.search(Part(PROBE), k=999)) == new["gabor"]


def test_requests_join_or_follow_and_a_cancelled_run_resumes(library, slow, tmp_path):
    collection = library.create_collection("c", source=slow, methods=BOTH)
    first = collection.index()
    wait_until(lambda: first.refresh().state == "running")
    second, third = collection.index(), collection.index()
    assert first.id != second.id == third.id
    assert "before it" in second.notice
    assert second.cancel().state == "cancelled"
    wait_until(lambda: first.refresh().done)
    kept = first.cancel().added
    assert len(collection) == kept < SLOW
    resumed = collection.index().wait()
    assert (resumed.unchanged, resumed.added) == (kept, SLOW - kept)
    assert [job.id for job in library.jobs("c")] == [resumed.id, second.id, first.id]
    assert answers(collection) == fresh_answers(tmp_path / "fresh", slow, methods=BOTH)


def test_collections_are_listed_reopened_and_deleted(library, source, tmp_path):
    library.create_collection("Tapis d été", source=source).index().wait()
    again = library.create_collection("Tapis d été", source=f"{source}/", exist_ok=True)
    other = library.create_collection("other", source=source)
    assert [c.name for c in library.collections()] == ["Tapis d été", "other"]
    assert len(again) == len(library.collection("Tapis d été")) == 16
    for call, error, words in [
        (lambda: library.create_collection("other", source=source), Conflict, "already exists"),
        (lambda: library.create_collection("other", tmp_path, exist_ok=True), Conflict, "source"),
        (lambda: library.create_collection("a/b", source=source), InvalidRequest, "a name is"),
        (lambda: library.create_collection("x", tmp_path / "no"), BadSource, "does not exist"),
        (lambda: library.create_collection("x", source, methods=["y"]), InvalidRequest, "'y'"),
        (lambda: other.update(source=tmp_path / "no"), BadSource, "does not exist"),
        (lambda: library.collection("x"), NotFound, "no collection called 'x'"),
        (lambda: library.job("é"), NotFound, "no job"),
    ]:
        with pytest.raises(error, match=words):
            call()

    job = other.index()
    for collection in (again, other):
        collection.delete()
    assert job.wait().state in ("cancelled", "succeeded")
    assert library.collections() == []
    assert len(library.create_collection("Tapis d été", source=source)) == 0
    assert list(library.jobs("Tapis d été")) == []
    assert len(list(source.rglob("*.png"))) == 16


def test_a_file_that_kills_its_worker_fails_alone_and_is_not_opened_again(library, source, traps):
    collection = library.create_collection("c", write_files(source, {"killer.png": png(PROBE)}))
    job = collection.index().wait(120)
    assert counts(job) == {"added": 16, "failed": 1}
    assert job.failures[0].key == "killer.png"
    assert "crashed" in job.failures[0].reason
    assert collection.index().wait(60).total == 0
