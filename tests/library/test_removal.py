"""An index run never throws the index away, and a moved file is the same image."""

import shutil

import pytest

from emdex import Part
from emdex.errors import Conflict
from tests.answers import PROBE, answers, counts, fresh_answers
from tests.deployments import wait_until
from tests.pictures import KINDS, SLOW, png, texture, write_files


@pytest.fixture
def collection(library, source, traps):
    made = library.create_collection("c", source=source, key_pattern="{kind}/*")
    made.index().wait()
    return made


def metadata(collection):
    return {image.key: image.metadata for image in collection.images()}


def assert_refused(collection, words, **options):
    before = answers(collection)
    job = collection.index(**options).wait(60)
    assert job.state == "failed"
    assert words in job.error
    assert answers(collection) == before


def test_a_rebuild_whose_files_go_while_it_runs_is_not_swapped_in(library, slow, tmp_path):
    collection = library.create_collection("c", source=write_files(slow, {"notes.txt": b"stays"}))
    collection.index().wait()
    before = answers(collection)
    job = collection.update(longest_side=40).index()
    wait_until(lambda: job.refresh().total)
    for kind in KINDS:
        (slow / kind).rename(tmp_path / kind)
    assert job.wait(60).state == "failed"
    assert f"of the {SLOW} images are gone" in job.error
    assert answers(collection) == before


def test_files_that_are_all_cut_to_nothing_remove_nothing_without_permission(collection, source):
    for path in source.rglob("*.png"):
        path.write_bytes(b"")
    assert_refused(collection, "16 of the 16 images")
    job = collection.index(allow_removal=True).wait()
    assert (job.state, job.failed, len(collection)) == ("failed", 16, 0)
    assert job.error.startswith("every file failed")


@pytest.mark.parametrize("mode", [0, 0o200], ids=["permission", "memory"])
def test_a_passing_trouble_keeps_the_signature_and_is_tried_again(collection, source, mode):
    before, paths = answers(collection), sorted(source.rglob("*.png"))
    paths[0].chmod(mode)
    for _ in range(2):
        job = collection.index().wait()
        assert (job.total, counts(job)) == (1, {"unchanged": 15, "failed": 1})
    assert answers(collection) == before

    collection.update(longest_side=64)
    assert_refused(collection, "cannot read 1 of the indexed images")
    collection.update(longest_side=None)
    for path in paths:
        path.chmod(mode)
    assert_refused(collection, "every file failed")
    for path in paths:
        path.chmod(0o644)
    assert counts(collection.index().wait()) == {"unchanged": 16}


def test_patterns_may_drop_any_share_but_not_all(collection):
    assert_refused(collection.update(include=["*.jpeg"]), "leave none of the 16 images")
    assert collection.update(include=["dots/0.png"]).index().wait().removed == 15


def test_permission_with_named_keys_covers_only_those(collection, source):
    for path in sorted(source.rglob("*.png"))[1:]:
        path.unlink()
    collection.update(longest_side=64)
    assert_refused(collection, "14 of the 16", keys=["dots/0.png"], allow_removal=True)


def test_other_pictures_in_the_place_of_the_source_change_nothing(collection, source):
    shutil.rmtree(source)
    write_files(source, {f"{n}.png": png(texture("noise", 50 + n)) for n in range(20)})
    assert_refused(collection, "16 of the 16 images")


@pytest.mark.parametrize("settings", [{}, {"longest_side": 64}], ids=["run", "rebuild"])
def test_renamed_folders_keep_their_metadata(collection, source, tmp_path, settings):
    collection.set_metadata({key: {"was": key} for key in metadata(collection)})
    for kind in KINDS[1:]:
        (source / kind).rename(source / f"new {kind}")
    job = collection.update(**settings).index().wait()
    assert counts(job) == {"moved": 12, "updated" if settings else "unchanged": 4}
    for key, fields in metadata(collection).items():
        assert fields == {"kind": key.split("/")[0], "was": key.removeprefix("new ")}
    assert answers(collection) == fresh_answers(tmp_path / "fresh", source, **settings)

    write_files(source, {"dots/0.png": png(PROBE)})  # another picture takes an old name
    collection.index().wait()
    assert metadata(collection)["dots/0.png"] == {"kind": "dots"}


def test_twins_get_their_own_metadata_or_none(collection, source):
    twins = ["a/x/1.png", "a/y/1.png", "a/2.png", "a/3.png"]
    write_files(source, dict.fromkeys(twins, png(PROBE)))
    collection.index().wait()
    collection.set_metadata({key: {"was": key} for key in [*twins, "dots/0.png"]})
    (source / "a").rename(source / "b")
    for name in "23":
        (source / f"b/{name}.png").rename(source / f"b/{name}{name}.png")
    shutil.copy(source / "dots/0.png", source / "copy.png")
    assert counts(collection.index().wait()) == {"moved": 4, "added": 1, "unchanged": 16}
    (source / "dots/0.png").unlink()  # its copy was there before
    assert counts(collection.index().wait()) == {"removed": 1, "unchanged": 20}
    marked = {key: fields["was"] for key, fields in metadata(collection).items() if "was" in fields}
    assert marked == {"b/x/1.png": "a/x/1.png", "b/y/1.png": "a/y/1.png"}


def test_a_move_outlives_a_cancelled_job(library, slow):
    collection = library.create_collection("c", source=slow)
    collection.index().wait()
    collection.set_metadata({key: {"was": key} for key in metadata(collection)})
    for kind in KINDS[:2]:
        (slow / kind).rename(slow / f"new {kind}")
    for path in slow.rglob("*.png"):
        path.touch()
    job = collection.index()
    wait_until(lambda: job.refresh().added or job.ended)
    if job.cancel().state == "cancelled":
        assert counts(collection.index().wait()) == {"moved": SLOW // 2, "unchanged": SLOW // 2}
    assert all(f == {"was": key.removeprefix("new ")} for key, f in metadata(collection).items())


def test_a_box_on_a_file_that_has_changed_is_refused(collection, source):
    part = Part(key="dots/0.png", box=(0, 0, 64, 64))
    before = collection.search(part)
    path = source / "dots/0.png"
    path.write_bytes(path.read_bytes() + b"other bytes, the same pixels")
    assert collection.search(part) == before
    path.write_bytes(png(texture("stripes", 9)))
    with pytest.raises(Conflict, match="since it was indexed"):
        collection.search(part)
