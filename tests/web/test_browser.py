"""The page in Chromium, against a real `vhash serve`."""

import re
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect


@pytest.fixture
def page(library):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("no chromium on PATH")
    command = [sys.executable, "-m", "vhash_jax", "serve", "--library", library.path, "--port", "0"]
    expect.set_options(timeout=60_000)
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        playwright.sync_playwright() as driver,
    ):
        try:
            page, errors = driver.chromium.launch(executable_path=chromium).new_page(), []
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(server.stdout.readline().strip())
            yield page
            assert errors == [] and page.evaluate("window.hacked") is None
        finally:
            server.terminate()


def play(page, card):
    """Returns the address that is playing, and the time in it."""
    card.get_by_label("Play").click()
    player = page.locator("#player video")
    expect(player).to_have_js_property("videoWidth", 96, timeout=60_000)
    playing = player.evaluate(
        "v => [v.currentSrc, v.played.length ? v.played.start(0) : v.currentTime]"
    )
    page.get_by_role("button", name="Close").click()
    return playing


def test_browse_search_play_and_review(page, collection):
    cards = page.locator(".card")
    expect(cards).to_have_count(8)
    expect(cards.locator("img").first).to_have_js_property("naturalWidth", 96)
    assert "/preview/" in play(page, cards.filter(has_text="old.avi"))[0]

    page.get_by_role("link", name=re.compile(r"^0\.mp4")).click()
    expect(cards.filter(has=page.locator(".badge.good"))).to_contain_text("<img src=x")

    page.get_by_role("searchbox").fill("long")
    page.keyboard.press("Enter")
    expect(cards).to_have_count(1)

    page.locator("#file").set_input_files(collection / "clip.mp4")
    expect(cards.first.locator(".badge.good")).to_contain_text("0:21")
    assert play(page, cards.first)[1] == pytest.approx(21.2, abs=0.5)

    dropped = page.evaluate_handle(
        "() => { const d = new DataTransfer(); d.items.add(new File(['x'], '<b>.txt')); return d }"
    )
    page.dispatch_event("main", "drop", {"dataTransfer": dropped})
    expect(page.locator(".error")).to_contain_text("Cannot read <b>.txt")

    page.get_by_role("link", name="Duplicates").click()
    expect(cards).to_have_count(2)
    page.get_by_text("Not a duplicate").click()
    expect(page.get_by_text("Marked. Undo")).to_be_visible()
    page.reload()
    expect(page.get_by_text("No duplicates.")).to_be_visible()
