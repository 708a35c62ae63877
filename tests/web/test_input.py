"""Boxes by keyboard, mouse and touch, and the arithmetic behind them."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from playwright.sync_api import expect
from scipy.spatial.distance import cdist
from skimage.measure import points_in_poly

from emdex.tables.writing import csv_text
from tests.pictures import png, texture
from tests.web.browsing import PHONE, drag, middle, on_stage, swipe
from tests.web.site import LEFT, MIXED, boxes, expect_hits, parts, run, settled


def test_the_keyboard_adds_moves_resizes_and_removes_a_box(site, page):
    site.open(page)
    page.locator(".window .tile").first.focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Add a box")).to_be_focused()
    page.keyboard.press("Enter")
    assert boxes(page) == [[36, 36, 24, 24, 0.2]]
    for key in ("ArrowLeft", "ArrowLeft", "ArrowDown", "Shift+ArrowRight"):
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile("box=30,39,27,24,"))
    expect_hits(page, site.ranking(*parts(page, key="checks/1.png")))
    page.keyboard.press("Delete")
    assert boxes(page) == []
    expect(page.get_by_role("button", name="Add a box")).to_be_focused()


def test_the_mouse_moves_and_resizes_a_box_and_escape_cancels(site, page):
    site.open(page, key=MIXED, box="48,48,48,48,0.2")
    drag(page, (0.4, 0.4), (1.2, 0.4))
    assert boxes(page) == [[144, 48, 48, 48, 0.2]]
    drag(page, (0.75, 0.5), (0.5, 0.75))
    assert boxes(page) == [[96, 48, 96, 96, 0.2]]
    drag(page, *LEFT, release=False)
    expect(page.locator(".stage .box")).to_have_count(2)
    page.keyboard.press("Escape")
    page.mouse.up()
    expect(page.locator(".stage .box")).to_have_count(1)
    assert boxes(page) == [[96, 48, 96, 96, 0.2]]


def test_on_a_phone_a_finger_scrolls_the_page_and_draws_in_the_enlarged_picture(site, new_page):
    page = new_page(**PHONE)
    site.open(page, key=MIXED, box=["140,90,6,6,0.2", "150,10,30,30,0.2"])
    before = page.url
    first = page.locator(".hit .mount").first.bounding_box()
    assert first["y"] + first["height"] < page.locator("nav").bounding_box()["y"]
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    for start in (page.get_by_label("Share of Box A"), page.locator(".stage")):
        page.evaluate("scrollTo(0, 0)")
        swipe(page, middle(start), middle(start) + np.array([6, -90]))
        page.wait_for_function("() => scrollY > 30")
        page.wait_for_timeout(400)  # for the page to come to rest, and a change to settle
    assert page.url == before
    expect(page.locator(".shares output").first).to_have_text("at least 20%")

    page.evaluate("scrollTo(0, 0)")
    page.locator(".stage").tap()
    expect(page.locator(".viewer .box")).to_have_count(2)
    swipe(page, middle(page.locator(".viewer .box").first), on_stage(page, 0.75, 0.75))
    swipe(page, *(on_stage(page, *point) for point in LEFT))
    page.go_back()
    expect(page).to_have_url(re.compile("box=.*box=.*box="))
    wanted = [141, 141, 6, 6, 0.2], [150, 10, 30, 30, 0.2], [19, 48, 48, 96, 0.2]
    assert boxes(page) == [pytest.approx(box, abs=1) for box in wanted]
    slider = middle(page.get_by_label("Share of Box A"))
    swipe(page, slider - np.array([60, 0]), slider)
    expect(page).to_have_url(re.compile(r",6,6,0\.(49|5|51)&"))
    ranking = site.ranking(*parts(page, key=MIXED))
    expect_hits(page, ranking)
    page.locator(".hit .tile").first.tap()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect_hits(page, ranking)


def test_a_strip_is_enlarged_to_draw_a_small_box(site, page, make):
    strip = np.tile(texture("dots", size=120)[:100], (1, 25, 1))
    make("strips", {"strip.png": png(strip)}, methods=["moments"])
    site.open(page, collection="strips", key="strip.png")
    page.get_by_label("Enlarge the picture").click()
    for _ in range(3):
        page.get_by_label("Zoom in").click()
    assert page.locator(".viewer .stage").bounding_box()["height"] > 250
    drag(page, (0.5, 0.2), (0.51, 0.7))
    page.get_by_role("button", name="Done").click()
    expect(page).to_have_url(re.compile("box=1500,20,30,50,"))
    settled(page)
    page.go_back()
    expect(page.locator(".stage .box")).to_have_count(0)


def test_the_theme_follows_the_system_until_it_is_chosen(site, new_page):
    page = new_page(color_scheme="dark")
    site.open(page)
    dark = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    assert max(map(int, re.findall(r"\d+", dark))) < 50
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(page.locator("html")).not_to_have_css("background-color", dark)


def test_outlines_enclose_exactly_the_high_cells(blank):
    outline = "async grid => (await import('./static/pictures/contours.js')).contours(grid, 0.5)"
    levels = st.sampled_from([0, 0.3, 0.6, 1])

    @settings(max_examples=40)
    @given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=7), elements=levels))
    def check(grid):
        centres = np.indices(grid.shape)[::-1].reshape(2, -1).T + 0.5
        inside = np.zeros(grid.size, bool)
        for loop in blank.evaluate(outline, grid.tolist()):
            inside ^= points_in_poly(centres, loop)
        assert (inside == (grid > 0.5).ravel()).all()

    check()


def test_shares_always_fit_in_one_picture(blank):
    slide = """async ([count, moves]) => {
        const { WHOLE, withBox, withShare } = await import("./static/search/query.js");
        let parts = WHOLE;
        while (count--) parts = withBox(parts, [0, 0, 9, 9]);
        for (const [at, points] of moves) parts = withShare(parts, at % parts.length, points / 100);
        return parts.map(({ share }) => share);
    }"""

    @settings(max_examples=40)
    @given(st.integers(1, 8), st.lists(st.tuples(st.integers(0, 7), st.integers(1, 100))))
    def check(count, moves):
        shares = blank.evaluate(slide, [count, [list(move) for move in moves]])
        assert len(shares) == count
        assert min(shares) >= 0.01
        assert sum(shares) <= 1 + 1e-9

    check()


def test_a_stroke_covers_what_lies_within_the_brush(blank):
    stroke = "({ strokeRings }, given) => strokeRings(...given, { width: 100, height: 80 })"
    probes = np.random.default_rng(0).uniform(-10, 110, (2000, 2))
    points = st.tuples(st.integers(0, 100), st.integers(0, 80)).map(list)

    @settings(max_examples=25)
    @given(st.lists(points, min_size=1, max_size=5), st.integers(2, 20))
    def check(path, radius):
        inside = np.zeros(len(probes), bool)
        for ring in run(blank, "teach/brush", stroke, [path, radius]):
            inside ^= points_in_poly(probes, ring)
        line = np.linspace(path, [*path[1:], path[-1]], 200).reshape(-1, 2)
        distance = cdist(probes, line).min(axis=1)
        within = (np.abs(probes - (50, 40)) - (50, 40)).max(axis=1)
        assert inside[(distance < 0.8 * radius) & (within < -0.2 * radius)].all()
        assert not inside[(distance > 1.2 * radius + 0.4) | (within > 0)].any()

    check()


def test_a_download_is_written_as_the_command_line_writes_it(blank):
    cells = st.text("=+-@'\",\t\n a1.\uff1dé") | st.integers(-9, 9) | st.booleans()

    @settings(max_examples=30)
    @given(st.lists(cells, min_size=1, max_size=20))
    def check(row):
        assert run(blank, "csv", "({ csvText }, row) => csvText([row])", row) == csv_text(row, [])

    check()
