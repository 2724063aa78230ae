"""A checkout test through the engine, with returning users, a daily cycle and a promotion."""

from dataclasses import dataclass

import numpy as np
from msgspec import json

from driftarm.service.engine.definition import define
from driftarm.service.engine.engine import Engine
from driftarm.service.engine.records import Alert, Batch

T0 = 1_700_000_000
MEAN_ORDER = 50.0
_ORDER_SIGMA = 1.5  # of its logarithm
_STEPS = 12  # a day, at each of which the shop fetches the weights

_encode = json.Encoder().encode


@dataclass(frozen=True)
class Shop:
    arms: int = 2
    split: tuple[float, ...] | None = None  # else `auto` chooses
    visits: int = 1  # of a user, on average
    effect: float = 0.0  # what the last arm adds to the chance of a purchase in each visit
    days: int = 20
    daily_visits: int = 1200
    rate: float = 0.05
    error_rates: tuple[float, float] = (0.02, 0.02)  # of the other arms, and of the last
    lost: float = 0.0  # the share of the last arm's exposures that never come
    late_steps: int = 0  # by which half of all exposures are late
    restricted: float = 0.0  # the share of requests that rule out the first arm, and err more


class Run:
    """Iterate for the results at the end of each day."""

    def __init__(self, shop, seed):
        self.shop, self.random = shop, np.random.default_rng(seed)
        self.names = [f"arm-{number}" for number in range(shop.arms)]
        users = shop.days * shop.daily_visits // shop.visits
        self.clocks = self.random.exponential(size=(users, shop.arms))  # their part in the race
        self.eagerness = self.random.gamma(2, 1 / 2, users).clip(max=4)
        self.has_come, self.served, self.delayed = np.zeros(users, bool), 0, {}
        errors = {"better": "lower", "guardrail": True}
        keys = {
            "arms": self.names,
            "reward_window": "1m",
            "allowed_lateness": "12h" if shop.late_steps else "1h",
            "split": shop.split and dict(zip(self.names, shop.split, strict=True)),
            "metrics": {"revenue": {}, "errors": errors},
        }
        self.engine, self.alerts = Engine(), []
        self.engine.apply_file({"e": define(keys)}, T0)

    def __iter__(self):
        for step in range(self.shop.days * _STEPS):
            values = list(map(_encode, self._events(step)))
            records = self.engine.process(Batch(values, None, list(range(len(values)))))
            self.alerts += [record for record in records if type(record) is Alert]
            if step % _STEPS == _STEPS - 1:
                yield self.engine.status("e").results()
        assert not self.engine.failures

    def truth(self, metric, arm):
        """The true difference per user so far."""
        per_visit = self.shop.effect * (arm == self.names[-1])
        return (
            per_visit
            * self.served
            / self.has_come.sum()
            * (MEAN_ORDER if metric == "revenue" else 1)
        )

    def findings(self):
        found = [(alert.kind, alert.arm) for alert in self.alerts]
        return [each for each in found if each[0] in ("guardrail", "imbalance")]

    def _events(self, step):
        shop, random, count = self.shop, self.random, self.shop.daily_visits // _STEPS
        ids = np.arange(self.served, self.served + count)
        users = ids if shop.visits == 1 else random.integers(len(self.clocks), size=count)
        self.served, self.has_come[users] = self.served + count, True
        times = T0 + (step + np.arange(count) / count) * 86400 / _STEPS
        [allocation] = self.engine.allocations()
        is_restricted = random.random(count) < shop.restricted
        weights = self._weights(allocation, is_restricted)
        with np.errstate(divide="ignore"):
            arms = (self.clocks[users] / weights).argmin(axis=1)
        is_last = arms == shop.arms - 1
        trend = (1 + 0.5 * np.sin(2 * np.pi * step / _STEPS)) * (
            1 + (step >= 0.67 * shop.days * _STEPS)
        )
        buys = (
            random.random(count) < shop.rate * trend * self.eagerness[users] + shop.effect * is_last
        )
        orders = MEAN_ORDER * random.lognormal(-(_ORDER_SIGMA**2) / 2, _ORDER_SIGMA, count)
        errs = random.random(count) < np.take(shop.error_rates, is_last) * (1 + 3 * is_restricted)
        fates = random.random(count)
        is_lost, is_late = is_last & (fates < shop.lost), (fates > 0.5) & (shop.late_steps > 0)
        yield from self.delayed.pop(step, ())
        columns = (ids, users, times, arms, weights[np.arange(count), arms], buys * orders, errs)
        rows = zip(
            *(each.tolist() for each in (*columns, is_lost, is_late, is_restricted)), strict=True
        )
        for id, unit, ts, arm, propensity, order, error, lost, late, restricted in rows:
            exposure = {
                "type": "exposure",
                "experiment": "e",
                "ts": ts,
                "id": id,
                "unit": unit,
                "arm": self.names[arm],
                "propensity": propensity,
                "version": allocation.version,
                "restricted": restricted and not shop.split,  # a split shows it in the propensity
            }
            if late:
                self.delayed.setdefault(step + shop.late_steps, []).append(exposure)
            elif not lost:
                yield exposure
            if order:
                yield {"experiment": "e", "ts": ts, "choice": id, "reward": 1}
                yield {
                    "experiment": "e",
                    "ts": ts,
                    "unit": unit,
                    "metric": "revenue",
                    "reward": order,
                }
            if error:
                yield {"experiment": "e", "ts": ts, "choice": id, "metric": "errors", "reward": 1}

    def _weights(self, allocation, is_restricted):
        """Each request's, by the rule of the draw."""
        whole = np.array([allocation.weights[name] for name in self.names])
        without_first = np.concatenate([[0], whole[1:]])
        if allocation.ranking:
            heir = next(name for name in allocation.ranking if name != self.names[0])
            without_first[self.names.index(heir)] += whole[0]
        return np.where(is_restricted[:, None], without_first / without_first.sum(), whole)


def ever_missed(shop, seed):
    """Whether any interval ever left out the truth, for conversions and for revenue; whether the
    last arm's conversions ended as better; and the guardrail and imbalance alerts."""
    run, missed = Run(shop, seed), {"reward": False, "revenue": False}
    for results in run:
        for metric in missed:
            for arm, effect in results[metric].items():
                low, high = effect.interval or (-np.inf, np.inf)
                missed[metric] |= not low <= run.truth(metric, arm) <= high
    return *missed.values(), results["reward"][run.names[-1]].conclusion == "better", run.findings()
