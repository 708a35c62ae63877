"""The two deployments give the same answers, and a collection moves between them."""

import io
import tarfile
from dataclasses import replace

import pytest

from emdex import Material, Part
from emdex.errors import Conflict, InvalidRequest
from tests.answers import PROBE, answers, counts
from tests.data import DATA
from tests.pictures import write_files

METHODS = ["texture", "gabor", "haar", "moments"]


@pytest.mark.public_images
def test_photos_in_minio_rank_as_they_do_in_a_folder(embedded, remote, cluster, tmp_path):
    root = DATA / "animals"
    paths = [p for kind in sorted((root / "photos").iterdir()) for p in sorted(kind.iterdir())[:8]]
    files = {f"{path.parent.name}/{path.name}": path.read_bytes() for path in paths}
    local = embedded.create_collection("zoo", source=write_files(tmp_path, files), methods=METHODS)
    local.index().wait()
    served = None
    for part in (list(files)[:40], list(files)[40:50], list(files)[50:]):  # three segments
        for key in part:
            cluster.bucket.put(f"zoo/{key}", files[key])
        served = served or remote.create_collection(
            "zoo", f"{cluster.bucket.url}/zoo", methods=METHODS
        )
        assert served.index().wait().added == len(part)

    coat = Part(root / "queries/zebra_204.jpg", box=(312, 100, 240, 120), fraction=0.1)
    assert all(hit.key.startswith("zebra/") for hit in served.search(coat, k=3))
    stored = Part(key=next(iter(files)))
    taught = Part(material=Material(yes=[replace(coat, fraction=None)], no=[stored]), fraction=0.2)
    for parts, options in [
        ([coat], {"k": 12, "coverage": True, "tolerance": 0.7}),
        ([taught], {"coverage": True}),
        ([coat, stored], {"method": "gabor", "any_rotation": True}),
        ([coat], {"any_scale": True, "any_camera": True, "colour": 0.5}),
        ([stored], {"method": {"texture": 1, "haar": 0.2, "moments": 0.4}, "k": 99}),
    ]:
        assert served.search(*parts, **options) == local.search(*parts, **options)
    assert served.coverage(taught) == local.coverage(taught)
    assert served.review(taught).suggested[0].box == local.review(taught).suggested[0].box
    here, there = (c.explain(stored.key, coat).maps[0] for c in (local, served))
    assert (here == there).all()
    assert served.scale("gabor") == local.scale("gabor")


@pytest.mark.public_images
def test_every_sample_format_indexes_from_a_folder_and_from_minio(embedded, remote, cluster):
    root = DATA / "formats"
    paths = [path for path in root.rglob("*") if path.is_file()]
    for path in paths:
        cluster.bucket.put(f"formats/{path.relative_to(root).as_posix()}", path.read_bytes())
    local = embedded.create_collection("formats", source=root)
    served = remote.create_collection("formats", source=f"{cluster.bucket.url}/formats/")
    for collection in (local, served):
        assert counts(collection.index().wait()) == {"added": len(paths)}
    assert answers(served) == answers(local)
    for scene in ("Landscape", "Portrait"):
        hits = served.search(Part(key=f"exif-orientation/{scene}_6.jpg"), k=9)
        assert {hit.key for hit in hits} == {f"exif-orientation/{scene}_{n}.jpg" for n in range(9)}


def test_export_and_import_carry_everything_both_ways(embedded, remote, source, tmp_path):
    write_files(source, {"broken.jpg": b""})
    options = {"methods": METHODS, "key_pattern": "{kind}/*", "exclude": ["noise/0.png"]}
    original = embedded.create_collection("c", source=source, **options)
    original.index().wait()
    (source / "dots/3.png").unlink()
    original.index().wait()
    original.set_metadata({"dots/0.png": {"lot": 3}})
    original.schedule("0 3 * * *", "Europe/Paris")

    original.export(tmp_path / "out.tar")
    served = remote.import_collection(tmp_path / "out.tar")
    served.export(tmp_path / "back.tar")
    back = embedded.import_collection(tmp_path / "back.tar", name="back")
    for copy in (served, back):
        assert answers(copy) == answers(original)
        assert copy.search(Part(PROBE), where={"lot": 3})[0].metadata == {"kind": "dots", "lot": 3}
        assert copy.info().schedule == original.info().schedule
        assert counts(copy.index().wait()) == {"unchanged": 14, "skipped": 1, "failed": 1}
        assert copy.verify() == []
    with pytest.raises(Conflict, match="another name"):
        remote.import_collection(tmp_path / "out.tar")


def test_a_damaged_archive_imports_nothing(indexed, library, tmp_path):
    indexed.export(tmp_path / "whole.tar")
    whole = (tmp_path / "whole.tar").read_bytes()
    with tarfile.open(fileobj=io.BytesIO(whole)) as tar:
        *_, table, last = tar.getmembers()
    at = table.offset_data + table.size // 2
    flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    for damaged in (b"", b"hello", whole[:at], whole[: last.offset], flipped):
        (tmp_path / "bad.tar").write_bytes(damaged)
        with pytest.raises(InvalidRequest, match="not a whole emdex archive"):
            library.import_collection(tmp_path / "bad.tar", name="copy")
    assert [collection.name for collection in library.collections()] == ["samples"]
