"""Boxes by keyboard, mouse and touch, and the arithmetic behind them."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from playwright.sync_api import expect
from skimage.measure import points_in_poly

from tests.web.browsing import drag, on_stage
from tests.web.site import LEFT, MIXED, boxes, expect_hits, parts

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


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
    expect(page).to_have_url(re.compile("box=32,38,26,24,"))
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


def test_a_finger_points_and_draws_on_a_narrow_screen(site, new_page):
    page = new_page(**PHONE)
    site.open(page, key=MIXED)
    page.touchscreen.tap(*on_stage(page, 0.75, 0.5))
    expect(page.locator(".stage .box")).to_have_count(1)
    screen = page.context.new_cdp_session(page)
    for phase, points in (("Start", LEFT[:1]), ("Move", LEFT[1:]), ("End", ())):
        touches = [dict(zip("xy", on_stage(page, *point), strict=True)) for point in points]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{phase}", "touchPoints": touches})
    expect(page).to_have_url(re.compile("box=.*box="))
    assert boxes(page) == [
        pytest.approx(box, abs=1) for box in ([120, 72, 48, 48, 0.2], [19, 48, 48, 96, 0.2])
    ]
    expect_hits(page, site.ranking(*parts(page, key=MIXED)))
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]


def test_the_theme_follows_the_system_until_it_is_chosen(site, new_page):
    page = new_page(color_scheme="dark")
    site.open(page)
    dark = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    assert max(map(int, re.findall(r"\d+", dark))) < 50
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(page.locator("html")).not_to_have_css("background-color", dark)


def test_outlines_enclose_exactly_the_high_cells(site, page):
    site.open(page)
    outline = "async grid => (await import('./static/search/contours.js')).contours(grid, 0.5)"
    levels = st.sampled_from([0, 0.3, 0.6, 1])

    @settings(max_examples=40)
    @given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=7), elements=levels))
    def check(grid):
        centres = np.indices(grid.shape)[::-1].reshape(2, -1).T + 0.5
        inside = np.zeros(grid.size, bool)
        for loop in page.evaluate(outline, grid.tolist()):
            inside ^= points_in_poly(centres, loop)
        assert (inside == (grid > 0.5).ravel()).all()

    check()


def test_shares_always_fit_in_one_picture(site, page):
    site.open(page)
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
        shares = page.evaluate(slide, [count, [list(move) for move in moves]])
        assert len(shares) == count
        assert min(shares) >= 0.01
        assert sum(shares) <= 1 + 1e-9

    check()
