"""What the browser says."""

import re
import signal

import pytest
from playwright.sync_api import expect

from tests.console import scenes
from tests.console.browser import Console
from tests.console.scenes import HTML
from tests.harness import until


def test_an_alert_is_found_among_a_thousand_newer_ones(console):
    console.play("quiet", scenes.one_change())
    console.play("loud", scenes.noise(1100))
    http = console.server.http
    until(
        lambda: {record["experiment"] for record in http.get("/v1/alerts").json()} == {"loud"}, 10
    )
    records = http.get("/v1/alerts?experiment=quiet").json()
    assert [record["type"] for record in records] == ["alert", "verdict"]

    console.open().page.get_by_role("searchbox").press_sequentially("QUIE")
    expect(console.page.locator("#experiments tbody tr")).to_have_count(1)
    assert [row[:2] for row in console.rows("incidents")] == [["a fell", "quiet"]]
    console.page.get_by_role("searchbox").fill("s1099")
    console.page.get_by_role("link", name="s1099").click()
    assert console.loaded().text("h1") == "s1099"
    console.play("loud", [{"type": "delete"}, scenes.define(mode="monitor")])


def test_the_headline_claims_only_what_is_known(console):
    def headline(events):
        console.play("claims", events)
        return console.open(experiment="claims").text("#headline")

    assert "nothing is known" in headline([scenes.define(arms=["control", "b"])])
    close = [{"arm": "control", "trials": 1000, "reward": 22}]
    close += [{"arm": "b", "trials": 1000, "reward": 20}]
    assert headline(close).startswith("No arm is known to differ from “control” yet.")
    assert "recommend" not in console.text()


def test_a_test_shows_its_intervals_and_its_guardrail(console):
    console.play("shop", scenes.ab_test())
    console.open(experiment="shop")
    headline = "“bold” is better than “control”. “bold” is breaking a guardrail."
    assert console.text("#headline") == headline
    rows = console.rows("results")
    assert [row[:2] for row in rows if row[0] == "bold"] == [
        ["bold", "better"],
        ["bold", "breaks the guardrail"],
    ]
    low, high = map(float, re.findall(r"[\d.]+", next(r for r in rows if r[0] == "bold")[4]))
    assert 0 < low < 10 < high < 20  # percentage points


def test_the_share_served_counts_the_holdout(console):
    console.play("held", scenes.holdout())
    shares = {row[0]: row[3] for row in console.open(experiment="held").rows("arms")}
    assert {arm: round(float(share[:-1])) for arm, share in shares.items()} == {"old": 5, "new": 95}


def test_a_frozen_server_and_a_proxy_s_error_are_plainly_stale(console):
    console.play("stale", scenes.one_change())
    page, banner = console.page, console.page.locator("#stale")
    page.clock.install()
    console.open(experiment="stale")
    page.route("**/console/*", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway"))
    page.clock.fast_forward(2000)
    expect(banner).to_contain_text(re.compile(r"is from \d{4}-.* CES?T, \d+ seconds ago.*HTTP 502"))
    assert (console.text("#state"), console.text("h1")) == ("Not live", "stale")
    page.unroute("**/console/*")
    page.clock.fast_forward(2000)
    expect(banner).to_have_count(0)

    console.server.process.send_signal(signal.SIGSTOP)
    try:
        until(lambda: page.clock.fast_forward(3000) or banner.count(), 20)
    finally:
        console.server.process.send_signal(signal.SIGCONT)
    assert "the server does not answer" in banner.inner_text()


def test_at_390_px_no_figure_breaks_and_nothing_overflows(console):
    name = "a-very-long-name-" * 7
    console.play(name, scenes.one_change(name))
    console.play("narrow", scenes.ab_test())
    console.page.set_viewport_size({"width": 390, "height": 800})
    alert = {"experiment": name, "alert": f"{name}-1"}
    for place in ({}, {"experiment": name}, alert, {"experiment": "narrow"}):
        boxes = console.open(**place).page.eval_on_selector_all(
            ".figure", "all => all.map(each => [...each.getClientRects()].map(box => box.right))"
        )
        assert {len(lines) for lines in boxes} == {1}
        assert max(boxes)[0] <= console.page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.fixture
def guarded(page, services):
    server = services.start(env={"DRIFTARM_TOKEN": "sésame"}).ready()
    server.http.headers["Authorization"] = "Bearer sésame"
    return Console(page, server)


def test_by_keyboard_from_the_sign_in_to_an_alert_whose_names_are_html(guarded):
    console, page, experiment = guarded, guarded.page, "a/b <i>&#?"
    console.play(experiment, scenes.one_change(HTML))
    assert console.open().text("h1") == "Enter the token"
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("alert")).to_contain_text("refused")
    page.get_by_label("Token").fill("sésame")
    page.keyboard.press("Enter")
    page.wait_for_selector("#incidents")

    def press_on(text):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.innerText") == text:
                return page.keyboard.press("Enter")
        pytest.fail(f"the keyboard does not reach {text!r}")

    press_on(f"{HTML} fell")
    page.wait_for_selector("#alert")
    assert (console.text("h1"), page.locator("main img, main i:not([class])").count()) == (
        f"{HTML} fell",
        0,
    )
    assert re.search(r"Began\s+[\d-]+ [\d:]+ CES?T", console.text("#alert"))
    press_on("Figures")
    expect(page.locator(".listing tbody tr").first).to_contain_text("%")
    page.get_by_role("button", name="Use UTC").click()
    expect(page.locator("#alert")).to_contain_text("UTC")

    page.locator("#arms td").nth(1).select_text()
    selected = page.evaluate("String(getSelection())")
    console.play(experiment, [{"arm": HTML, "trials": 100, "reward": 1}])
    expect(page.locator("#state")).to_contain_text("Paused")
    assert page.evaluate("String(getSelection())") == selected == "300,000"
