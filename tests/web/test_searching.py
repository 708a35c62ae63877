import csv
import io
import re

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from playwright.sync_api import expect

from emdex import Part
from tests.pictures import halves, png, sample_files, texture
from tests.web.browsing import choose, download, drag
from tests.web.site import (
    LEFT,
    MARKUP,
    MIXED,
    ODD_KEY,
    ON_THE_LEFT,
    RIGHT,
    SIDE,
    boxes,
    expect_hits,
    parts,
    settled,
)

HAND_OVER = """([type, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], `${type}.png`));
    const init = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
    document.body.dispatchEvent(new (type === "drop" ? DragEvent : ClipboardEvent)(type, init));
}"""


def test_a_drawn_box_finds_and_lights_its_texture(site, page):
    site.open(page)
    page.get_by_role("searchbox").fill("mixed/s")
    page.get_by_title(MIXED).click()
    drag(page, *LEFT)
    assert boxes(page) == [pytest.approx([0.1 * SIDE, 48, 48, 96, 0.2], abs=1)]
    ranking = site.ranking(*parts(page, key=MIXED))
    expect_hits(page, ranking)
    assert all("stripes" in key for key in ranking[:10])
    expect(page.locator(".hit .tile").first).to_have_text(re.compile(r"distance [\d.]+$"))
    for key, side in (("mixed/stripes-noise.png", 1), ("mixed/noise-stripes.png", 0)):
        hit = page.locator(f".hit[data-key='{key}']")
        hit.scroll_into_view_if_needed()
        outline = hit.locator(".lights path:not(.veil)")
        assert outline.evaluate(ON_THE_LEFT) == pytest.approx(side, abs=0.1)
        assert hit.locator(".lights").bounding_box() == hit.locator("img").bounding_box()


def test_two_boxes_share_a_picture_and_have_a_link(site, page, new_page):
    site.open(page, key=MIXED)
    drag(page, *LEFT)
    drag(page, *RIGHT)
    page.get_by_label("Share of Box A").fill("0.9")
    expect(page.locator(".shares output")).to_have_text(["at least 90%", "at least 10%"])
    page.get_by_label("Share of Box A").fill("0.3")
    expect(page.locator(".shares output")).to_have_text(["at least 30%", "at least 20%"])
    page.get_by_label("Share of Box A").fill("0.9")
    page.get_by_label("Share of Box B").fill("0.5")
    expect(page).to_have_url(re.compile(r",0\.5&box=.*,0\.5$"))
    ranking = site.ranking(*parts(page, key=MIXED))
    assert set(ranking[:2]) == {MIXED, "mixed/dots-stripes.png"}
    expect_hits(page, ranking)

    other = new_page()
    other.goto(page.url)
    expect_hits(other, ranking)
    expect(other.locator(".stage .box")).to_have_count(2)
    other.get_by_role("button", name="Show more").click()
    hits = site.cloth.search(*parts(page, key=MIXED), k=100)
    expect_hits(other, [hit.key for hit in hits])
    rows = list(csv.DictReader(io.StringIO(download(other, "Download these hits"))))
    assert [(row["key"], float(row["distance"]), row["sku"]) for row in rows] == [
        (hit.key, hit.distance, hit.metadata["sku"]) for hit in hits
    ]


def test_a_hit_is_compared_and_becomes_the_next_query(site, page):
    site.open(page, key=MIXED, box="20,40,50,100,0.3")
    everything = site.ranking(*parts(page, key=MIXED), k=100)
    page.get_by_label("Light the matches").uncheck()
    page.locator(".hit .tile").last.click()
    page.keyboard.press("ArrowRight")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("img", name=everything[24]).last).to_be_visible()
    expect(dialog.locator(".lights")).to_be_attached()
    expect(dialog.locator(".lights")).to_be_hidden()
    dialog.get_by_label("Light the matches").check()
    expect(dialog.locator(".lights")).to_be_visible()
    dialog.get_by_role("link", name="Search with this picture").click()
    expect_hits(page, site.ranking(Part(key=everything[24])))
    page.go_back()
    expect_hits(page, everything)
    expect(page.locator(".hit").nth(23)).to_be_in_viewport()
    expect(page.get_by_label("Light the matches")).to_be_checked()


def test_options_reach_the_search(site, page):
    site.open(page, key=MIXED, box="20,40,50,100,0.2")
    (part,) = parts(page, key=MIXED)
    page.get_by_label("A phone photo of a sample").check()
    expect_hits(page, site.ranking(part, phone_photo=True))
    page.get_by_text("More options").click()
    page.get_by_role("button", name="Reset options").click()

    page.get_by_label("Colour counts").fill("0")
    page.get_by_label("Only paths").fill("mixed/")
    for field, test, value in (("lot", "any", "000, 002"), ("width", "min", "95")):
        page.get_by_role("button", name="Add a filter").click()
        row = page.locator(".filter").last
        row.get_by_label("Field").select_option(field)
        row.get_by_label("Test").select_option(test)
        row.get_by_label("Value").fill(value)
    where = {"lot": ["000", "002"], "width": {"min": 95}}
    filtered = site.ranking(part, colour=0, prefix="mixed/", where=where)
    assert len(filtered) == 6
    expect_hits(page, filtered)
    page.reload()
    expect_hits(page, filtered)

    page.get_by_text("More options").click()
    page.get_by_label("Only paths").fill("nowhere/")
    page.locator(".notice").get_by_role("button", name="Reset options").click()
    page.get_by_role("combobox", name="Show").select_option("sku")
    expect_hits(
        page, [f"sku: {hit.metadata['sku']}" for hit in site.cloth.search(part, group_by="sku")]
    )


def test_a_method_of_one_vector_takes_one_box_and_no_share(site, page):
    site.open(page, key=MIXED, method="moments")
    drag(page, *LEFT)
    drag(page, *RIGHT)
    (box,) = boxes(page)
    expect_hits(page, site.ranking(Part(key=MIXED, box=box[:4]), method="moments"))
    expect(page.get_by_label("Share of")).to_be_hidden()
    site.open(page, key=MIXED, method="moments", box=["0,0,48,48,0.3", "96,96,48,48,0.4"])
    expect(page.get_by_role("application", name="Box B")).to_be_visible()
    drag(page, (0.6, 0.6), (1.2, 0.6))
    assert boxes(page) == [[0, 0, 48, 48, 0.3], [144, 96, 48, 48, 0.4]]


@pytest.mark.parametrize("event", ["drop", "paste"])
def test_a_picture_is_dropped_or_pasted(site, page, event):
    site.open(page)
    expect(page.locator(".dropzone")).to_be_visible()
    picture = png(halves("checks", "dots", seed=9, size=96))
    page.evaluate(HAND_OVER, [event, list(picture)])
    expect_hits(page, site.ranking(Part(picture)))


def test_heic_and_deep_tiff_display(site, page):
    pixels, heic, tiff = halves("dots", "stripes", seed=3)[:128], io.BytesIO(), io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(heic)
    Image.fromarray(pixels[..., 0].astype(np.uint16) * 257).save(tiff, "TIFF")
    site.open(page)
    for name, file in (("phone.heic", heic), ("scan.tif", tiff)):
        choose(page, name, file.getvalue())
        expect(page.get_by_alt_text(name)).to_have_js_property("naturalHeight", 128)
        drag(page, *RIGHT)
        expect_hits(page, site.ranking(*parts(page, image=file.getvalue())))


def test_a_large_upload_does_not_travel_for_each_hit(site, page):
    photo = io.BytesIO()
    Image.fromarray(halves("stripes", "dots", size=384)).resize((2400, 600)).save(photo, "BMP")
    site.open(page)
    page.evaluate("""() => {
        const append = FormData.prototype.append;
        window.sent = [];
        FormData.prototype.append = function (name, value, ...rest) {
            if (value instanceof Blob) sent.push(value.size);
            append.call(this, name, value, ...rest);
        };
    }""")
    choose(page, "photo.bmp", photo.getvalue())
    settled(page)
    drag(page, (0.6, 0.6), (1.1, 1.1))
    expect(page.locator(".hit .lights").nth(1)).to_be_visible()
    page.get_by_label("Share of Box A").fill("0.4")
    expect(page.locator(".results h1")).to_contain_text("40%")
    whole = len(photo.getvalue())
    assert page.evaluate("sent") == [whole] * 3  # to show it, for all of it, and for the box

    page.get_by_label("A phone photo of a sample").check()
    expect(page.locator(".results")).to_have_attribute("aria-busy", "false")
    expect(page.locator(".hit .lights").nth(1)).to_be_visible()
    search, *explanations = page.evaluate("sent")[3:]
    assert search == whole
    assert 0 < max(explanations) < whole / 5


def test_a_slow_answer_never_replaces_a_newer_one(site, page):
    site.open(page, key=MIXED)
    held = []
    page.route("**/search", lambda route: held.append(route), times=1)
    drag(page, *LEFT)
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/search")):
        drag(page, (0.2, 0.5), (0.8, 0.5))
    expect_hits(page, site.ranking(*parts(page, key=MIXED)))
    held[0].abort()


def test_names_and_metadata_stay_text(site, page):
    site.open(page)
    page.get_by_role("searchbox").fill("odd/<")
    expect(page.get_by_role("heading", name="1 of 29 pictures")).to_be_visible()
    page.locator(".window .tile").click()
    settled(page)
    page.reload()
    expect(page.locator(".hit .path").first).to_have_text(ODD_KEY)
    page.locator(".hit .tile").first.click()
    expect(page.get_by_role("dialog").get_by_text(MARKUP, exact=True)).to_be_visible()
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_browsing_holds_only_what_is_near_the_screen(site, page, make):
    tiny = next(iter(sample_files(1, 16).values()))
    make("many", {f"{n:04}.png": tiny for n in range(700)}, methods=["moments"])
    site.open(page, collection="many")
    expect(page.get_by_role("link", name="0000.png").locator("img")).to_be_visible()
    expect(page.locator(".window .mount").first).to_have_css("aspect-ratio", "1 / 1")
    page.keyboard.press("End")
    last = page.get_by_role("link", name="0699.png")
    expect(last.locator("img")).to_be_in_viewport()
    assert page.locator(".window > li").count() < 60
    page.set_viewport_size({"width": 1900, "height": 800})
    expect(last).to_be_in_viewport()
    last.click()
    settled(page)
    page.go_back()
    expect(last).to_be_in_viewport()


def test_browsing_takes_a_piece_of_a_name_and_filters_as_typed(site, page, make):
    files = {f"Café {n}.png": png(texture("dots", n, 32)) for n in range(4)}
    shop = make("shop", files | {"tea.png": files["Café 0.png"]}, methods=["moments"])
    mills = ["Smith, Jones Ltd", "Smith, Jones Ltd", "Acme", "Acme"]
    rows = zip(files, mills, (4.99, 100, 24.5, 1200), strict=True)
    shop.set_metadata({key: {"mill": mill, "price": price} for key, mill, price in rows})
    site.open(page, collection="shop")
    names, row = page.locator(".window .path"), page.locator(".filter").last
    page.get_by_role("searchbox").fill("AFE\u0301")
    expect(names).to_have_text(list(files))
    page.get_by_role("button", name="Filter", exact=True).click()
    row.get_by_label("Field").select_option("mill")
    expect(row.locator("datalist option").last).to_have_attribute(
        "label", f"{mills[0]} · 2 pictures"
    )
    row.get_by_label("Test").select_option("any")
    row.get_by_label("Value").fill(mills[0])
    expect(names).to_have_text(["Café 0.png", "Café 1.png"])
    row.get_by_label("Test").select_option("not")
    page.get_by_role("button", name="Add a filter").click()
    row.get_by_label("Field").select_option("price")
    row.get_by_label("Test").select_option("max")
    row.get_by_label("Value").fill("cheap")
    expect(page.get_by_role("alert")).to_contain_text("cheap")
    row.get_by_label("Value").fill("24,50")
    expect(names).to_have_text(["Café 2.png"])
    page.reload()
    expect(page.get_by_role("heading", name="1 of 5 pictures")).to_be_visible()
