"""The time of day, shared shifts, small shifts and noisy counts. Counts keep these quick;
`make comparison` runs the same on single trials."""

import numpy as np
import pytest

from driftarm.detectors import BGLR
from driftarm.lab.simulation.click_problems import click_problem
from driftarm.lab.simulation.simulate import simulate
from tests.engine.rig import Rig

START, DAY = 1_700_000_000, 86400
MEANS = np.array([0.028, 0.022, 0.02, 0.018, 0.015])


def alerts_over(days, factor, seed, mode="monitor", per_day=100_000, step=1200):
    """`factor(day)` scales the arms' rates. Returns (day, arm) of each alert from day 3 on."""
    random, rig = np.random.default_rng(seed), Rig(mode=mode, arms=list("abcde"))
    phase = random.uniform(0, 7)
    for second in range(0, days * DAY, step):
        angle = 2 * np.pi * second / DAY
        rates = (
            MEANS
            * (1 + 0.25 * np.sin(angle + phase) + 0.12 * np.sin(3 * angle))
            * factor(second / DAY)
        )
        shares = list(rig.weights.values()) if mode == "bandit" else [0.2] * 5
        trials = random.multinomial(per_day * step // DAY, shares)
        counts = zip("abcde", trials.tolist(), random.binomial(trials, rates).tolist(), strict=True)
        rig.send(
            *({"arm": a, "trials": n, "reward": r, "ts": START + second} for a, n, r in counts if n)
        )
    rig.finish()
    found = [((alert["ts"] - START) / DAY, alert["arm"]) for alert in rig.all("alert")]
    return [(day, arm) for day, arm in found if day >= 2]


@pytest.mark.parametrize("mode", ["monitor", "bandit"])
@pytest.mark.parametrize("per_day", [100_000, 1_000_000])
def test_a_cycle_is_quiet_a_failing_arm_is_named_and_a_dead_feed_is_one_alert(mode, per_day):
    def factor(day):
        return np.array([0.5 if day > 8.3 else 1, 1, 1, 1, 1]) * (not 10.6 < day < 11.2)

    runs = [[arm for _, arm in alerts_over(12, factor, seed, mode, per_day)] for seed in range(40)]
    assert runs.count(["a", None]) >= 32, runs


@pytest.mark.parametrize("mode", ["monitor", "bandit"])
def test_weekends_name_no_arm(mode):
    runs = [
        alerts_over(14, lambda day: 0.8 if day % 7 >= 5 else 1, seed, mode) for seed in range(10)
    ]
    assert sum(any(arm for _, arm in alerts) for alerts in runs) <= 2


def test_an_arm_that_was_left_in_its_incident_is_not_named_again_when_all_clicks_stop():
    rig = Rig(arms=list("abc"))
    for hour in range(80):
        own = 0 if 36 <= hour < 72 else 100 if hour == 72 else 5000
        trials = {"a": own, "b": 5000, "c": 5000}
        rates = {"a": 0.02 if hour < 24 else 0.01} if hour < 72 else dict.fromkeys("abc", 0)
        for arm in filter(trials.get, "bca"):
            reward = trials[arm] * rates.get(arm, 0.02)
            rig.send(
                {"arm": arm, "trials": trials[arm], "reward": reward, "ts": START + 3600 * hour}
            )
    rig.finish()
    assert [alert["arm"] for alert in rig.all("alert")] == ["a", None]


def test_two_arms_that_fail_together_are_both_named():
    alerts = alerts_over(6, lambda day: np.where([day > 4] * 2 + [False] * 3, 0.3, 1), seed=0)
    assert sorted(arm for _, arm in alerts) == ["a", "b"]


def test_an_alert_waits_only_so_long_for_silent_arms():
    rig = Rig(arms=["a", "b"])
    rig.send(*({"arm": arm, "reward": n % 2} for n in range(2000) for arm in "ab"))
    rig.send(*({"arm": "b", "reward": n % 2} for n in range(50)))
    rig.send(*[{"arm": "a", "reward": 0}] * 100)
    rig.idle(31)
    assert [alert["arm"] for alert in rig.all("alert")] == ["a"]


def test_counts_with_three_times_a_coins_variance_stay_within_five_delta():
    random, spread = np.random.default_rng(0), 10_000 / 2 - 1  # makes the variance threefold

    def hours(rate, count):
        return random.binomial(10_000, random.beta(rate * spread, (1 - rate) * spread, count))

    assert sum(bool(BGLR().scan(hours(0.02, 2000), [10_000] * 2000)) for _ in range(600)) <= 30
    [alarm] = BGLR().scan(np.r_[hours(0.02, 300), hours(0.014, 50)], [10_000] * 350)
    assert alarm.at <= 325 * 10_000


@pytest.mark.parametrize("detector", ["bglr", "cusum:epsilon=0.01,h=100"])
def test_min_shift_hides_only_small_changes(detector):
    def alerts(after, **keys):
        rig = Rig(mode="monitor", detector=detector, range=[0, 100], **keys)
        rig.send(
            *({"arm": "a", "trials": 1000, "reward": 1000 * x} for x in [50] * 100 + [after] * 100)
        )
        return len(rig.all("alert"))

    assert (alerts(53), alerts(53, min_shift=5), alerts(60, min_shift=5)) == (1, 0, 1)


@pytest.mark.parametrize("kind", ["clicks-swaps", "clicks-steady-cycle"])
def test_auto_beats_glr_klucb(kind):
    def regret(policy):
        return sum(simulate(click_problem(kind, seed), policy, 2).regret for seed in range(4))

    assert regret("auto") < 0.9 * min(regret("glr-klucb"), regret("glr-klucb:restart=local"))


def test_a_collapse_is_not_put_down_to_all_arms_on_a_few_trials_of_the_others():
    """The second arm has fallen too, earlier and unseen."""
    means, named = [(0.3, 0.5, 0.9), (0.3, 0.2, 0.9), (0.3, 0.2, 0.1)], 0
    for seed in range(30):
        random, rig = np.random.default_rng(seed), Rig(arms=list("abc"), seed=seed)
        for step in range(3000):
            arm = random.choice(3, p=list(rig.engine.allocations()[0].weights.values()))
            reward = random.random() < means[step // 1000][arm]
            rig.send({"arm": "abc"[arm], "reward": reward, "ts": START + step / 100})
        named += "c" in [alert["arm"] for alert in rig.all("alert")]
    print(named)
    assert named >= 27
