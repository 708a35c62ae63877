"""Slides in the deep-zoom viewer, and files of several pages."""

import io
import re

import numpy as np
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect

from emdex import Part
from tests.pictures import png, texture
from tests.web.browsing import download, drag, middle
from tests.web.site import expect_hits, parts

WIDTH, HEIGHT, TILE = 3600, 384, 192
PATCHES = (1704, 96), (3000, 100)  # of dots, each as large as a place


def slide():
    pixels = np.tile(texture("stripes", size=HEIGHT), (1, 10, 1))[:, :WIDTH]
    for x, y in PATCHES:
        pixels[y : y + TILE, x : x + TILE] = texture("dots", x, TILE)
    size = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    tifffile.imwrite(file := io.BytesIO(), pixels, ome=True, tile=(128, 128), metadata=size)
    return file.getvalue(), pixels


def test_a_slide_is_zoomed_into_searched_and_taught(site, page, make):
    content, pixels = slide()
    slides = make("slides", {"one.ome.tif": content}, tile=TILE)
    site.open(page, collection="slides", key="one.ome.tif")
    page.get_by_role("button", name="Open it").click()
    for _ in range(2):
        page.get_by_label("Zoom in").click()
    tile = page.locator(".detail img").first
    expect(tile).to_have_js_property("naturalWidth", 512)
    sheet, corner = page.locator(".viewer .stage").bounding_box(), tile.bounding_box()
    scale = sheet["width"] / WIDTH
    left = round((corner["x"] - sheet["x"]) / scale / 512) * 512
    assert corner["x"] == pytest.approx(sheet["x"] + left * scale, abs=2)
    read = "i => { const c = new OffscreenCanvas(512, 384).getContext('2d'); c.drawImage(i, 0, 0);"
    row = tile.evaluate(f"{read} return [...c.getImageData(0, 150, 512, 1).data] }}")
    assert np.corrcoef(row[::4], pixels[150, left : left + 512, 0])[0, 1] > 0.95
    expect(page.locator(".scale")).to_have_text("50 µm")
    bar = page.locator(".scale").evaluate("bar => getComputedStyle(bar, '::after').width")
    assert float(bar.removesuffix("px")) == pytest.approx(100 * scale, abs=1)

    page.get_by_text("Draw", exact=True).click()
    drag(page, (1730 / WIDTH, 0.33), (1860 / WIDTH, 0.66))
    page.get_by_role("button", name="Done").click()
    expect(page).to_have_url(re.compile("box=17"))
    hits = slides.search(*parts(page, key="one.ome.tif"), k=24, places=10)
    places = [re.compile(f"at {hit.box[0]}, {hit.box[1]}$") for hit in hits]
    expect(page.locator(".hit .tile")).to_have_text(places)
    assert ",".join(map(str, hits[0].box)) in download(page, "Download these hits")
    far = next(at for at, hit in enumerate(hits) if hit.box[0] > 2500)
    page.locator(".hit .tile").nth(far).click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator(".place")).to_have_count(len(hits))
    expect(dialog.locator(".lights")).to_be_in_viewport(ratio=0.99)
    assert middle(dialog.locator(".lights")) == pytest.approx(middle(dialog.locator(".own")), abs=2)

    dialog.get_by_role("link", name="Mark yes and no on it").click()
    expect(page.locator(".board .detail img").first).to_be_visible()
    drag(page, (2930 / WIDTH, 0.4), (2980 / WIDTH, 0.6))
    expect(page.locator(".found")).to_have_text(re.compile(r"[1-9]\d% of the masked area"))
    page.get_by_label("Show all of it").click()
    expect(page.locator(".found")).to_have_text(re.compile(r"^\d% of the masked area"))


def test_the_pages_of_a_stack_are_turned_searched_and_named(site, page, make):
    first, *others = (Image.fromarray(texture(kind)) for kind in ("noise", "checks", "dots"))
    first.save(stack := io.BytesIO(), "TIFF", save_all=True, append_images=others)
    files = {"stack.tif": stack.getvalue(), "other.png": png(texture("dots", 1))}
    stacks = make("stacks", files, methods=["moments"])
    site.open(page, collection="stacks", key="stack.tif")
    page.get_by_label("Page", exact=True).fill("3")
    page.keyboard.press("Enter")
    expect(page.locator(".hit .tile").first).to_contain_text("page 3")
    expect_hits(page, [hit.key for hit in stacks.search(Part(key="stack.tif", page=2))])
    page.locator(".hit .tile").first.click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Previous page").click()
    expect(dialog.get_by_label("Page", exact=True)).to_have_value("2")
    dialog.get_by_role("link", name="Search with this picture").click()
    expect(page.locator(".hit .tile").first).to_contain_text("page 2")
