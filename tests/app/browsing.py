"""What the page's tests do in a browser."""

import os
import shutil

import pytest
from playwright.sync_api import expect

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
THREE = {"r0.png": "red", "g0.png": "green", "b0.png": "blue"}
IN_A_BROWSER = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (CHROMIUM or os.environ.get("REQUIRE_CHROMIUM")), reason="needs Chromium"
    ),
]
expect.set_options(timeout=30_000)


def shown(page, served):
    expect(page.locator("#picture")).to_be_visible()
    expect(page.locator("#picture")).to_have_js_property("complete", True)
    return served.ids[int(page.locator("#picture").get_attribute("data-number"))]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#saved")).to_have_text("Saved")


def with_three_classes(page, served):
    served.label(THREE)
    served.settled()
    page.reload()
    expect(page.locator("#accept")).to_be_enabled()
    shown(page, served)


def tile(page, served, name):
    return page.locator(f".tile[data-number='{served.ids.index(name)}']")


def open_view(page, view, name=""):
    page.evaluate("hash => (location.hash = hash)", f"view={view}&name={name}")
