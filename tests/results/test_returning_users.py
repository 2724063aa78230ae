"""A/A tests with users who come often, while the test is changed under them."""

import random

import pytest

from driftarm.client import Chooser
from driftarm.client.allocation import exposure_of
from tests.engine.rig import T0, Rig

USERS, RATE, UNEVEN = 1500, 0.2, {"old": 0.9, "new": 0.1}


class Site:
    def __init__(self, **keys):
        metrics = {"sum": {}, "max": {"combine": "max"}}
        keys = {"arms": ["old", "new"], "reward_window": "1m", "metrics": metrics} | keys
        self.rig, self.coin, self.visits = Rig(**keys), random.Random(0), 0

    def events(self, visits, is_sticky=True):
        draw = Chooser(*self.rig.engine.allocations()).draw
        for id in range(self.visits, self.visits + visits):
            unit = self.coin.randrange(USERS)
            choice = draw(id, unit if is_sticky else None, None, T0 + id)
            yield exposure_of(choice).replace(b'"unit":null', b'"unit":%d' % unit)
            if self.coin.random() < RATE:
                reward = {"choice": id, "reward": 1, "ts": T0 + id}
                yield from (reward | {"metric": metric} for metric in ("reward", "sum", "max"))
        self.visits += visits

    def run(self, visits=7500, is_sticky=True):
        self.rig.send(*self.events(visits, is_sticky))

    def change(self, **event):
        self.rig.send({"type": "configure", "ts": T0 + self.visits} | event)

    def assert_no_difference(self, compared_visits):
        self.rig.finish()
        effects = {m: next(iter(each.values())) for m, each in self.rig.status.results().items()}
        for effect in effects.values():
            assert effect.interval[0] < 0 < effect.interval[1]
            assert abs(effect.relative) < 0.15
        assert effects["sum"].mean == pytest.approx(RATE * compared_visits / USERS, rel=0.15)
        assert self.rig.causes == []


@pytest.mark.parametrize(
    ("change", "compared"),
    [
        ({"split": {"old": 0.5, "new": 0.5}}, 15_000),
        ({"split": {"new": 1}}, 7500),
        ({"seed": 5}, 15_000),
        ({"holdout": 0.2}, 15_000),
    ],
)
def test_a_change_of_the_draw(change, compared):
    (site := Site(split=UNEVEN)).run()
    site.change(**change)
    site.run()
    site.assert_no_difference(compared)


def test_a_start_with_all_traffic_in_the_control():
    (site := Site(split={"old": 1})).run()
    site.change(split=UNEVEN)
    site.run()
    site.assert_no_difference(7500)


def test_exposures_of_the_last_split_that_come_after_a_ramp():
    (site := Site(split=UNEVEN)).run(3000)
    late = list(site.events(1500))
    site.change(split={"old": 0.5, "new": 0.5})
    site.rig.send(*late)
    site.run()
    site.assert_no_difference(12_000)


def test_users_who_get_a_new_arm_at_each_visit():
    (site := Site(split=UNEVEN)).run(15_000, is_sticky=False)
    site.assert_no_difference(15_000)


def test_a_reset_of_one_arm_while_windows_are_open():
    (site := Site(split={"old": 0.5, "new": 0.5}, reward_window="1h")).run()
    site.rig.send({"type": "reset", "arm": "new"})
    site.run()
    site.assert_no_difference(15_000)


def test_a_new_control_after_a_ramp():
    (site := Site(split=UNEVEN)).run()
    site.change(split={"old": 0.5, "new": 0.5})
    site.run(200)
    site.change(control="new")
    site.run()
    site.assert_no_difference(7700)


def test_zeros_that_come_after_a_ramp_do_not_count_under_its_shares():
    rig = Rig(arms=["old", "new"], split=UNEVEN)
    arms = {id: "new" if id % 10 == 0 else "old" for id in range(1000)}
    rig.send(*({"type": "exposure", "id": id, "arm": arm} for id, arm in arms.items()))
    rig.send({"type": "configure", "split": {"old": 0.5, "new": 0.5}})
    rig.send(*({"id": id, "arm": arm, "reward": 0} for id, arm in arms.items()))
    rig.send(*({"arm": arm, "trials": 1000, "reward": 300} for arm in UNEVEN))
    assert rig.status.results()["reward"]["new"].difference == 0
