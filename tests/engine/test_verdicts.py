import random
from collections import Counter

import numpy as np
import pytest

from driftarm.service.status.experiment_metrics import MOST_ARMS, ExperimentCollector
from tests.engine.rig import Rig

SEGMENT = 20_000


def exported(rig):
    families = ExperimentCollector(lambda: [rig.status]).collect()
    return [sample for family in families for sample in family.samples]


def value(rig, name, **labels):
    return sum(
        s.value for s in exported(rig) if s.name == name and labels.items() <= s.labels.items()
    )


def test_exported_delays_and_false_alarms_equal_those_in_the_outputs():
    """One trial a second. Every fifth change is too small to see."""
    random, rig = (
        np.random.default_rng(0),
        Rig(mode="monitor", arms=["a"], detector="bglr", delta=0.5),
    )
    rates = [0.3, 0.5, 0.2, 0.4, 0.4001] * 16
    for segment, rate in enumerate(rates):
        start = segment * SEGMENT
        if segment:
            rig.send({"type": "truth", "arm": "a", "ts": start})
        rewards = enumerate((random.random(SEGMENT) < rate).tolist(), start + 1)
        rig.send(
            *(b'{"experiment":"e","arm":"a","reward":%d,"ts":%d}' % (x, ts) for ts, x in rewards)
        )

    verdicts, delays = {v["alert"]: v["verdict"] for v in rig.all("verdict")}, {}
    of_true, of_false = Counter(), Counter()
    for alert in rig.all("alert"):
        segment, delay = divmod(alert["ts"] - 1, SEGMENT)
        if segment and segment not in delays:
            delays[segment] = delay + 1
            if segment % 5 != 4:
                of_true[verdicts.get(alert["id"])] += 1
        else:
            of_false[verdicts.get(alert["id"])] += 1
    print(of_true, of_false)
    assert of_false.total() < len(rates)  # such changes must not be learnt as a daily cycle
    assert value(rig, "driftarm_detection_delay_samples_sum") == sum(delays.values())
    assert value(rig, "driftarm_detection_delay_seconds_sum") == sum(delays.values())
    assert value(rig, "driftarm_detected_changes_total") == len(delays)
    assert value(rig, "driftarm_missed_changes_total") == len(
        set(range(1, len(rates) - 1)) - set(delays)
    )
    assert value(rig, "driftarm_false_alarms_total") == of_false.total() > 15
    for verdict, count in Counter(verdicts.values()).items():
        assert value(rig, "driftarm_alert_verdicts_total", verdict=verdict) == count
    assert of_true["confirmed"] >= 0.9 * of_true.total()


@pytest.mark.parametrize("detector", ["auto", "bglr"])
@pytest.mark.parametrize("rate", [0.02, 0.4])
def test_false_alarms_end_refuted(rate, detector):
    random, verdicts = np.random.default_rng(0), Counter()
    for _ in range(150):
        rig = Rig(mode="monitor", arms=["a"], detector=detector, delta=0.7)
        rewards = (random.random(int(1000 / rate)) < rate).tolist()
        rig.send(*(b'{"experiment":"e","arm":"a","reward":%d}' % reward for reward in rewards))
        verdicts.update(verdict["verdict"] for verdict in rig.all("verdict"))
    print(verdicts)
    assert verdicts["refuted"] >= 0.8 * verdicts.total() > 20


def test_auto_keeps_testing_an_arm_that_it_has_left_and_a_reset_ends_a_retest():
    random, rig = np.random.default_rng(0), Rig(arms=["a", "b"])
    for rates in [(0.04, 0.03)] * 500 + [(0.015, 0.03)] * 150:
        trials = random.multinomial(500, list(rig.weights.values()))
        counts = zip("ab", trials.tolist(), random.binomial(trials, rates).tolist(), strict=True)
        rig.send(*({"arm": arm, "trials": n, "reward": reward} for arm, n, reward in counts if n))
    rig.send({"arm": "b", "trials": 5000, "reward": 225})
    rig.send({"type": "reset"})
    assert [verdict["verdict"] for verdict in rig.all("verdict")] == ["confirmed", "unknown"]


def test_the_detectable_shift_shows_a_starved_arm_and_a_retired_arm_has_no_series():
    rig = Rig(mode="monitor", arms=["busy", "starved", "gone"])
    for hour in range(120):
        sizes = {"busy": 5000, "starved": 50}
        rig.send(
            *(
                {"arm": a, "trials": n, "reward": n // 50, "ts": 3600 * hour}
                for a, n in sizes.items()
            )
        )
    busy, starved = (value(rig, "driftarm_arm_detectable_shift", arm=arm) for arm in sizes)
    assert 0.0015 < busy < 0.003
    assert starved == pytest.approx(10 * busy, rel=0.1)
    rig.send({"type": "configure", "arms": list(sizes)})
    assert {sample.labels.get("arm") for sample in exported(rig)} == {None, *sizes}


def test_a_hundred_thousand_arms_stay_within_the_cap_and_totals_stay_right():
    rig = Rig(mode="monitor")
    rig.send(*({"arm": arm, "trials": 3, "reward": 1} for arm in range(100_000)))
    samples = exported(rig)
    assert len(samples) < 6 * MOST_ARMS + 100
    totals = {s.name: s.value for s in samples}
    assert (totals["driftarm_trials_total"], totals["driftarm_reward"]) == (300_000, 100_000)
    assert totals["driftarm_arms_without_series"] == 100_000 - MOST_ARMS


def test_a_spike_that_ends_while_its_scope_is_open_gets_both_its_alerts():
    rig, coin = Rig(mode="monitor", detector="bglr"), random.Random(1)
    for n in range(12_000):
        rate = 0.5 if 5000 <= n < 5100 else 0.02
        rig.send({"arm": "a", "reward": coin.random() < rate, "ts": 1e9 + n})
        if n < 4900 or n % 50 == 0:
            rig.send({"arm": "b", "reward": coin.random() < 0.02})
    rig.finish()
    assert [(a["arm"], a["direction"]) for a in rig.all("alert")] == [("a", "up"), ("a", "down")]


def test_a_stream_that_turns_back_and_dies_gets_its_second_alert():
    rig = Rig(mode="monitor", detector="bglr")
    rows = [(arm, 100) for arm in "ab" * 20] + [("a", 200), ("a", 200), ("a", 0)]
    rig.send(
        *({"arm": arm, "trials": 1000, "reward": n, "ts": t} for t, (arm, n) in enumerate(rows))
    )
    rig.idle(30)
    assert [alert["direction"] for alert in rig.all("alert")] == ["up", "down"]
