"""The changes in a whole series."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftarm.lab.segmentation.fitting import fit
from driftarm.lab.segmentation.partition import partitions
from driftarm.lab.segmentation.points import Points
from tests.lab.series import CHANGING, DAY, STEADY, Case, dates

SEEDS = range(2000, 2030)


def test_steady_series_seldom_have_a_change():
    counts = {
        name: sum(bool(make(np.random.default_rng(seed)).found()) for seed in SEEDS)
        for name, make in STEADY.items()
    }
    assert max(counts.values()) <= 4, counts
    assert sum(counts.values()) <= 0.03 * len(STEADY) * len(SEEDS), counts


@pytest.mark.parametrize("name", CHANGING)
def test_changes_are_found_where_they_began(name):
    scores = [CHANGING[name](np.random.default_rng(seed)).score() for seed in SEEDS[:8]]
    share, others = np.mean(scores, axis=0)
    assert (share >= 0.6, others <= 0.5) == (True, True), scores


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.floats(1, 30))
def test_the_partition_is_the_best_of_all(seed, penalty):
    coin, x = np.random.default_rng(seed), np.linspace(0, 1, 11)
    y, weights = 2 * coin.normal(size=11).cumsum(), coin.uniform(0.5, 2, 11)

    def cost(start, end):
        own = slice(start, end)
        fits = (np.polyfit(x[own], y[own], n, w=weights[own] ** 0.5) for n in (0, 1))
        flat, line = (weights[own] @ (y[own] - np.polyval(each, x[own])) ** 2 for each in fits)
        return penalty + min(flat, line + 0.4 * penalty)

    costs = {span: cost(*span) for span in combinations(range(12), 2) if span[1] - span[0] >= 2}
    every = [(0, *cuts, 11) for n in range(5) for cuts in combinations(range(1, 11), n)]
    totals = {edges: sum(costs.get(span, np.inf) for span in pairwise(edges)) for edges in every}
    [found] = partitions(Points(x, y, weights, 0.0, 2), np.array([penalty]))
    assert totals[found] == pytest.approx(min(totals.values()))


@settings(max_examples=30)
@given(st.integers(0, 100), st.floats(-1e6, 1e6), st.sampled_from([-1e9, -3.0, 1e-3, 1e12]))
def test_units_do_not_matter(seed, origin, unit):
    values = np.random.default_rng(seed).normal(size=120) + 4 * (np.arange(120) >= 70)
    assert Case((values + origin) * unit).found() == Case(values).found() != []


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1, 2, -5, 0.5, 1e-200, 1e100]), st.integers(1, 40)),
        max_size=6,
    ),
    st.sampled_from([None, 1, 2, 1e9]),
    st.sampled_from([None, 0, 1, 1800, DAY]),
    st.integers(1, 3),
)
@pytest.mark.filterwarnings("error")
def test_any_series_gives_finite_changes_in_order(runs, trials, step, rows_a_time):
    values = np.array([value for value, count in runs for _ in range(count)], float)
    count = len(values)
    times = None if step is None else dates(count, step)[np.arange(count) // rows_a_time]
    found = fit(values, trials and np.full(count, float(trials)), times, step is not None)
    rows = [change.row for change in found.changes]
    assert rows == sorted(set(rows))
    assert all(0 < change.row <= change.sure_at < count for change in found.changes)
    assert np.isfinite([*np.ravel(found.changes), *found.with_cycles]).all()


def test_a_step_and_a_turn_have_their_levels_and_slopes():
    days = np.arange(300)
    values = 50 + 10 * (days >= 100) + 0.5 * np.maximum(0, days - 200) + 5 * (days % 7 < 2)
    values += np.random.default_rng(0).normal(0, 0.5, 300)
    step, turn = fit(values, None, dates(300, DAY), True).changes
    assert (step.row, step.is_step, turn.is_step) == (100, True, False)
    assert step.after - step.before == pytest.approx(10, abs=0.5)
    assert turn.row == pytest.approx(200, abs=5)
    assert (turn.slope_before, turn.slope_after * DAY) == pytest.approx((0, 0.5), abs=0.02)


@pytest.mark.parametrize("noise", [0, 1])
def test_one_odd_day_has_no_echo_a_week_earlier_and_a_clean_cycle_no_change(noise):
    hours = np.arange(14 * 288) / 12
    by_day = 20 + 60 / (1 + np.exp(-20 * np.sin(2 * np.pi * hours / 24 + 0.1)))
    values = by_day + noise * np.random.default_rng(0).normal(size=len(hours))
    assert Case(values, None, dates(len(hours), 300)).found() == []
    values[10 * 288 : 11 * 288] *= 0.5
    found = Case(values, None, dates(len(hours), 300)).found()
    assert found == pytest.approx([10 * 288, 11 * 288], abs=3)


@pytest.mark.parametrize("slope", [0, 5])
def test_a_last_row_that_is_only_part_of_a_day_is_no_change(slope):
    values = 1000 + slope * np.arange(60) + np.random.default_rng(0).normal(0, 10, 60)
    values[-1] = 300
    assert Case(values).found() == []


@pytest.mark.parametrize(
    ("count", "start", "end"), [(200, 185, 200), (1000, 500, 530), (100, 0, 4)]
)
def test_an_outage_in_a_column_of_ones(count, start, end):
    values = np.ones(count)
    values[start:end] = 0
    changes = fit(values, None, None, False).changes
    assert [each.row for each in changes] == [row for row in (start, end) if 0 < row < count]
    assert abs(changes[0].after - changes[0].before) > 0.85


@pytest.mark.parametrize("day", range(42, 49))
def test_a_step_among_empty_weekends_is_on_its_first_working_day(day):
    days = np.arange(90)
    is_open = (days + 3) % 7 < 5
    values = np.random.default_rng(0).poisson(1000 * is_open * np.where(days >= day, 0.6, 1))
    assert Case(values, None, dates(90, DAY)).found() == [days[is_open & (days >= day)][0]]


@pytest.mark.parametrize("noise", [0, 0.003])
@pytest.mark.parametrize(("count", "row"), [(600, 301), (5000, 1234), (5000, 1239)])
def test_a_sharp_step_inside_a_pooled_point_is_one_change(count, row, noise):
    values = (np.arange(count) >= row) + np.random.default_rng(0).normal(0, noise, count)
    assert Case(values).found() == [row]
