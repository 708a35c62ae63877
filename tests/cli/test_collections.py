import json
import shutil
from pathlib import Path

import pytest

from tests.pictures import png, texture, write_files


@pytest.fixture(params=["folder", "gateway"])
def anywhere(request, monkeypatch):
    if request.param == "gateway":
        request.getfixturevalue("remote")
        monkeypatch.setenv("EMDEX_URL", request.getfixturevalue("cluster").url)


def test_reading_makes_no_data_folder(run, tmp_path):
    for listing in ("collections", "collections list", "jobs", "schedule"):
        assert run(f"{listing} --json").json == []
        assert run(listing).code == 0
    for line in ("index rugs", "search rugs --key a", "export rugs a", "jobs show 1"):
        assert "no library in emdex-data" in run(line).complaint
    assert not list(tmp_path.iterdir())


def test_the_settings_of_reading(run, photos):
    flags = (
        "--pixel-size 0.5um --tile 256 --channels DAPI,2,0 --margin 0,0,60,0 --background ignore"
    )
    run("index rugs photos")
    settings = run(f"collections update rugs {flags} --json").json["settings"]
    names = "pixel_size", "tile", "channels", "margin", "background"
    assert [settings[n] for n in names] == ["0.5um", 256, ["DAPI", 2, 0], [0, 0, 60, 0], "ignore"]
    assert "TOP,RIGHT" in run("collections update rugs --margin 60").complaint


def test_a_collection_from_first_index_to_deletion(run, photos, anywhere):
    (photos / "broken.jpg").write_bytes(b"not a picture")
    job = run("index rugs photos --method texture,haar --exclude noise/ --json").json
    assert (job["state"], job["added"], job["failed"]) == ("succeeded", 3, 1)
    assert [failure["key"] for failure in job["failures"]] == ["broken.jpg"]
    assert run(f"jobs failures {job['id']} --json").json == job["failures"]
    assert "3 added" in run(f"jobs show {job['id']}").out
    assert "already succeeded" in run(f"jobs cancel {job['id']}").out
    assert "broken.jpg: the content is not" in run("index rugs photos").out

    write_files(photos, {"a.png": png(texture("dots", 3)), "b.png": png(texture("dots", 4))})
    assert run("index rugs --key a.png --json").json["added"] == 1
    changed = run("collections update rugs --reset exclude --parameter moments.space=rgb --json")
    assert changed.json["settings"]["methods"] == ["texture", "haar"]
    assert run("index rugs --json").json["added"] == 2

    Path("lots.csv").write_text("File;Price\nA.PNG;1,50\nb.png;12\nc.png;3\n")
    assert "line 4: c.png" in run("metadata load rugs lots.csv").out
    assert run("search rugs photos/b.png --where price=1..2 --json").keys == ["a.png"]
    assert run("metadata set rugs a.png sku=007 price=").code == 0
    Path("lots.csv").write_text("file,sku\na.png,1\nb.png,2\nb.png,3\n")
    assert "lines 3 and 4" in run("metadata load rugs lots.csv").complaint
    assert run("metadata list rugs --prefix a --json").json == {"a.png": {"sku": "007"}}

    assert run("schedule rugs --timezone Europe/Paris", "0 3 * * *").code == 0
    (schedule,) = run("schedule rugs --json", "0 4 * * *").json
    assert (schedule["cron"], schedule["timezone"]) == ("0 4 * * *", "Europe/Paris")
    assert run("export rugs rugs.tar").code == 0
    assert run("schedule rugs --clear --json").json == []
    assert run("import rugs.tar --name copy --data other --json").json["images"] == 6
    assert run("collections --data other verify copy --json").json == []

    assert "--yes" in run("collections delete rugs").complaint
    assert run("collections delete rugs --yes").code == 0
    assert run("collections --json").json == []


def test_index_never_changes_or_empties_a_collection_unasked(run, photos):
    before = run("index rugs photos --longest-side 64 --json").json
    Path("other").mkdir()
    for line in ("other", "photos --method haar", "--longest-side 128"):
        assert "collections update rugs" in run(f"index rugs {line}").complaint
    assert run("index rugs photos --json").json["unchanged"] == before["added"]
    shutil.rmtree(photos)
    photos.mkdir()
    assert "--allow-removal" in run("index rugs").complaint
    failed = run("index rugs --json")
    assert (failed.code, json.loads(failed.out)["state"]) == (1, "failed")
    assert run("index rugs --allow-removal --json").json["removed"] == before["added"]


def test_names_stay_text_and_whole(run, photos):
    names = ["[bold]x[red].png", "\x1b[2J\nx.png", "long " * 40 + ".png"]
    write_files(photos, dict.fromkeys(names, png(texture("dots"))) | {"\x1b]0;x.jpg": b"?"})
    indexed, found = run("index rugs photos"), run("search rugs photos/dots/0.png")
    assert "\x1b" not in indexed.out + found.out
    assert all(name in found.out for name in (names[0], r"\x1b[2J\nx.png", names[2]))
    assert len(found.out.splitlines()) == 1 + 7


def test_redis_in_the_environment_means_the_cluster(run, photos, cluster, remote, monkeypatch):
    monkeypatch.setenv("EMDEX_REDIS_URL", cluster.redis.url)
    job = run("index rugs photos --no-wait").out.strip()
    assert run(f"jobs wait {job} --json").json["added"] == len(remote.collection("rugs")) == 4
    assert not Path("emdex-data").exists()
    assert run("collections --data elsewhere --json").json == []
