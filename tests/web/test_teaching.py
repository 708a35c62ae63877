"""Teaching a material and measuring it, each checked against the library."""

import csv
import io
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from emdex import Material, Part
from tests.pictures import halves, png
from tests.web.browsing import choose, download, drag
from tests.web.site import LEFT, MIXED, ON_THE_LEFT, RIGHT, SIDE, cloth_metadata, expect_hits

STRIPES = Part(material="stripes")
YES = Part(key=MIXED, box=(20, 40, 50, 100))


@pytest.fixture(autouse=True)
def _no_materials_left(site):
    yield
    for name in site.cloth.materials():
        site.cloth.delete_material(name)


def expect_marks(page, count):
    expect(page.get_by_role("list", name="Marks").get_by_role("listitem")).to_have_count(count)


def save(page, name):
    page.get_by_role("button", name="Save…").click()
    page.get_by_label("Name", exact=True).fill(name)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_box_becomes_a_material_that_is_corrected_and_saved(site, page):
    site.open(page, key=MIXED, box="20,40,50,100,0.2")
    page.get_by_role("button", name="Teach it as a material").click()
    expect(page.get_by_label("No", exact=True)).to_be_checked()
    drag(page, *RIGHT)
    outline = page.locator(".board .lights path:not(.veil)")
    assert outline.evaluate(ON_THE_LEFT) == pytest.approx(1, abs=0.1)
    expect(page.locator(".advice")).to_contain_text("Too few marks")

    page.locator(".hit[data-key='mixed/noise-stripes.png'] .tile").click()
    expect(page.locator(".board").get_by_alt_text("mixed/noise-stripes.png")).to_be_visible()
    page.get_by_text("Brush").click()
    drag(page, *LEFT)
    page.keyboard.press("y")
    drag(page, *LEFT)
    expect(page.locator(".board .fault")).to_contain_text("mark the same area both ways")
    page.keyboard.press("Control+z")
    drag(page, *RIGHT)
    page.get_by_role("button", name="Undo").click()
    expect_marks(page, 3)
    page.get_by_role("button", name="Redo").click()
    page.reload()
    expect_marks(page, 4)
    expect(page.locator(".board .mark")).to_have_count(2)

    cards = page.locator(".suggestions li")
    expect(cards.first).to_be_visible()
    offered = [card.get_attribute("title") for card in cards.locator(".sample").all()]
    cards.first.get_by_role("button", name="No", exact=True).click()
    expect_marks(page, 5)
    expect(page.locator(".review")).to_have_attribute("aria-busy", "false")
    assert [card.get_attribute("title") for card in cards.locator(".sample").all()] == offered
    page.get_by_role("button", name="Show others").click()
    expect(page.locator(".suggestions li[inert]")).to_have_count(0)
    save(page, "stripes")

    saved = site.cloth.material("stripes")
    assert [mark.key for mark in saved.yes] == [MIXED, "mixed/noise-stripes.png"]
    assert saved.no[0].box == pytest.approx((125, 48, 48, 96), abs=1)
    assert offered[0].endswith(saved.no[2].key)
    hits = site.cloth.search(STRIPES, k=24, coverage=True)
    expect_hits(page, [hit.key for hit in hits])
    expect(page.locator(".hit .meter")).to_have_text([f"{hit.coverage[0]:.0%}" for hit in hits])
    share = site.cloth.mask("mixed/noise-stripes.png", STRIPES).mean()
    expect(page.locator(".found")).to_have_text(f"{share:.0%} of this picture")
    expect(page.locator(".advice")).to_contain_text(site.cloth.review(saved).advice)


def test_a_saved_material_reopens_with_outside_pictures_and_masks_and_is_deleted(site, page):
    right = np.zeros((SIDE, SIDE), bool)
    right[40:150, 120:180] = True
    outside = png(halves("stripes", "checks", seed=7))
    marks = Material(yes=[YES], no=[Part(key=MIXED, mask=right), Part(outside, mask=right)])
    site.cloth.save_material("stripes", marks)
    site.open(page, view="teach")
    expect(page.get_by_role("option", name="stripes")).to_be_attached()
    page.get_by_label("Material", exact=True).select_option("stripes")
    expect_hits(page, site.ranking(STRIPES))
    expect(page.locator(".board .mark")).to_have_count(2)
    sheet, mark = (page.locator(name).bounding_box() for name in (".sheet-over", ".mark.no"))
    assert (mark["x"] - sheet["x"]) / sheet["width"] == pytest.approx(120 / SIDE, abs=0.02)

    choose(page, "mine.png", png(halves("stripes", "noise", seed=8)))
    expect(page.get_by_alt_text("mine.png")).to_be_visible()
    drag(page, *LEFT)
    page.get_by_label("Remove no mark 1").click()
    save(page, "stripes")
    again = site.cloth.material("stripes")
    assert [mark.key for mark in (*again.yes, *again.no)] == [MIXED, None, None]
    expect_hits(page, site.ranking(STRIPES))

    page.get_by_role("button", name="Delete…").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect_marks(page, 0)
    assert not site.cloth.materials()


def test_shares_are_tabled_sorted_grouped_and_downloaded(site, new_page):
    others = [Part(key=f"{kind}/0.png") for kind in ("dots", "checks", "noise")]
    site.cloth.save_material("stripes", Material(yes=[YES], no=others))
    shares = site.cloth.coverage(STRIPES)
    ranked = sorted(shares, key=lambda key: -shares[key])
    page = new_page(key=site.search_key)
    site.open(page, view="measure")
    names = page.get_by_role("rowheader")
    expect(names).to_have_text(ranked)
    expect(page.locator("td .meter")).to_have_text([f"{shares[key]:.1%}" for key in ranked])
    bars = [int(text or 0) for text in page.locator(".histogram li").all_inner_texts()]
    assert bars == np.histogram(list(shares.values()), 20, (0, 1))[0].tolist()
    rows = csv.DictReader(io.StringIO(download(page, "Download CSV")))
    assert {row["key"]: float(row["share"]) for row in rows} == dict(shares)
    page.get_by_role("button", name="Picture", exact=True).click()
    page.reload()
    expect(names).to_have_text(sorted(shares))

    names.filter(has_text="mixed/dots-stripes.png").click()
    outline = page.get_by_role("dialog").locator(".lights path:not(.veil)")
    assert outline.evaluate(ON_THE_LEFT) == pytest.approx(0, abs=0.1)
    page.go_back()

    page.get_by_label("A row for each").select_option("lot")
    expect(names).to_have_text(["000", "001", "002"])
    lots = {key: fields["lot"] for key, fields in cloth_metadata().items()}
    for row in csv.DictReader(io.StringIO(download(page, "Download CSV"))):
        own = [share for key, share in shares.items() if lots[key] == row["lot"]]
        assert (int(row["images"]), float(row["mean"])) == (len(own), pytest.approx(np.mean(own)))
        assert float(row["low"]) < np.mean(own) < float(row["high"])
    names.nth(1).click()
    expect(names).to_have_text(sorted(key for key in shares if lots[key] == "001"))

    names.first.click()
    page.get_by_role("link", name="Correct its mask").click()
    expect_marks(page, 4)
    expect(page.locator(".found")).to_have_text(re.compile(r"\d+% of this picture"))
    expect(page.get_by_role("button", name="Save…")).to_have_count(0)
