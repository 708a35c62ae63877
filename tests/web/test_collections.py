"""Looking after collections, on the real cluster, and the first run of a gateway alone."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import emdex
from tests.deployments import token_of
from tests.pictures import sample_files, write_files
from tests.web.browsing import drag, link, serving
from tests.web.site import expect_hits, parts


@pytest.fixture
def page(cluster, remote, new_page):
    return new_page(key=token_of(cluster.url), timezone_id="Europe/Paris")


def test_a_collection_is_created_followed_scheduled_and_deleted(cluster, remote, page, tmp_path):
    files = sample_files(2)
    write_files(
        tmp_path, files | {"dots/<b>torn.png": files["dots/0.png"][:200], "notes.pdf": b"%PDF-1.4"}
    )
    page.goto(cluster.url)
    page.get_by_role("button", name="Create a collection").click()
    page.get_by_label("Name", exact=True).fill("rugs")
    page.get_by_label("Micrographs").check()
    page.get_by_label("Folder within it").fill("missing")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("does not exist")
    page.get_by_label("Folder within it").fill(tmp_path.name)
    page.keyboard.press("Enter")

    job = page.locator(".job")
    expect(job).to_contain_text(re.compile("Done.*8 added · 1 skipped · 1 failed"))
    job.get_by_text("1 file could not be read").click()
    expect(job.get_by_role("rowheader")).to_have_text("dots/<b>torn.png")
    job.get_by_text("1 file left out").click()
    expect(job.get_by_role("row").last).to_have_text(re.compile("notes.pdf.*PDF"))
    expect(page.locator(".shelf")).to_contain_text("8 pictures")
    expect(page.locator(".workers li")).to_have_count(len(remote.status().workers))

    page.get_by_label("Index again").select_option("weekly")
    page.get_by_label("At", exact=True).fill("04:30")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Next run")).to_contain_text("4:30")
    schedule = remote.collection("rugs").info().schedule
    assert (schedule.cron, schedule.timezone) == ("30 4 * * 1", "Europe/Paris")
    page.reload()
    expect(page.get_by_label("At", exact=True)).to_have_value("04:30")
    page.get_by_label("Index again").select_option("never")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Not scheduled")).to_be_visible()

    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", name="No collections yet")).to_be_visible()
    assert remote.collections() == []


def test_an_emptied_source_is_dropped_only_when_confirmed(cluster, remote, page, tmp_path):
    rugs = remote.create_collection("rugs", write_files(tmp_path, sample_files(1)))
    rugs.index().wait()
    for file in tmp_path.rglob("*.png"):
        file.unlink()
    page.goto(link(cluster.url, "collections", collection="rugs"))
    page.get_by_role("button", name="Index now").click()
    expect(page.locator(".job .note").first).to_contain_text("nothing was removed.")
    page.get_by_role("button", name="Remove the missing pictures").click()
    assert len(rugs) == 4
    page.get_by_role("button", name="Remove them").click()
    expect(page.locator(".job").first).to_contain_text("4 removed")
    page.get_by_role("link", name="Search it").click()
    expect(page.get_by_role("heading", name="No pictures yet")).to_be_visible()


def test_a_bucket_is_indexed_through_the_form_and_searched(cluster, remote, page):
    files = sample_files(2)
    for key, data in files.items():
        cluster.bucket.put(f"page/{key}", data)
    page.goto(cluster.url)
    page.get_by_role("button", name="Create a collection").click()
    page.get_by_role("combobox", name="Source").select_option(cluster.bucket.url)
    page.get_by_label("Folder within it").fill("page")
    page.get_by_label("Micrographs").check()
    page.get_by_label("Name", exact=True).fill("alloy")
    page.keyboard.press("Enter")
    expect(page.locator(".job")).to_contain_text(re.compile("Done.*8 added"))
    alloy = remote.collection("alloy")
    settings = alloy.info().settings
    assert (settings.source, settings.reduction) == (f"{cluster.bucket.url}/page", 1)
    page.get_by_role("link", name="Search it").click()
    page.get_by_title("dots/1.png").click()
    expect_hits(page, [hit.key for hit in alloy.search(emdex.Part(key="dots/1.png"))])


def test_a_first_run_picks_a_folder_of_photos_and_searches_it_by_learned(new_page, tmp_path):
    write_files(tmp_path / "shop" / "Rugs & mats", sample_files(1))
    with serving(tmp_path / "data", tmp_path / "log") as url, emdex.open(url) as library:
        page = new_page(key=None)
        page.goto(f"{url}/?token={token_of(url)}")
        page.get_by_role("button", name="Create a collection").click()
        expect(page.get_by_label("Folder", exact=True)).to_have_value(str(Path.cwd()))
        page.get_by_label("Folder", exact=True).fill(str(tmp_path / "shop"))
        page.get_by_role("button", name="Rugs & mats").click()
        expect(page.get_by_label("Name", exact=True)).to_have_value("Rugs-mats")
        page.get_by_role("button", name="Create and index").click()
        expect(page.locator(".job")).to_contain_text(re.compile("Done.*4 added"), timeout=240_000)
        rugs = library.collection("Rugs-mats")
        assert rugs.info().indexed_methods[0] == "learned"
        page.get_by_role("link", name="Search it").click()
        page.get_by_title("dots/0.png").click()
        drag(page, (0.1, 0.1), (0.9, 0.9))
        expect_hits(page, [hit.key for hit in rugs.search(*parts(page, key="dots/0.png"))])
        expect(page.locator(".hit .lights")).to_have_count(4)
