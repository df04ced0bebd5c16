"""The page, in Chromium."""

import errno
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
THREE = {"r0.png": "red", "g0.png": "green", "b0.png": "blue"}

pytestmark = pytest.mark.skipif(
    not (CHROMIUM or os.environ.get("REQUIRE_CHROMIUM")), reason="needs Chromium"
)
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, served):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda r: r.url.startswith(served.address) or errors.append(r.url))
    served.settled()
    page.goto(served.address)
    yield page
    page.close()
    assert not errors


def shown(page, served):
    expect(page.locator("#picture")).to_be_visible()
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


def test_from_no_classes_to_accepted_guesses_by_keyboard(page, served):
    names, expected = {name[0]: name for name in THREE.values()}, {}
    for _ in range(3):
        image = shown(page, served)
        expected[image] = names[image[0]]
        press(page, *expected[image], "Enter")
    image = shown(page, served)
    expect(page.locator("#accept")).to_contain_text(names[image[0]])
    press(page, "Enter")
    expected[image] = names[image[0]]
    for key, said in (("2", served.store.classes[1]), ("-", "none"), ("ArrowRight", "skipped")):
        expected[image := shown(page, served)] = said
        press(page, key)
    assert served.saved() == expected
    press(page, "Backspace")
    expect(page.locator("#picture")).to_have_attribute("data-number", str(served.ids.index(image)))
    assert image not in served.saved()


def test_many_are_confirmed_or_moved_in_a_grid_and_classes_merge(page, served):
    with_three_classes(page, served)
    press(page, "]")
    expect(page.locator(".tile")).to_have_count(11)
    first = served.grid("doubtful", "red")[0][:3]
    press(page, "Shift+ArrowRight", "Shift+ArrowRight", "2")
    assert served.saved() == THREE | dict.fromkeys(first, "green")
    press(page, "Backspace")
    expect(page.locator(".tile")).to_have_count(11)
    page.locator(f".tile[data-number='{served.ids.index(first[0])}']").dblclick()
    expect(page.locator("#large p")).to_have_text(first[0])
    press(page, ".", "Control+a", "Enter")
    assert list(served.saved().values()).count("red") == 12
    press(page, "F2", *"blue", "Enter")
    expect(page.locator("#classes button")).to_have_count(2)
    assert list(served.saved().values()).count("blue") == 13


def test_a_random_check_gives_the_interval(page, served):
    with_three_classes(page, served)
    press(page, "+")
    for number in range(1, 11):
        expect(page.locator("#why")).to_have_text(f"Random check: {number} of 10")
        press(page, str(1 + "rgb".index(shown(page, served)[0])))
    expect(page.locator("#trust-text")).to_contain_text("to 100% right")
    assert [entry.picked for entry in served.store.entries.values()].count("random") == 10


def test_fifty_classes_stay_text_and_fit_a_narrow_window(page, served, serve, photos):
    names = {f"r{n}.png": f"<img src=x onerror=alert({n})> & a long name" for n in range(50)}
    served = serve(photos(*names, "g0.png", root="fifty"))
    served.label(names)
    narrow = page.context.browser.new_page(viewport={"width": 380, "height": 700})
    narrow.goto(served.address)
    expect(narrow.locator("#classes .name")).to_have_text(list(names.values()))
    for part in ("#picture", "#accept", "#name", "#undo", "#finish"):
        expect(narrow.locator(part)).to_be_in_viewport(ratio=0.99)
    assert narrow.locator("#picture").bounding_box()["height"] > 200
    narrow.close()


def test_a_long_grid_holds_only_the_rows_in_view(page, served, monkeypatch):
    with_three_classes(page, served)
    cards = [[n % 36, "red", 0.5, "", ""] for n in range(50_000)]
    # Not page.route, which a request can slip past on a page that has already loaded.
    monkeypatch.setattr(served.server.views, "grid", lambda view, name: [cards])
    press(page, "]")
    expect(page.locator("#selected")).to_have_text("50,000 images")
    press(page, "End")
    expect(page.locator(".tile.cursor")).to_be_in_viewport()
    expect(page.locator(".tile.cursor")).to_have_attribute("data-number", str(49_999 % 36))
    assert page.locator(".tile").count() < 100


def test_a_full_disk_and_a_dead_server_are_shown(page, served, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with_three_classes(page, served)
    image = shown(page, served)
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        page.keyboard.press("1")
        expect(page.locator("#alert")).to_contain_text("No space left")
        expect(page.locator("#saved")).to_have_text("Not saved")
        page.keyboard.press("2")
    expect(page.locator("#saved")).to_have_text("Saved")
    assert served.saved() == THREE | {image: "red"}
    served.stop()
    expect(page.locator("#alert")).to_contain_text("does not answer")
    expect(page.locator("#accept")).to_be_disabled()
