import math
import subprocess
import sys

import numpy as np
import pytest

from driftarm.detectors import BGLR
from driftarm.lab.tuning import auto, multiscale


def test_the_search_mends_a_constant_that_is_far_off():
    scenarios = auto.random_scenarios(16, 0, 0)[::2]  # the short ones
    start = {name: auto.IN_USE[name] for name in ("lead", "optimism")} | {"lifetime": 300.0}
    *_, (best, ratio) = auto.search(start, scenarios, 15, 0)
    assert best["lifetime"] < start["lifetime"]
    assert ratio == auto.regret(best, scenarios) / auto.regret(start, scenarios) < 0.95


def test_a_stream_alarms_just_where_its_excess_reaches_the_threshold():
    streams = 1.0 * (np.random.default_rng(0).random((200, 5000)) < 0.3)
    excesses = np.array([multiscale.highest_excess(values) for values in streams])
    for delta in (0.6, 0.1):
        alarming = [bool(BGLR(delta).scan(values)) for values in streams]
        assert alarming == (excesses >= 3.9 - 1.15 * math.log(delta)).tolist()
        assert any(alarming)


def test_the_fit_finds_a_known_line():
    quantiles = [
        multiscale.Quantile(rate, length, delta, base - math.log(delta) - 0.1 * (1 - 2 * rate) ** 4)
        for rate in (0.02, 0.5)
        for length, base in ((1000, 3), (100_000, 4))
        for delta in (0.1, 0.01)
    ]
    expected = {"BASE": 4, "PER_LOG_DELTA": 1, "RARITY_RELIEF": 0.9}
    assert multiscale.fit(quantiles) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        ("auto --scenarios 2 --candidates 2", "lead = "),
        ("multiscale --samples 1e6", "BASE = "),
    ],
)
def test_the_commands_print_constants(arguments, line):
    command = [sys.executable, "-m", "driftarm.lab.tuning", *arguments.split()]
    assert line in subprocess.check_output(command, text=True)
