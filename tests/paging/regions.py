"""Errors by region, as a row of counts a minute."""

import numpy as np

REGIONS = ["eu", "us", "asia", "africa", "oceania"]
TRIALS = 5000


class Regions:
    def __init__(self, experiment, ts, names=REGIONS):
        self.experiment, self.ts, self.names = experiment, ts, names
        self.random = np.random.default_rng(0)

    def rows(self, minutes, rate=0.01, **rates):
        rows, common = [], {"experiment": self.experiment, "trials": TRIALS}
        for _ in range(minutes):
            self.ts += 60
            errors = self.random.binomial(TRIALS, [rates.get(name, rate) for name in self.names])
            rows += [
                common | {"arm": name, "reward": count, "ts": self.ts}
                for name, count in zip(self.names, errors.tolist(), strict=True)
            ]
        return rows
