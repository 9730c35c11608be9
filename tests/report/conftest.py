"""Chromium. Every test that uses it also checks that the page logs no error and asks the network for nothing."""

import pytest
from browsing import required

from minilrp.report.page import write_page

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
OFFLINE = ["--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    chromium = required("playwright", "chromium", "chromium-browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET + OFFLINE)


@pytest.fixture
def tab(browser):
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on(
        "request", lambda request: request.url.partition("#")[0].endswith("/page.html") or faults.append(request.url)
    )
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def show(tab, tmp_path):
    def opened(*results, tables=(), address="", size=(1280, 800)):
        tab.set_viewport_size({"width": size[0], "height": size[1]})
        write_page(tmp_path / "page.html", iter(results), tables)
        tab.goto((tmp_path / "page.html").as_uri() + address)
        tab.wait_for_selector("#summary .token, #texts a")
        return tab

    return opened
