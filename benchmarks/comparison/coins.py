"""`auto` on independent coin flips, one a second, through the engine. BGLR gets the same flips."""

import numpy as np

from benchmarks.comparison.detection import SHIFTS, STEADY, coins
from driftarm.detectors import BGLR
from driftarm.service.engine.definition import define
from driftarm.service.engine.engine import Engine
from driftarm.service.engine.records import Alert, Batch

START, PIECE = 1_700_000_000, 2000
EVENTS = [b'{"experiment":"e","arm":"a","reward":%d}' % reward for reward in (0, 1)]


def first_alert(flips, after=0):
    """The flips from `after` up to the first alert past it, or None."""
    engine = Engine()
    engine.apply_file({"e": define({"mode": "monitor"})}, START)
    for first in range(0, len(flips), PIECE):
        events = [EVENTS[flip] for flip in flips[first : first + PIECE].astype(int).tolist()]
        seconds = list(range(START + first + 1, START + first + 1 + len(events)))
        for record in engine.process(Batch(events, seconds, seconds)):
            if isinstance(record, Alert) and record.ts > START + after:
                return record.ts - START - after
    return None


def auto_delays(runs=300, limit=80_000):
    yield ["Shift", "`auto`", "BGLR", "Ratio"]
    for before, after in SHIFTS:
        random, delays = np.random.default_rng(1), []
        for _ in range(runs):
            flips = np.concatenate([coins(random, before, STEADY), coins(random, after, limit)])
            alarms = (alarm.at - STEADY for alarm in BGLR().scan(flips) if alarm.at > STEADY)
            delays.append((first_alert(flips, STEADY) or limit, next(alarms, limit)))
        ours, bglr = np.median(delays, axis=0)
        yield [f"{before} → {after}", f"{ours:,.0f}", f"{bglr:,.0f}", f"{ours / bglr:.2f}"]


def auto_false_alarms(streams=500, length=100_000):
    rates, random = (0.001, 0.02, 0.5), np.random.default_rng(0)
    yield [f"rate {rate}" for rate in rates]
    alarming = [
        sum(bool(first_alert(coins(random, rate, length))) for _ in range(streams))
        for rate in rates
    ]
    yield [f"{count} of {streams}" for count in alarming]
