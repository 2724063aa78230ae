"""What the browser draws, against the rates that were sent."""

import numpy as np
import pytest

from tests.console import scenes
from tests.console.scenes import DAY, END, HOUR, MINUTE
from tests.harness import driftarm

approx = pytest.approx


def between(line, start=-np.inf, end=np.inf):
    times, values = line
    chosen = values[(start < times) & (times < end)]
    assert len(chosen)
    return chosen


def test_the_demo_s_best_arm_falls_at_its_change(console):
    assert "clicks won" in driftarm("demo", "--url", console.server.url).stdout
    rates, shares = console.open(experiment="demo").chart("rates"), console.chart("shares")
    change = next(mark["from"] for mark in rates["marks"] if mark["label"] == "blue fell")
    blue = rates["lines"]["blue"]
    assert np.median(between(blue, end=change - 0.5)) == approx(0.04, abs=0.005)
    assert between(blue, change + 0.7) == approx(0.005, abs=0.008)
    assert between(rates["lines"]["yellow"], change + 0.7) == approx(0.028, abs=0.012)
    assert shares["lines"]["yellow"][1][-1] > 0.7


def test_the_stream_that_changed_comes_first_of_200(console):
    console.play("hosts", scenes.many_streams())
    chart = console.open(experiment="hosts").chart()
    assert between(chart["lines"]["host-138"], end=END - 15 * MINUTE) == approx(0.02, abs=0.007)
    assert between(chart["lines"]["host-138"], END - 14.5 * MINUTE) == approx(0.06, abs=0.012)
    assert between(chart["lines"]["expected"], END - 30 * MINUTE) == approx(0.02, abs=0.002)
    assert console.rows("arms")[0][0] == "host-138"

    console.page.get_by_label("Find a stream").fill("T-77")
    console.page.get_by_role("link", name="host-77").click()
    assert console.loaded().chart()["lines"]["host-77"][1] == approx(0.02, abs=0.007)


def test_the_18th_of_20_arms_leads_and_shares_are_of_all(console):
    console.play("leader", scenes.late_leader())
    rates, shares = console.open(experiment="leader").chart("rates"), console.chart("shares")
    assert rates["lines"]["ad-18"][1] == approx(0.05, abs=0.015)
    assert shares["lines"]["ad-18"][1] == approx(1 / 20)
    assert shares["lines"]["all others"][1] == approx(12 / 20)
    assert console.rows("arms")[0][0] == "ad-18"


def test_rotating_creatives_show_the_present_ones(console):
    console.play("rotation", scenes.rotation())
    shares = console.open(experiment="rotation").chart("shares")["lines"]
    for n in range(16, 20):
        assert between(shares[f"creative-{n}"], END - 20 * MINUTE) == approx(0.25)
        assert between(shares[f"creative-{n}"], end=END - 1.5 * HOUR) == approx(0)


def test_ten_days_end_in_the_drop_of_the_last_40_minutes(console):
    console.play("days", scenes.recent_drop())
    chart = console.open(experiment="days").chart()
    assert chart["x"] == [END - 10 * DAY + MINUTE, END]
    times, seen = chart["lines"]["checkout"]
    truth = scenes.daily((END - times) / MINUTE) * np.where(times > END - 40 * MINUTE, 0.4, 1)
    assert times[-1] == END
    assert seen[times > END - 39 * MINUTE] == approx(truth[-1], abs=0.004)
    assert np.abs(seen - truth)[times > END - 5 * DAY].mean() < 0.001

    console.page.get_by_role("link", name="checkout fell").click()
    chart = console.loaded().chart()
    assert END - 5 * HOUR < chart["x"][0] < END - HOUR
    (times, seen), low, high = (chart["lines"][name] for name in ("checkout", "low", "high"))
    is_inside = (low[1] <= seen) & (seen <= high[1])
    assert is_inside[times < END - 45 * MINUTE].mean() > 0.9
    assert not is_inside[times > END - 39 * MINUTE].any()


def test_an_even_split_of_counts_is_even_and_a_late_count_does_no_harm(console):
    console.play("even", scenes.even_split())
    chart = console.open(experiment="even").chart("shares")
    assert chart["x"] == approx([END - 6 * HOUR, END], abs=MINUTE)
    for times, shares in chart["lines"].values():
        assert shares == approx(0.5, abs=0.03)
        assert times[-1] > END - 2 * MINUTE


def test_a_refuted_alert_is_marked_as_such(console):
    console.play("dip", scenes.refuted())
    assert {mark["kind"] for mark in console.open(experiment="dip").chart()["marks"]} == {"refuted"}
    assert {row[-1] for row in console.rows("incidents")} == {"refuted"}
    assert console.rows("arms")[0][-1] == "–"  # its last change


def test_a_redefined_experiment_is_clean_and_an_operator_s_change_is_marked(console):
    console.play("again", scenes.one_change())
    assert console.open(experiment="again").chart()["marks"][0]["kind"] == "incident"
    steady = scenes.counts(lambda _: {"a": 0.02, "b": 0.02}, 90, end=END + 30 * MINUTE)
    definition = scenes.define(arms=["a", "b"])
    console.play("again", [{"type": "delete"}, definition, *steady, {"type": "pause", "arm": "b"}])
    chart = console.open(experiment="again").chart()
    assert [(m["kind"], m["label"]) for m in chart["marks"]] == [("edit", "pause b")]
    assert chart["lines"]["a"][1] == approx(0.02, abs=0.007)
    assert console.rows("incidents") == []


@pytest.mark.parametrize(("low", "high", "change"), [(1001, 1002, "1,001"), (-7, -6, "−6")])
def test_values_far_from_zero_or_below_it_fill_the_chart(console, low, high, change):
    console.play(f"values {low}", scenes.values(low, high))
    chart = console.open(experiment=f"values {low}").chart()
    (bottom, top), seen = chart["y"], chart["lines"]["v"][1]
    assert low - 2 < bottom < seen.min() < low + 0.1
    assert high + 2 < seen.max() < top < high + 4
    before, after = console.rows("incidents")[0][1].split(" → ")
    assert before.startswith(change)
    assert float(after.replace(",", "").replace("−", "-")) == approx(low + 3.5, abs=0.6)


def test_a_line_breaks_while_its_arm_has_no_traffic(console):
    def rates(ago):
        return dict.fromkeys("ab" if 60 <= ago < 180 else "abc", 0.02)

    console.play("gap", [scenes.define(arms=list("abc")), *scenes.counts(rates, 240)])
    plot = console.open(experiment="gap").page.locator("[data-chart=rates] .plot")
    [(start, end)], width = plot.evaluate(
        "({plot}) => [plot.series[3]._paths.gaps, plot.bbox.width]"
    )
    assert (end - start) / width == approx(0.5, abs=0.03)
