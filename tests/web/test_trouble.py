"""What the page does when requests fail, and when the server's state changes under it."""

import re

from playwright.sync_api import expect

from emdex import Part
from tests.pictures import halves, png, sample_files, texture, write_files
from tests.web.browsing import choose, drag
from tests.web.site import LEFT, MIXED, boxes, expect_hits, parts, settled

WATCH_MS = 3100  # between two looks at the server


def test_faults_say_what_to_do(site, page):
    site.open(page)
    choose(page, "notes.txt", b"not a picture")
    expect(page.get_by_role("alert")).to_contain_text("could not be opened")
    site.open(page, key=MIXED, box="500,0,50,50,0.2")
    expect(page.get_by_role("alert")).to_contain_text("outside the 192 x 192 image")
    page.get_by_role("button", name="Remove Box A").click()
    expect(page.locator(".results [role=status]")).to_have_text("24 results")
    page.context.set_offline(True)
    drag(page, *LEFT)
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.locator(".results [role=status]")).to_be_empty()
    page.context.set_offline(False)
    page.get_by_role("button", name="Try again").click()
    expect_hits(page, site.ranking(*parts(page, key=MIXED)))
    site.open(page, collection="gone")
    expect(page.get_by_role("heading")).to_contain_text("no collection called “gone”")


def test_pictures_that_failed_come_back_with_their_boxes(site, page):
    page.route("**/thumbnail?*", lambda route: route.abort())
    site.open(page, view="search", key=MIXED, box="20,40,50,100,0.3")
    expect(page.get_by_text("Cannot be shown").first).to_be_visible()
    page.unroute("**/thumbnail?*")
    expect(page.locator(".window img").first).to_be_visible()
    page.get_by_role("button", name="Try again").click()
    expect_hits(page, site.ranking(Part(key=MIXED, box=(20, 40, 50, 100), fraction=0.3)))


def test_a_server_that_hangs_is_reported_and_moving_on_is_no_fault(site, page):
    page.clock.install()
    site.open(page, key=MIXED)
    held = []
    page.route("**/search", lambda route: held.append(route), times=2)
    with page.expect_request("**/search"):
        page.get_by_role("button", name="Show more").click()
    with page.expect_request("**/search"):
        drag(page, *LEFT)
    assert page.locator(".toast").count() == 0
    page.clock.fast_forward(10_000)
    expect(page.locator(".outage")).to_contain_text("has not answered for 10 seconds")
    page.get_by_role("button", name="Stop waiting").click()
    page.get_by_role("button", name="Try again").click()
    expect_hits(page, site.ranking(*parts(page, key=MIXED)))
    for route in held:
        route.abort()


def test_an_upload_outlives_its_file(site, page, tmp_path):
    picture = png(halves("checks", "dots", seed=9, size=96))
    file = write_files(tmp_path, {"sample.png": picture}) / "sample.png"
    site.open(page)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a picture").click()
    chooser.value.set_files(file)
    settled(page)
    file.rename(tmp_path / "renamed.png")
    drag(page, *LEFT)
    assert len(boxes(page)) == 1
    expect_hits(page, site.ranking(*parts(page, image=picture)))


def test_the_page_follows_a_collection_from_its_making_to_its_successor(site, page, make, tmp_path):
    def look_again():
        page.clock.fast_forward(WATCH_MS)

    page.clock.install()
    site.open(page, collection="news")
    expect(page.get_by_role("heading")).to_contain_text("no collection called")
    files = sample_files(7, 32)
    news = make("news", files, methods=["moments"])
    look_again()
    expect(page.locator(".window img").first).to_have_js_property("naturalWidth", 32)
    page.locator(".window .tile").first.click()
    query = Part(key="checks/0.png")
    first = [hit.key for hit in news.search(query, k=24)]
    expect_hits(page, first)

    for key in first[1:4]:
        (tmp_path / "news" / key).unlink()
    news.index().wait()
    news.set_metadata({"checks/0.png": {"mill": "north"}})
    page.get_by_role("button", name="Show more").click()
    expect_hits(page, [hit.key for hit in news.search(query, k=48)])
    look_again()
    expect(page.get_by_role("option", name="each mill", include_hidden=True)).to_be_attached()

    page.get_by_role("button", name="Clear the search").click()
    news.delete()
    make("news", {key: png(texture("dots", size=40)) for key in files}, methods=["moments"])
    look_again()
    expect(page.locator(".window img").first).to_have_js_property("naturalWidth", 40)


def test_a_long_name_keeps_its_end_and_the_reference_has_a_link(site, page, make):
    names = [f"micrograph of the second heat after tempering {n:04}.png" for n in (1, 2)]
    make("long", dict.fromkeys(names, png(texture("dots", size=32))), methods=["moments"])
    site.open(page, collection="long")
    tile = page.locator(".window .tile").last
    expect(tile.get_by_text("0002.png")).to_be_in_viewport(ratio=1)
    assert tile.locator(".file").evaluate("name => name.scrollWidth > name.clientWidth")
    expect(page.get_by_role("link", name="API")).to_have_js_property("href", f"{site.url}/docs")
    page.get_by_role("link", name="Collections").click()
    expect(page.locator(".particulars")).to_contain_text(re.compile(r"Pictures\s*2"))
