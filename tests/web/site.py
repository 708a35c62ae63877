"""The collection that the page's tests search, and how to read the page's answers."""

from dataclasses import dataclass
from itertools import permutations
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

import emdex
from tests.pictures import KINDS, halves, png, sample_files
from tests.web.browsing import link

SIDE = 192
MIXED = "mixed/stripes-dots.png"
LEFT, RIGHT = ((0.1, 0.25), (0.35, 0.75)), ((0.65, 0.25), (0.9, 0.75))
MARKUP = "<img src=x onerror=alert(1)>"
ODD_KEY = f"odd/{MARKUP} 50% #1 & é+.png"
# Of a grid of points inside an outline, the share that lies in the left half.
ON_THE_LEFT = """path => {
    const { width, height } = path.ownerSVGElement.viewBox.baseVal;
    const lit = [];
    for (let x = 0.025; x < 1; x += 0.05) for (let y = 0.025; y < 1; y += 0.05)
        if (path.isPointInFill(new DOMPoint(x * width, y * height))) lit.push(x);
    return lit.filter(x => x < 0.5).length / lit.length;
}"""


def cloth_files():
    mixed = {f"mixed/{a}-{b}.png": png(halves(a, b)) for a, b in permutations(KINDS, 2)}
    return sample_files() | mixed | {ODD_KEY: png(halves("noise", "checks", seed=5))}


def cloth_metadata():
    fields = {
        key: {"sku": key.partition("/")[0], "lot": f"{at % 3:03}", "width": 5 * at}
        for at, key in enumerate(cloth_files())
    }
    fields[ODD_KEY]["sku"] = MARKUP
    return fields


@dataclass(frozen=True)
class Site:
    url: str
    library: emdex.Library
    cloth: emdex.Collection
    key = "may-manage"
    search_key = "may-search"
    limited_key = "may-manage-cloth"

    def open(self, page, **params):
        page.goto(link(self.url, **{"collection": "cloth", **params}))
        if "key" in params and "view" not in params:
            settled(page)

    def ranking(self, *parts, **options):
        return [hit.key for hit in self.cloth.search(*parts, **{"k": 24, **options})]


def run(page, module, function, argument):
    """Calls a function, written in JavaScript, with one of the page's modules and an argument."""
    source = f"async given => ({function})(await import('./static/{module}.js'), given)"
    return page.evaluate(source, argument)


def settled(page):
    expect(
        page.locator(".results[aria-busy=false] .results-body > :not(.waiting)").first
    ).to_be_visible()


def expect_hits(page, keys):
    """Waits until the page lists exactly these."""
    expect(page.locator(".hit .path")).to_have_text(keys)


def boxes(page):
    """[x, y, w, h, share] of each box, as the address has them."""
    params = parse_qs(urlsplit(page.evaluate("location.hash")[1:]).query)
    return [[float(number) for number in box.split(",")[:5]] for box in params.get("box", [])]


def parts(page, **picture):
    return [emdex.Part(**picture, box=box[:4], fraction=box[4]) for box in boxes(page)]
