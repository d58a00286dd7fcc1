"""Headless Chromium, for the pages. `make browser-test` runs these tests.

With SCREENSHOTS set to a folder, the layout tests leave their pictures there.
"""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
SIZES = {"desktop": (1200, 860), "phone": (390, 844), "small": (320, 568)}

# Elements whose text is cut off by a box of their own, with or without an ellipsis.
CLIPPED = """() => [...document.querySelectorAll("body *:not(.scroll, #marks, svg, select, input)")]
    .filter((node) => getComputedStyle(node).overflow !== "visible")
    .filter((node) => node.scrollWidth > node.clientWidth || node.scrollHeight > node.clientHeight)
    .map((node) => node.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="session")
def browser():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "install Chromium, or set CHROMIUM to its path"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def touch():
    """A test that needs a touch screen overrides this."""
    return False


@pytest.fixture
def opened(browser, tmp_path, touch):
    """Opens a page, and fails the test if it raises, complains or asks for anything."""
    page, faults, file = browser.new_page(has_touch=touch), [], tmp_path / "page.html"
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request))

    def open_page(html, size="desktop"):
        file.write_text(html, "utf-8")
        page.set_viewport_size(dict(zip(("width", "height"), SIZES[size], strict=True)))
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert faults == []


@pytest.fixture
def assert_fits():
    """The page is no wider than its window, cuts no text, and has these parts wholly within it."""

    def check(page, parts, picture):
        width = page.viewport_size["width"]
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{picture}-{width}.png"), full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(CLIPPED) == []
        boxes = page.locator(parts).evaluate_all("all => all.map((n) => n.getBoundingClientRect())")
        assert boxes
        assert all(0 <= box["left"] <= box["right"] <= width for box in boxes)

    return check
