"""The web page in Chromium: a box to its list, a mark to its mask, panning and browsing.

python -m tests.benchmarks.page [search] [teach] [pan] [browse]
"""

import io
import json
import sys
import time
from contextlib import contextmanager
from functools import partial

import numpy as np
import tifffile
from PIL import Image

from tests.benchmarks import crops, stock
from tests.benchmarks.quality import print_table
from tests.deployments import token_of
from tests.web.browsing import choose, chromium, drag, link, serving

SEARCHED, BROWSED = 10_000, 100_000
PICTURES, BOXES = 5, 4
JUMPS = 20
MARKS = 4  # on each picture
SLIDE = 12_288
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
MASK_STOPWATCH = """() => {
    const board = document.querySelector(".board"), old = board.querySelector(".lights");
    let released;
    addEventListener("pointerup", event => released = event.timeStamp, { once: true });
    window.masked = (async () => {
        do await new Promise(requestAnimationFrame);
        while ([null, old].includes(board.querySelector(".lights")));
        await new Promise(setTimeout);
        return performance.now() - released;
    })();
}"""
# The picture is dragged 20 pixels a frame, in a wide circle, so that new tiles keep coming.
PAN = """async () => {
    const canvas = document.querySelector(".viewer .canvas"), gaps = [];
    const send = (type, turn) => canvas.dispatchEvent(new MouseEvent(type, {
        bubbles: true, clientX: 2000 * Math.sin(turn), clientY: 2000 * (1 - Math.cos(turn)),
    }));
    send("mousedown", 0);
    for (let last = await new Promise(requestAnimationFrame); gaps.length < 600; ) {
        send("mousemove", (gaps.length + 1) / 100);
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
    }
    send("mouseup", 6);
    return gaps;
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
def opened(make):
    with stock.opened() as library:
        name = make(library).name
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
    phone = {"phone_photo": "true"}
    cases = {
        "stored picture": (None, True, {}),
        "stored picture, not waiting for lights": (None, False, {}),
        "upload of 768 x 512": (768, True, {}),
        "upload of 24 megapixels": (6000, True, {}),
        "the same as a phone photo of a sample": (6000, True, phone),
    }
    rows = []
    with opened(partial(stock.collection, count=SEARCHED)) as (url, collection, page):
        for name, (side, patient, options) in cases.items():
            listed, lit = zip(
                *box_times(page, url, side, patient, {"collection": collection, **options}),
                strict=True,
            )
            rows.append([name, *spread(listed), *(spread(lit) if patient else ["", ""])])
    print(f"From releasing a box, on {SEARCHED:,} images, in ms; {PICTURES * BOXES} boxes a row")
    print_table(["query", "list, median", "95%", "screen lit, median", "95%"], rows)


def teach():
    """Each mark is made while the last one's list and review may still be under way."""
    random, times = np.random.default_rng(0), []
    with opened(partial(stock.collection, count=SEARCHED)) as (url, collection, page):
        for _ in range(PICTURES):
            key = stock.key_of(random.integers(SEARCHED))
            page.goto(link(url, "teach", collection=collection, key=key))
            page.get_by_alt_text(key).wait_for()
            for number in range(MARKS):
                page.keyboard.press("yn"[number % 2])
                corner = np.array(divmod(number, 2)) / 2 + random.uniform(0.05, 0.2, 2)
                drag(page, corner, corner + 0.25, release=False)
                time.sleep(0.5)  # a quick hand
                page.evaluate(MASK_STOPWATCH)
                page.mouse.up()
                if times or number:  # the very first mark has no mask
                    times.append(page.evaluate("masked"))
    print(f"From releasing a mark, on {SEARCHED:,} images, in ms; {len(times)} marks")
    print_table(["", "median", "95%"], [["until its mask is painted", *spread(times)]])


def slides(library):
    """One pyramid of crops, side by side. Panning does not depend on how it is indexed."""
    path = stock.BUILD / "slides" / "slide.ome.tif"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        cuts = [crops.crop(number).convert("RGB").resize((256, 256)) for number in range(101)]
        whole = Image.new("RGB", (SLIDE, SLIDE))
        for number, corner in enumerate(np.ndindex(SLIDE // 256, SLIDE // 256)):
            whole.paste(cuts[number % len(cuts)], [256 * each for each in corner])
        layout = {"tile": (256, 256), "compression": "jpeg"}
        with tifffile.TiffWriter(path) as file:
            file.write(np.asarray(whole), subifds=2, **layout)
            for factor in (4, 16):
                file.write(np.asarray(whole.reduce(factor)), subfiletype=1, **layout)
    settings = {"methods": ["moments"], "reduction": 4, "tile": 512}
    made = library.create_collection("slides", path.parent, exist_ok=True, **settings)
    made.index().wait()
    return made


def pan():
    with opened(slides) as (url, collection, page):
        box = f"{SLIDE // 2},{SLIDE // 2},512,512,1"
        page.goto(link(url, collection=collection, key="slide.ome.tif", box=box))
        page.get_by_label("Enlarge the picture").click()
        page.wait_for_selector(".detail img")
        tiles = []
        page.on("response", lambda reply: "box=" in reply.url and tiles.append(reply))
        gaps = page.evaluate(PAN)
    print(f"Panning a slide of {SLIDE:,} pixels a side at full size; {len(tiles)} tiles came")
    rows = [["a frame", *spread(gaps), f"{1000 / np.mean(gaps):.0f}"]]
    print_table(["", "median ms", "95%", "frames a second"], rows)


def browse():
    with opened(partial(stock.collection, count=BROWSED)) as (url, collection, page):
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
    every = {run.__name__: run for run in (search, teach, pan, browse)}
    for name in sys.argv[1:] or every:
        every[name]()
