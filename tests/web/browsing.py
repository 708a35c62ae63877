"""A real gateway and a real Chromium, and what a user does with them."""

import os
import shutil
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

import numpy as np
import urllib3
from playwright.sync_api import sync_playwright

from emdex_services.runtime.process import Process, free_port
from tests.deployments import EMDEX

OFFLINE = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-first-run", "--disable-gpu"),
]
DESKTOP = {"width": 1100, "height": 560}  # each hit on screen costs the tests an explanation
PHONE = {"viewport": {"width": 390, "height": 720}, "has_touch": True, "is_mobile": True}


@contextmanager
def chromium():
    """The one on PATH, or else the one that `make test` has Playwright install."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=OFFLINE) as browser,
    ):
        yield browser


@contextmanager
def serving(data, log, **settings):
    """The URL of `emdex serve` on a folder, once it can answer a search."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"

    def ready():
        with suppress(urllib3.exceptions.HTTPError), urllib3.PoolManager() as pool:
            return pool.request("GET", f"{url}/readyz", retries=False).status == 200
        return False

    env = {name: value for name, value in os.environ.items() if not name.startswith("EMDEX_")}
    command = [*EMDEX, "serve", "--data", data, "--port", str(port)]
    with Process("gateway", command, log, env | settings, ready):
        yield url


def link(url, view="search", **params):
    return f"{url}/#/{view}?{urlencode(params, doseq=True)}"


def on_stage(page, x, y):
    """The point on screen at these shares of the width and height of the picture drawn on."""
    bounds = page.locator(".stage, .board .sheet-over").last.bounding_box()
    return bounds["x"] + x * bounds["width"], bounds["y"] + y * bounds["height"]


def drag(page, start, end, release=True):
    page.mouse.move(*on_stage(page, *start))
    page.mouse.down()
    page.mouse.move(*on_stage(page, *end), steps=2)
    if release:
        page.mouse.up()


def swipe(page, start, end):
    """A finger from one point of the screen to another."""
    screen = page.context.new_cdp_session(page)
    path = [dict(zip("xy", point, strict=True)) for point in np.linspace(start, end, 6).tolist()]
    for phase, points in (("Start", path[:1]), *(("Move", [p]) for p in path[1:]), ("End", [])):
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{phase}", "touchPoints": points})
    screen.detach()


def middle(locator):
    bounds = locator.bounding_box()
    return np.array([bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2])


def download(page, name):
    """The text of the file that a button saves."""
    with page.expect_download() as saved:
        page.get_by_role("button", name=name).click()
    return saved.value.path().read_text("utf-8-sig")


def choose(page, name, content):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a").last.click()
    chooser.value.set_files({"name": name, "mimeType": "", "buffer": content})
