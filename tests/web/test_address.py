"""The address is the search, and Back undoes one step of it."""

from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from tests.web.browsing import drag
from tests.web.site import LEFT, MIXED, RIGHT, boxes, expect_hits, parts, run

ROUND_TRIP = """async ({ fromParams, toParams }, query) => {
    const { amend, currentRoute } = await import("./static/route.js");
    amend("search", toParams({ name: "cloth" }, query));
    return fromParams(currentRoute().params);
}"""
TEXT = st.text(st.sampled_from(",/%2C&#?=+ ") | st.characters(codec="utf-8"), max_size=8)
FILTER = st.fixed_dictionaries(
    {"field": TEXT, "test": st.sampled_from(["is", "any", "min", "max"]), "value": TEXT}
)
OPTIONS = st.fixed_dictionaries(
    {
        **dict.fromkeys(("method", "prefix", "group_by", "places"), TEXT),
        **dict.fromkeys(("phone_photo", "any_rotation", "any_scale", "any_camera"), st.booleans()),
        "colour": st.sampled_from([0, 0.4, 1, 6]),
        "where": st.lists(FILTER, max_size=3),
    }
)


@st.composite
def queries(draw):
    slots = draw(st.lists(st.integers(0, 7), unique=True))
    count = max(len(slots), 1)
    ends = sorted(draw(st.sets(st.integers(1, 100), min_size=count, max_size=count)))
    shares = [(end - start) / 100 for start, end in zip([0, *ends], ends, strict=False)]
    box = st.lists(st.integers(0, 200_000), min_size=4, max_size=4)
    return {
        "key": draw(TEXT.filter(bool)),
        "page": draw(st.integers(0, 3)),
        "upload": None,
        "contains": draw(TEXT),
        "parts": [
            {"slot": slot, "box": draw(box) if slots else None, "share": share}
            for slot, share in zip(slots or [0], shares, strict=True)
        ],
        "options": draw(OPTIONS),
    }


def test_any_query_comes_back_from_its_address(blank):
    @settings(max_examples=40)
    @given(queries())
    def check(query):
        assert run(blank, "search/query", ROUND_TRIP, query) == query

    check()


def test_back_returns_to_each_search_with_its_letters(site, page):
    site.open(page, key=MIXED)
    drag(page, *LEFT)
    first = site.ranking(*parts(page, key=MIXED))
    drag(page, *RIGHT)
    both = boxes(page)
    page.get_by_role("button", name="Remove Box A").click()
    page.reload()
    expect(page.locator(".stage .tag")).to_have_text(["B"])
    page.go_back()
    expect(page.locator(".stage .tag")).to_have_text(["A", "B"])
    assert boxes(page) == both
    page.go_back()
    expect_hits(page, first)
