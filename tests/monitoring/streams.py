"""Made-up production metrics, and the engine's records for them."""

import numpy as np

from tests.engine.rig import Rig

START, STEP, DAY = 1_780_000_200, 300, 288


class Weather:
    """The parts that a metric is made of, for rows five minutes apart."""

    def __init__(self, seed, days):
        self.random, self.days = np.random.default_rng(seed), np.arange(days * DAY) / DAY

    def cycle(self, size, hours_ahead=0):
        return 1 + size * np.sin(2 * np.pi * (self.days + hours_ahead / 24))

    def noise(self, size, memory=0.0):
        logs = self.random.normal(0, size * np.sqrt(1 - memory**2), len(self.days))
        for row in range(1, len(logs) if memory else 0):
            logs[row] += memory * logs[row - 1]
        return np.exp(logs)

    def during(self, first_day, hours=np.inf):
        return (self.days >= first_day) & (self.days < first_day + hours / 24 - 1e-9)

    def times(self, factor, first_day, hours=np.inf):
        return np.where(self.during(first_day, hours), factor, 1.0)

    def errors(self, rate, trials=2000):
        return self.random.binomial(trials, np.minimum(1, rate * np.ones(len(self.days)))), trials


def run(streams, step=STEP, **keys):
    """`streams` has values by name, or values and their trials. NaN is a missing row."""
    columns = [
        (name, *np.broadcast_arrays(*(each if isinstance(each, tuple) else (each, 1))))
        for name, each in streams.items()
    ]
    rig = Rig(**{"mode": "monitor"} | keys)
    rig.send(
        *(
            b'{"experiment":"e","arm":"%s","reward":%r,"trials":%r,"ts":%d}'
            % (name.encode(), float(values[row]), float(trials[row]), START + row * step)
            for row in range(len(columns[0][1]))
            for name, values, trials in columns
            if not np.isnan(values[row])
        )
    )
    rig.finish()
    assert not rig.causes
    return rig


def day_of(record, step=STEP):
    return (record["ts"] - START) / step / DAY


def alerts(rig, from_day=0.0):
    """Each as its day, its arm and its kind."""
    found = [(round(day_of(a), 3), a["arm"], a["kind"]) for a in rig.all("alert")]
    return [alert for alert in found if alert[0] >= from_day]


def endings(rig):
    return [(record["alert"], record["how"]) for record in rig.all("resolved")]
