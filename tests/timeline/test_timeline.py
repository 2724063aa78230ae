"""The timeline against a plain list of all that it was told."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftarm.service.console.answers import answer
from driftarm.service.console.queries import Look, RunningTotals
from driftarm.service.timeline import step
from driftarm.service.timeline.step import COLUMNS
from driftarm.service.timeline.timeline import Timeline
from tests.engine.rig import T0, Rig, click, shown

DAY = 86400


def add(timeline, stream, ts, total, streams):
    step.add(timeline.tables, stream, ts, 1.0, total, 0.0)
    timeline.grow(streams)


@settings(max_examples=25)
@given(st.integers(0, 1000), st.floats(0.01, DAY), st.floats(0, 1), st.floats(0, 0.5))
def test_each_cell_holds_exactly_the_trials_of_its_time(seed, gap, disorder, pins):
    coin, timeline, count = np.random.default_rng(seed), Timeline(None, 1), 1500
    times = T0 + coin.exponential(gap, count).cumsum()
    times -= (coin.random(count) < disorder) * coin.exponential(100 * gap, count)
    times[coin.integers(count, size=2)] = 0, 4e9
    streams, values = coin.integers(1 + np.arange(count) // 400), coin.integers(10, size=count)
    for n, row in enumerate(zip(streams, times, values * 1.0, strict=True)):
        add(timeline, *row, streams=2 + n // 400)
        if coin.random() < pins:
            timeline.pin(row[1])
    past = timeline.read(range(4))
    assert len(past.first) <= COLUMNS
    assert (past.last[:-1] < past.first[1:]).all()
    assert past.trials.sum() == count
    for column, stream in np.ndindex(past.trials.shape):
        own = (past.first[column] <= times) & (times <= past.last[column]) & (streams == stream)
        cell = [each[column, stream] for each in (past.trials, past.total, past.latest)]
        assert cell == [own.sum(), values[own].sum(), times[own].max(initial=0)]


def test_recent_columns_stay_fine_and_a_pinned_change_stays_sharp():
    timeline, change = Timeline(None, 1), T0 + 1234 * 300
    for ts in range(T0, T0 + 30 * DAY, 300):
        add(timeline, 0, float(ts), 1.0 * (ts >= change), 1)
        if ts == change + 600:
            timeline.pin(change)
            add(timeline, 0, 4e9, 1.0, 1)  # must not make the present seem old
    past = timeline.read([0])
    widths, ages = past.last - past.first, past.last[-2] - past.first
    assert set(past.total[:, 0] / past.trials[:, 0]) == {0, 1}
    assert widths[ages < 3600].max() <= 600
    assert widths[ages < DAY].max() < 3 * 3600
    assert timeline.nbytes == 2 * 32 * COLUMNS


@pytest.mark.parametrize("detector", ["auto", "bglr"])
def test_with_a_window_it_has_every_reward_however_late(detector):
    rig, coin = Rig(arms=["a", "b"], reward_window=600, detector=detector), np.random.default_rng(0)
    events = []
    for id in range(6000):
        events.append((id, shown(id, id, "ab"[id % 2])))
        if coin.random() < 0.1:
            delay = coin.exponential(100)
            events.append((id + delay + 900 * (coin.random() < 0.1), click(id, id + delay)))
    events.append((3000, {"type": "reset", "arm": "a", "ts": T0 + 3000}))
    rig.send(*(event for _, event in sorted(events, key=lambda each: each[0])))
    rig.finish()
    arms = json.loads(answer(rig.engine, RunningTotals("e", [])))["arms"]
    assert {arm["name"]: (arm["trials"][-1], arm["reward"][-1]) for arm in arms} == rig.totals


@pytest.mark.parametrize(
    ("definition", "draw"),
    [
        ({}, lambda coin: (1000, coin.binomial(1000, 0.02))),
        ({}, lambda coin: (1000, coin.binomial(1000, 0.999))),
        ({}, lambda coin: (1, coin.normal(-50, 2))),
        ({"range": [10, 20]}, lambda coin: (1, coin.normal(15, 0.5))),
        ({"detector": "bglr"}, lambda coin: (1000, coin.binomial(1000, 0.02))),
        ({"detector": "poisson-glr"}, lambda coin: (1, coin.poisson(40))),
        ({"detector": "gaussian-glr"}, lambda coin: (1, coin.normal(1002, 1))),
    ],
)
def test_the_band_is_about_three_deviations_wide(definition, draw):
    rig, coin = Rig(mode="monitor", **definition), np.random.default_rng(0)
    rows = [draw(coin) for _ in range(2000)]
    rig.send(
        *(
            {"arm": "a", "trials": trials, "reward": float(reward), "ts": T0 + 900 * n}
            for n, (trials, reward) in enumerate(rows)
        )
    )
    spans = json.loads(answer(rig.engine, Look("e", 2e9)))["streams"][0]["spans"]
    value, expected, low, high = (
        np.array(spans[key][10:], float) for key in ("value", "expected", "low", "high")
    )
    assert ((low <= value) & (value <= high)).mean() > 0.96
    assert 0.6 < np.std(3 * (value - expected) / (expected - low)) < 1.4


def test_real_history_before_a_pause_is_drawn_and_the_pause_is_not():
    rig, minutes = Rig(mode="monitor"), [*range(120), *range(3000, 3180)]
    rig.send(*({"arm": "a", "trials": 20, "reward": m % 2, "ts": T0 + 60 * m} for m in minutes))
    page = json.loads(answer(rig.engine, Look("e", 2e9)))
    assert (page["window"]["start"], page["has_strays"]) == (T0, False)
    assert page["streams"][0]["spans"]["pauses"] == [[T0 + 60 * 119, T0 + 60 * 3000]]


def test_values_from_before_a_reset_are_no_percentages():
    rig, values = Rig(mode="monitor"), np.random.default_rng(0).normal(200, 5, 100).tolist()
    rig.send(*({"arm": "a", "reward": v, "ts": T0 + 60 * n} for n, v in enumerate(values)))
    rig.send({"type": "reset"})
    [stream] = json.loads(answer(rig.engine, Look("e", 2e9)))["streams"]
    assert not stream["is_rate"]
    assert 20 < stream["spans"]["high"][-1] - stream["spans"]["low"][-1] < 45


def test_far_dates_do_not_squeeze_a_chart():
    rig, times = Rig(mode="monitor"), [0, *range(T0, T0 + 3600, 60), 4 * 10**9]
    rig.send(*({"arm": "a", "reward": 0.5, "ts": ts} for ts in times))
    page = json.loads(answer(rig.engine, Look("e", T0 + 3600)))
    assert (page["window"], page["has_strays"]) == ({"start": T0, "end": T0 + 3540}, True)
    assert page["summary"]["latest_ts"] == T0 + 3540
