import math
import random
from collections import Counter

import pytest

from driftarm.client import Allocation, Chooser
from driftarm.service import limits
from tests.engine.rig import Rig, of_type

WEIGHTS = {"a": 0.6, "b": 0.3, "c": 0.1}


def chooser(weights=WEIGHTS, holdout=0.0):
    return Chooser(Allocation("e", 1, "a", weights, "salt", holdout, None, 0.0))


def trained(**definition):
    rig = Rig(arms=["a", "b", "c"], **definition)
    for _ in range(10):
        rig.send(
            *(
                {"arm": a, "trials": 2000, "reward": r}
                for a, r in zip("abc", (20, 80, 40), strict=True)
            )
        )
    return rig


@pytest.mark.parametrize("by_unit", [False, True])
@pytest.mark.parametrize(
    ("eligible", "holdout", "shares"),
    [
        (None, 0, WEIGHTS),
        (["c", "b", "retired"], 0, {"b": 0.75, "c": 0.25}),
        (None, 0.3, {"a": 0.52, "b": 0.31, "c": 0.17}),
    ],
)
def test_frequencies_agree_with_propensities(by_unit, eligible, holdout, shares):
    draw = chooser(holdout=holdout).draw
    choices = [draw(n, n if by_unit else None, eligible, 0) for n in range(100_000)]
    assert {arm: n / 1e5 for arm, n in Counter(c.arm for c in choices).items()} == pytest.approx(
        shares, abs=0.005
    )
    groups = Counter(choice.holdout for choice in choices)
    assert groups[True] / 1e5 == pytest.approx(holdout, abs=0.005)
    for (arm, held, propensity), n in Counter(
        (c.arm, c.holdout, c.propensity) for c in choices
    ).items():
        assert n / groups[held] == pytest.approx(propensity, abs=0.01)
        assert holdout or propensity == pytest.approx(shares[arm])


def test_the_engines_choices_agree_with_their_propensities_while_it_learns():
    rig, coin, surprise = Rig(arms=["a", "b", "c"], floor=0.05), random.Random(0), Counter()
    for start in range(0, 100_000, 100):
        asks = ({"type": "choose", "id": start + n} for n in range(100))
        choices = of_type(rig.send(*asks), "choice")
        rig.send(
            *({"arm": c["arm"], "reward": coin.random() < WEIGHTS[c["arm"]] / 10} for c in choices)
        )
        for choice in choices:
            surprise[choice["arm"]] += 1 / choice["propensity"] / 1e5
    assert surprise == pytest.approx(dict.fromkeys("abc", 1), abs=0.05)
    assert min(w for a in rig.all("allocation") for w in a["weights"].values()) >= 0.05


def test_few_units_move_when_the_weights_change():
    def arms(weights, id):
        return [chooser(weights).draw(id, unit, None, 0).arm for unit in range(10_000)]

    before = arms(WEIGHTS, "monday")
    assert arms(dict(reversed(WEIGHTS.items())), "tuesday") == before
    after = arms({"a": 0.55, "b": 0.3, "c": 0.15}, "tuesday")
    assert 500 < sum(map(str.__ne__, before, after, strict=False)) < 750  # 500 must
    without_b = arms({"a": 0.6, "c": 0.1}, "tuesday")
    assert {old for old, new in zip(before, without_b, strict=True) if old != new} == {"b"}


def test_retiring_the_first_arm_leaves_the_others_their_history():
    rig = trained()
    rig.send({"type": "configure", "arms": ["c", "b"]})
    rates = {arm.name: arm.rate for arm in rig.status.arms if arm.live}
    assert rates == pytest.approx({"b": 0.04, "c": 0.02})
    assert rig.weights.keys() == {"b", "c"}
    assert rig.weights["b"] > 0.8
    assert not rig.send({"arm": "a", "trials": 5000, "reward": 5000})  # late, and harmless
    assert rig.totals["a"] == (25_000, 5200)
    rig.send({"type": "configure", "arms": ["a", "b", "c"]})
    assert rig.status.arms[0].rate == pytest.approx(0.01)


def test_a_retired_arms_row_is_reused_clean_after_its_time():
    rig = trained()
    rig.send({"type": "configure", "arms": ["b", "c"], "ts": 0})
    rig.send({"type": "configure", "arms": ["b", "c", "d"], "ts": limits.RETIRED_MEMORY + 1})
    assert rig.totals == {"d": (0, 0), "b": (20_000, 800), "c": (20_000, 400)}
    assert math.isnan(rig.status.arms[0].rate)


def test_a_new_arm_is_explored_without_taking_all_the_traffic():
    rig = trained()
    rig.send({"type": "configure", "arms": ["a", "b", "c", "new"], "reward_window": "1h"})
    assert 0.05 < rig.weights["new"] < 0.6
    choices = of_type(rig.send(*({"type": "choose", "id": n} for n in range(3000))), "choice")
    assert 100 < sum(choice["arm"] == "new" for choice in choices) < 1800


def test_requests_in_flight_are_spread_over_arms_that_nothing_is_known_of():
    rig = Rig(arms=list("abcde"), reward_window="1h")
    choices = of_type(rig.send(*({"type": "choose", "id": n} for n in range(3000))), "choice")
    assert max(Counter(choice["arm"] for choice in choices).values()) < 700


def test_the_lifts_interval_covers_the_true_lift():
    rates, covered = {"a": 0.02, "b": 0.1}, 0
    for seed in range(20):
        rig, coin, served = (
            Rig(arms=["a", "b"], reward_window=1, holdout=0.3, seed=seed),
            random.Random(seed),
            [],
        )
        for second in range(50):
            asks = ({"type": "choose", "id": f"{second}-{n}", "ts": second} for n in range(100))
            choices = of_type(rig.send(*asks), "choice")
            rig.send(
                *(
                    {"choice": c["id"], "reward": 1}
                    for c in choices
                    if coin.random() < rates[c["arm"]]
                )
            )
            served += [rates[choice["arm"]] for choice in choices if not choice["holdout"]]
        rig.finish()
        low, high = rig.status.lift.interval
        covered += low < sum(served) / len(served) - 0.06 < high
        assert high - low < 0.08
    assert covered == 20


@pytest.mark.parametrize("count", range(1, 41))
def test_replacing_every_arm_gives_the_new_ones_even_shares(count):
    rig = Rig(arms=["a", "b"])
    rig.send({"arm": "a", "reward": 1}, {"type": "configure", "arms": list(range(count))})
    assert rig.weights == {str(arm): pytest.approx(1 / count) for arm in range(count)}


def test_a_zero_inside_the_range_is_a_zero():
    rig = Rig(arms=["a", "b"], range=[-1, 1])
    rig.send(*({"type": "choose", "id": n} for n in range(200)), *[{"arm": "a", "reward": 0}] * 5)
    assert rig.all("reject") == []


def test_a_reward_by_arm_is_in_the_holdout_if_the_choice_with_its_id_was():
    rig = Rig(arms=["a", "b"], holdout=0.3)
    rig.send(*({"type": "choose", "id": n} for n in range(300)))
    choices = rig.all("choice")
    rig.send(*({"arm": c["arm"], "id": c["id"], "reward": n % 2} for n, c in enumerate(choices)))
    assert rig.status.lift.holdout_trials == sum(choice["holdout"] for choice in choices)
