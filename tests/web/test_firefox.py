"""The core of the page in Firefox, which Playwright cannot drive as Mozilla ships it.

With EMDEX_TEST_WEBKIT=1, a display and WebKitWebDriver on PATH, the same runs in WebKit instead.
"""

import os
import shutil
import warnings

import pytest
from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from emdex import Part
from emdex_services.runtime.servers import conda_program
from tests.web.browsing import link
from tests.web.site import LEFT, MIXED, ON_THE_LEFT, RIGHT

LISTEN = """
    window.faults = [];
    for (const type of ["error", "unhandledrejection", "securitypolicyviolation"])
        addEventListener(type, e => faults.push(`${e.message ?? e.reason ?? e.violatedDirective}`));
"""


def launch():
    if os.environ.get("EMDEX_TEST_WEBKIT"):
        with warnings.catch_warnings(action="ignore"):  # selenium's, about a call of its own
            service = webdriver.WebKitGTKService(shutil.which("WebKitWebDriver"))
            return webdriver.WebKitGTK(service=service)
    driver = conda_program("geckodriver", "firefox", ["firefox", "geckodriver"])
    options = webdriver.FirefoxOptions()
    options.binary_location = str(driver.parent / "FirefoxApp" / "firefox")
    options.add_argument("--headless")
    return webdriver.Firefox(options, webdriver.FirefoxService(str(driver)))


class User:
    def __init__(self, driver):
        self.driver = driver
        self.until = lambda holds: WebDriverWait(driver, 60, 0.1).until(lambda _: holds())

    def find(self, selector, by=By.CSS_SELECTOR):
        return self.until(lambda: self.driver.find_elements(by, selector))[-1]

    def press(self, words):
        self.find(
            f"//*[self::a or self::button or self::label][normalize-space()='{words}']", By.XPATH
        ).click()

    def sees(self, selector, texts):
        read = "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)"
        self.until(lambda: self.driver.execute_script(read, selector) == texts)

    def drag(self, selector, start, end):
        picture, actions = self.find(selector), ActionChains(self.driver, duration=0)
        self.until(lambda: picture.size["width"] > 100)
        for (x, y), then in ((start, actions.click_and_hold), (end, actions.release)):
            offset = (x - 0.5) * picture.size["width"], (y - 0.5) * picture.size["height"]
            actions.move_to_element_with_offset(picture, *offset)
            then()
        actions.perform()

    def box(self):
        numbers = self.until(lambda: self.driver.current_url.partition("box=")[2]).split(",")
        return [int(number) for number in numbers[:4]]

    def lit_on_the_left(self, within):
        path = self.find(f"{within} .lights path:not(.veil)")
        return self.driver.execute_script(f"return ({ON_THE_LEFT})(arguments[0])", path)


@pytest.fixture
def user(site):
    with launch() as driver:
        driver.set_window_size(1100, 720)
        driver.get(f"{site.url}/?token={site.key}")
        driver.execute_script(LISTEN)
        yield User(driver)
        assert driver.execute_script("return faults") == []


def test_a_user_searches_teaches_and_measures(site, user):
    user.find(".window img")
    user.driver.execute_script(
        "location = arguments[0]", link(site.url, collection="cloth", key=MIXED)
    )
    user.drag(".stage", *LEFT)
    assert user.box() == pytest.approx([19, 48, 48, 96], abs=1)
    ranking = site.ranking(Part(key=MIXED, box=user.box(), fraction=0.2))
    user.sees(".hit .path", ranking)
    user.find(f".hit[data-key='{MIXED}'] .tile").click()
    assert user.lit_on_the_left("dialog") == pytest.approx(1, abs=0.1)
    user.driver.back()
    user.sees("dialog", [])

    user.press("Teach it as a material")
    user.press("Brush")
    user.drag(".sheet-over", *RIGHT)
    assert user.lit_on_the_left(".board") == pytest.approx(1, abs=0.1)
    user.press("Save…")
    user.find("dialog input").send_keys("stripes")
    user.press("Save")
    user.sees("dialog", [])
    shares = site.cloth.coverage(Part(material="stripes"))
    user.press("Measure it")
    user.sees("tbody th", sorted(shares, key=lambda key: -shares[key]))
    site.cloth.delete_material("stripes")
