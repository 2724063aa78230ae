"""One incident is one alert, and later one `resolved`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftarm.service.engine.records import Resume
from tests.engine.rig import Rig
from tests.monitoring.streams import DAY, START, STEP, Weather, alerts, day_of, endings, run


@pytest.fixture
def weather():
    return Weather(0, 20)


@pytest.fixture
def latency(weather):
    return 120 * weather.cycle(0.2) * weather.noise(0.04, 0.5)


@pytest.mark.parametrize("hours", [1 / 12, 0.5, 9])
def test_a_severe_incident_alerts_at_once_is_confirmed_and_recovers(weather, latency, hours):
    rig = run({"s": latency * weather.times(50, 6.5, hours)})
    [alert], [resolved] = rig.all("alert"), rig.all("resolved")
    assert (day_of(alert), alert["change_ts"], alert["direction"]) == (6.5, alert["ts"], "up")
    assert (alert["before"], alert["after"]) == pytest.approx((120, 6000), rel=0.15)
    assert (rig.verdicts, endings(rig)) == ([("e-1", "confirmed")], [("e-1", "recovered")])
    assert 0 < 24 * (day_of(resolved) - 6.5) - hours < 1


def test_a_spike_does_not_hide_a_later_step_which_is_accepted_after_a_day(weather, latency):
    rig = run({"s": latency * weather.times(1000, 5, 0.25) * weather.times(2, 8)})
    assert alerts(rig) == [(5, "s", "level"), (8, "s", "level")]
    assert endings(rig) == [("e-1", "recovered"), ("e-2", "accepted")]
    assert day_of(rig.all("resolved")[1]) == 9


@pytest.mark.parametrize("days", [(9, 10, 16), (9, 10, 17), (3, 4, 11), (9, 10.5, 12.25)])
@pytest.mark.parametrize("factor", [0, 0.5, 2, 30])
def test_the_same_incident_alerts_again(weather, latency, days, factor):
    for day in days:
        latency *= weather.times(factor, day, 1)
    assert alerts(run({"s": latency})) == [(day, "s", "level") for day in days]


def test_an_incident_that_flaps_or_worsens_is_one_and_a_much_later_step_is_another(
    weather, latency
):
    flaps = np.where(weather.during(5, 3) & (np.arange(len(latency)) % 5 < 2), 4, 1)
    ramp = np.where(weather.during(8, 4), 2 + 40 * (weather.days - 8), 1)
    steps = weather.times(2, 11) * weather.times(3, 11.5)
    rig = run({"s": latency * flaps * ramp * steps})
    assert [day for day, *_ in alerts(rig)] == [5, 8, 11, 11.5]
    assert [how for _, how in endings(rig)] == ["recovered", "recovered", "accepted", "accepted"]


def test_requests_that_fall_to_zero_and_errors_that_leave_it(weather):
    requests = weather.random.poisson(3000 * weather.cycle(0.5)) * weather.times(0, 7.25)
    errors = weather.errors(0.03 * weather.during(9, 1))
    successes = 2000 - weather.errors(0.002 * weather.times(20, 11, 1))[0], 2000
    rig = run({"requests": requests, "errors": errors, "successes": successes})
    assert alerts(rig, 2) == [
        (7.25, "requests", "level"),
        (9, "errors", "level"),
        (11, "successes", "level"),
    ]
    last = rig.all("alert")[-1]
    assert (last["before"], last["after"]) == pytest.approx((0.998, 0.96), abs=0.015)


@pytest.mark.parametrize("detector", ["auto", "bglr"])
@pytest.mark.parametrize("rate", [0.5, 1])
def test_one_stream_of_five_that_fails_is_always_named(rate, detector):
    for seed in range(100):
        weather = Weather(seed, 1)
        rates = [np.where(weather.during(0.75) & (n == seed % 5), rate, 0.01) for n in range(5)]
        rig = run(dict(zip("abcde", map(weather.errors, rates), strict=True)), detector=detector)
        assert alerts(rig, 0.75) == [(0.75, "abcde"[seed % 5], "level")]
        assert rig.all("alert")[-1]["after"] == pytest.approx(rate, abs=0.05)


def test_a_shift_of_all_is_one_incident_and_a_stream_that_stays_off_is_then_named(weather):
    shared = weather.times(6, 5, 2)
    streams = {name: weather.errors(0.01 * shared) for name in "abcd"}
    streams["e"] = weather.errors(0.01 * weather.times(6, 5, 10))
    rig = run(streams)
    assert [arm for _, arm, _ in alerts(rig)] == [None, "e"]
    assert endings(rig) == [("e-1", "recovered"), ("e-2", "recovered")]


def test_a_stream_that_fails_far_harder_than_all_is_named_too(weather):
    streams = {name: weather.errors(0.01 * weather.times(2, 5, 2), 20_000) for name in "abcd"}
    streams["e"] = weather.errors(0.01 * weather.times(100, 5, 2), 20_000)
    assert [arm for _, arm, _ in alerts(run(streams))] == [None, "e"]


@pytest.mark.parametrize(("factor", "direction"), [(2.5, "up"), (0, "down")])
def test_a_change_of_spread(weather, factor, direction):
    rig = run({"s": 100 * weather.noise(0.03) ** weather.times(factor, 9, 12)})
    [alert] = [alert for alert in rig.all("alert") if alert["kind"] == "spread"]
    assert (alert["direction"], alert["before"]) == (direction, pytest.approx(3, rel=0.15))
    assert 9 < day_of(alert) < 9.2
    assert (alert["id"], "recovered") in endings(rig)


def test_a_silent_stream_is_named_within_half_an_hour_and_again_later(weather, latency):
    gaps = weather.during(4, 2) | weather.during(5, 2) | weather.during(12)
    rig = run({"a": latency, "b": np.where(gaps, np.nan, latency), "c": latency})
    assert alerts(rig) == [
        (pytest.approx(day + 0.01, abs=0.01), "b", "silence") for day in (4, 5, 12)
    ]
    assert [how for _, how in endings(rig)] == ["recovered", "recovered", "accepted"]


def test_the_silence_of_all_is_one_alert_and_needs_no_event_to_be_seen():
    rig = Rig(mode="monitor")
    for row in range(50):
        rig.clock = START + 10 * row
        rig.send(*({"arm": arm, "reward": 5} for arm in "abc"))
    assert rig.idle(55) == []
    assert [(r["kind"], r["scope"]) for r in rig.idle(25) if r["type"] == "alert"] == [
        ("silence", "all")
    ]
    rig.send(*({"arm": arm, "reward": 5} for arm in "abc"))
    assert (len(rig.all("alert")), endings(rig)) == (1, [("e-1", "recovered")])


def test_rows_of_no_trials_and_usual_pauses_are_no_silence(weather):
    errors, trials = weather.errors(0.01)
    idle, is_night = weather.during(6, 8), weather.days % 1 > 0.6
    streams = {
        "idle": (errors * ~idle, trials * ~idle),
        "office": (np.where(is_night, np.nan, errors), trials),
    }
    rig = run(streams)
    assert alerts(rig, from_day=3) == []
    assert rig.totals["idle"][0] == trials * (20 * DAY - 96)


def test_a_retired_stream_is_not_missed_and_a_reset_resolves(weather, latency):
    rig = run({"a": (latency * weather.times(5, 3))[: 3 * DAY + 5], "b": latency[: 3 * DAY + 5]})
    rig.send({"type": "configure", "arms": ["a"]}, {"type": "reset"})
    rig.send(
        *({"arm": "a", "reward": 600, "ts": START + (3 * DAY + n) * STEP} for n in range(5, 99))
    )
    assert (alerts(rig), endings(rig)) == ([(3, "a", "level")], [("e-1", "accepted")])


@pytest.mark.parametrize("detector", ["auto", "poisson-glr"])
@pytest.mark.parametrize(("watch", "days"), [("both", [3, 6]), ("up", [3]), ("Down", [6])])
def test_watch(weather, detector, watch, days):
    values = weather.random.poisson(500 * weather.times(2, 3) * weather.times(0.25, 6))
    assert [day for day, *_ in alerts(run({"s": values}, detector=detector, watch=watch))] == days


def test_the_end_of_an_unwatched_incident_is_no_alert(weather, latency):
    assert alerts(run({"s": latency * weather.times(0.3, 5, 6)}, watch="up")) == []


@pytest.mark.parametrize("detector", ["auto", "bglr"])
@pytest.mark.parametrize("bounds", [None, [-1, 1]])
def test_a_relative_min_shift_follows_each_streams_level(weather, detector, bounds):
    streams = {
        f"{rate} {factor}": weather.errors(rate * weather.times(factor, 1.5), 10**6)
        for rate, factor in [(0.01, 1.4), (0.4, 1.1), (0.2, 1)]
    }

    def named(**keys):
        rig = run(
            {k: (v[: 2 * DAY], n) for k, (v, n) in streams.items()},
            detector=detector,
            range=bounds,
            **keys,
        )
        return {arm for _, arm, _ in alerts(rig)}

    assert named() == {"0.01 1.4", "0.4 1.1"}
    assert (named(min_shift="20%"), named(min_shift=0.02)) == ({"0.01 1.4"}, {"0.4 1.1"})


def test_auto_takes_over_from_a_named_detector_with_its_level(weather):
    rig = run({"s": (weather.errors(0.01)[0][:100], 2000)}, detector="bglr")
    rig.send({"type": "configure", "detector": None})
    rig.send({"arm": "s", "reward": 200, "trials": 2000, "ts": START + 100 * STEP})
    [alert] = rig.all("alert")
    assert (alert["before"], alert["after"]) == pytest.approx((0.01, 0.1), rel=0.1)


@pytest.mark.parametrize(("normal", "outage"), [(1, 0), (0, 1), (0, 500)])
def test_a_constant_stream_has_each_outage_alerted_and_resolved(weather, normal, outage):
    rig = run({"s": np.where(weather.during(2, 0.5) | weather.during(2.5, 0.5), outage, normal)})
    assert [day for day, *_ in alerts(rig)] == pytest.approx([2, 2.5], abs=0.02)
    assert [how for _, how in endings(rig)] == ["recovered"] * 2


@pytest.mark.parametrize(("before", "after"), [(1, 50), (0, -50), (5, -100)])
def test_a_step_past_the_origin_is_one_incident(weather, before, after):
    rig = run({"s": np.where(weather.during(2), after, before)}, min_shift=10)
    assert (alerts(rig), endings(rig)) == ([(2, "s", "level")], [("e-1", "accepted")])
    assert rig.all("alert")[0]["after"] == pytest.approx(after)


@pytest.mark.parametrize(
    ("first", "watch", "days"), [(0.5, "up", [6.125]), (1.5, "both", [6, 6.125])]
)
def test_a_mild_incident_hides_no_severe_one(weather, latency, first, watch, days):
    rig = run(
        {"s": latency * weather.times(first, 6, 3) * weather.times(100, 6.125, 1)}, watch=watch
    )
    assert [day for day, *_ in alerts(rig)] == days


def test_outages_before_and_during_a_shift_of_all_are_named_and_recover(weather):
    outages = {"a": weather.times(0, 5.9, 9), "b": weather.times(0, 6.05, 1)}
    shared = weather.times(0.6, 6, 4)
    rig = run({n: 100 * weather.noise(0.03) * shared * outages.get(n, 1) for n in "abcde"})
    assert [arm for _, arm, _ in alerts(rig)] == ["a", None, "b"]
    assert dict(endings(rig))["e-1"] == "recovered"


def test_a_stream_that_dies_in_an_incident_leaves_no_alert_open(weather, latency):
    dying = np.where(weather.during(6.01), np.nan, latency * weather.times(50, 6))
    assert sorted(endings(run({"a": dying, "b": latency}))) == [
        ("e-1", "accepted"),
        ("e-2", "accepted"),
    ]


def rows(first, count, arms="ab"):
    return [
        {"arm": a, "reward": 5, "ts": START + STEP * n}
        for n in range(first, first + count)
        for a in arms
    ]


def test_downtime_a_backfill_and_a_wild_timestamp_are_no_silence():
    rig = Rig(mode="monitor")
    rig.clock = START + 40 * STEP
    rig.send(*rows(0, 40))
    rig.idle(1)
    rig.engine.process(Resume(rig.clock, rig.clock + 3600))
    rig.clock += 3600
    rig.idle(60)
    rig.send(*rows(-500, 150, "c"), *rows(40, 20, "abc"), *rows(200, 1, "a"), *rows(60, 20, "abc"))
    assert alerts(rig) == []


def test_rows_that_come_in_hourly_batches_are_one_false_silence_at_most():
    rig = Rig(mode="monitor")
    rig.clock = START
    for hour in range(8):
        rig.send(*rows(12 * hour, 12))
        rig.idle(3600)
    assert len(rig.all("alert")) <= 1
    rig.idle(3 * 3600)
    assert rig.all("alert")[-1]["ts"] > START + 8 * 3600


ODD = st.sampled_from([0, 1, -1, 1e-300, 0.5, 1e100, -1e100, 7, 1e9])
RUNS = st.tuples(
    ODD,
    st.sampled_from([1, 1, 0.3, 1e4]),
    st.sampled_from([0, 1, 300, 9e4, -300]),
    st.integers(1, 150),
)


@settings(max_examples=150)
@given(st.lists(RUNS, max_size=12), st.integers(1, 3), st.integers(0, 99))
def test_any_numbers_give_finite_alerts_and_each_is_resolved_once(runs, streams, seed):
    rig, random, ts = Rig(mode="monitor"), np.random.default_rng(seed), START
    for value, trials, step, rows in runs:
        for _ in range(rows):
            ts += step
            reward = value * trials * (random.uniform(0.9, 1) if seed % 2 else 1)
            rig.send(
                {"arm": int(random.integers(streams)), "reward": reward, "trials": trials, "ts": ts}
            )
    rig.send({"type": "reset"})
    assert not rig.causes
    for alert in rig.all("alert"):
        assert np.isfinite(
            [alert[key] for key in ("before", "after", "statistic", "change_ts")]
        ).all()
    ids = sorted(alert["id"] for alert in rig.all("alert"))
    assert sorted(alert for alert, _ in endings(rig)) == ids
    assert sorted(alert for alert, _ in rig.verdicts) == ids
