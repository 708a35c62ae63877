"""The web page in Chromium: from releasing a box to the ranked list, and browsing.

python -m tests.benchmarks.page [search] [browse]
"""

import io
import json
import sys
import time
from contextlib import contextmanager

import numpy as np
from PIL import Image

from tests.benchmarks import crops, stock
from tests.benchmarks.quality import print_table
from tests.deployments import token_of
from tests.web.browsing import choose, chromium, drag, link, serving

SEARCHED, BROWSED = 10_000, 100_000
PICTURES, BOXES = 5, 4
JUMPS = 20
VIEWPORT = {"width": 1440, "height": 900}

# Times run from the release of the button to the end of the frame that shows the outcome.
STOPWATCH = """() => {
    const results = document.querySelector(".results");
    const old = results.querySelector(".hit");
    const painted = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    const until = (holds) => new Promise(done => {
        const watcher = new MutationObserver(() => holds() && done(watcher.disconnect()));
        watcher.observe(results, { childList: true, subtree: true });
    }).then(painted).then(() => performance.now() - released);
    const onScreen = () => [...results.querySelectorAll(".hit")]
        .filter(hit => hit.getBoundingClientRect().top < innerHeight);
    let released;
    addEventListener("pointerup", event => released = event.timeStamp, { once: true });
    window.listed = until(() => !old.isConnected);
    window.lit = until(() => !old.isConnected && onScreen().every(h => h.querySelector(".lights")));
}"""
JUMP = """async (share) => {
    const start = performance.now(), first = document.querySelector(".window > li");
    scrollTo(0, share * document.documentElement.scrollHeight);
    const blank = () => [...document.querySelectorAll(".window > li")].some(tile => {
        const { top, bottom } = tile.getBoundingClientRect();
        return bottom > 0 && top < innerHeight && !tile.querySelector("img")?.complete;
    });
    do await new Promise(requestAnimationFrame); while (first.isConnected || blank());
    return performance.now() - start;
}"""
GLIDE = """async () => {
    const gaps = [];
    for (let last = await new Promise(requestAnimationFrame); gaps.length < 300; ) {
        scrollBy(0, 30);
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
    }
    return gaps;
}"""


@contextmanager
def opened(size):
    with stock.opened() as library:
        name = stock.collection(library, size).name
    with serving(stock.INDEX, stock.BUILD / "serve.log") as url, chromium() as browser:
        page = browser.new_page(viewport=VIEWPORT)
        page.add_init_script(
            f"if (location.host) sessionStorage['emdex.key'] = {json.dumps(token_of(url))}"
        )
        yield url, name, page


def photo(number, longest_side):
    """A JPEG of a picture that gives no crops. Grain gives it the file size of a phone's."""
    with Image.open(crops.pictures()[1][number]) as image:
        pixels = np.asarray(image.convert("RGB").resize((longest_side, longest_side * 2 // 3)))
    grain = np.random.default_rng(number).integers(0, 12, pixels.shape[:2], np.uint8)[..., None]
    file = io.BytesIO()
    Image.fromarray(np.minimum(pixels, 243) + grain).save(file, "JPEG", quality=92)
    return file.getvalue()


def spread(milliseconds):
    return [f"{value:.0f}" for value in np.percentile(milliseconds, [50, 95])]


def box_times(page, url, side, patient, options):
    """For each box, the times to the list and, for a patient user, to the lights."""
    random = np.random.default_rng(0)
    for number in range(PICTURES):
        stored = {} if side else {"key": stock.key_of(random.integers(SEARCHED))}
        page.goto("about:blank")
        page.goto(link(url, **stored, **options))
        if side:
            choose(page, "photo.jpg", photo(number, side))
        for _ in range(BOXES):
            page.wait_for_selector(".results[aria-busy=false] .hit img")
            corner = random.uniform(0.05, 0.65, 2)
            drag(page, corner, corner + 0.3, release=False)
            time.sleep(0.2)  # a quick hand
            page.evaluate(STOPWATCH)
            page.mouse.up()
            yield page.evaluate("listed"), page.evaluate("lit") if patient else None
            page.keyboard.press("Delete")


def search():
    phone = dict.fromkeys(("any_rotation", "any_scale", "any_camera"), "true")
    cases = {
        "stored picture": (None, True, {}),
        "stored picture, not waiting for lights": (None, False, {}),
        "upload of 768 x 512": (768, True, {}),
        "upload of 24 megapixels": (6000, True, {}),
        "the same as a phone photo of a sample": (6000, True, phone),
    }
    rows = []
    with opened(SEARCHED) as (url, collection, page):
        for name, (side, patient, options) in cases.items():
            listed, lit = zip(
                *box_times(page, url, side, patient, {"collection": collection, **options}),
                strict=True,
            )
            rows.append([name, *spread(listed), *(spread(lit) if patient else ["", ""])])
    print(f"From releasing a box, on {SEARCHED:,} images, in ms; {PICTURES * BOXES} boxes a row")
    print_table(["query", "list, median", "95%", "screen lit, median", "95%"], rows)


def browse():
    with opened(BROWSED) as (url, collection, page):
        page.goto(link(url, collection=collection))
        page.wait_for_selector(".window img")
        jumps = [page.evaluate(JUMP, (at * 0.618 + 0.3) % 1) for at in range(JUMPS)]
        rows = [
            ["a jump, until the screen is full", *spread(jumps)],
            ["a frame, scrolling 30 pixels each", *spread(page.evaluate(GLIDE))],
        ]
        tiles = page.locator(".window > li").count()
    print(f"Browsing {BROWSED:,} images, in ms; the page holds {tiles} of them")
    print_table(["", "median", "95%"], rows)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("search", "browse"):
        {"search": search, "browse": browse}[name]()
