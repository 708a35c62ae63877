import json
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

import emdex
from tests.pictures import write_files
from tests.web.browsing import DESKTOP, chromium, serving
from tests.web.site import Site, cloth_files, cloth_metadata

PATIENCE_MS = 60_000
STILL = {"viewport": DESKTOP, "reduced_motion": "reduce"}  # without a GPU, animation is costly
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A gateway with keys, and the collection `cloth`."""
    folder = tmp_path_factory.mktemp("site")
    sources = str(tmp_path_factory.getbasetemp())
    keys = {"EMDEX_API_KEY": Site.key, "EMDEX_SEARCH_KEYS": Site.search_key}
    keys["EMDEX_COLLECTION_KEYS"] = f"{Site.limited_key}:manage:cloth"
    with (
        serving(folder / "data", folder / "log", EMDEX_SOURCES=sources, **keys) as url,
        emdex.open(url, api_key=Site.key) as library,
    ):
        source = write_files(folder / "cloth", cloth_files())
        cloth = library.create_collection("cloth", source, methods=["texture", "moments"])
        assert cloth.index().wait().added == len(cloth_files())
        cloth.set_metadata(cloth_metadata())
        yield Site(url, library, cloth)


@pytest.fixture(scope="package")
def browser():
    """Playwright keeps an event loop running, which must not outlast these tests."""
    with chromium() as running:
        yield running


@pytest.fixture
def new_page(browser):
    """Opens pages. A script error fails the test, as does a breach of the policy: another host."""
    faults = []

    def watch(page):
        def console(message):
            if message.type == "error" and "Failed to load resource" not in message.text:
                faults.append(message.text)

        page.on("pageerror", faults.append)
        page.on("console", console)

    with ExitStack() as stack:

        def open_page(key=Site.key, **options):
            context = stack.enter_context(browser.new_context(**STILL | options))
            context.set_default_timeout(PATIENCE_MS)
            if key:
                context.add_init_script(f"sessionStorage['emdex.key'] = {json.dumps(key)}")
            watch(page := context.new_page())
            return page

        yield open_page
    assert not faults


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture(scope="package")
def blank(site, browser):
    """A page of the site that runs nothing, to import single modules into."""
    with browser.new_page() as page:
        page.goto(f"{site.url}/healthz")
        yield page


@pytest.fixture
def make(site, tmp_path):
    """Indexes files as a collection of the site, which goes when the test ends."""

    def collection(name, files, **settings):
        source = write_files(tmp_path / name, files)
        made = site.library.create_collection(name, source, **settings)
        assert made.index().wait().added == len(files)
        return made

    yield collection
    for each in site.library.collections():
        if each.name != site.cloth.name:
            each.delete()
