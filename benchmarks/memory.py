"""The engine's resident memory."""

import random
from pathlib import Path

from msgspec import json

from benchmarks.measure import show
from benchmarks.worker import rewards
from driftarm.service.engine.definition import define
from driftarm.service.engine.engine import Engine
from driftarm.service.engine.records import Batch
from driftarm.service.engine.warmup import warm_up


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def feed(engine, events, arrival=0.0):
    engine.process(Batch(events, [arrival] * len(events), list(range(len(events)))))


def main():
    warm_up()
    engines = []  # kept, so that none reuses another's memory
    for experiments, arms in ((1000, 100), (20_000, 5)):
        before, engine = resident(), Engine()
        definition = define({"arms": list(range(arms))})
        for n in range(experiments):
            engine.apply_file({f"e{n}": definition}, 0)
            counts = b'{"experiment":"e%d","arm":%d,"trials":100,"reward":%d}'
            feed(engine, [counts % (n, k % arms, random.randint(0, 4)) for k in range(10 * arms)])
        engines.append(engine)
        show(
            f"{experiments:,} × {arms} arms of 1,000 trials",
            f"{(resident() - before) / 1e5:,.0f} bytes an arm",
        )
    over_time()


def over_time():
    engine, sizes = Engine(), []
    engine.apply_file({f"e{n}": define({"arms": list("abcde")}) for n in range(100)}, 0)
    events = [json.encode(event | {"ts": None}) for event in rewards(100, 1_000_000)]
    for done in range(0, 10**8, 10_000):
        if done in (10**6, 10**7):
            sizes.append(resident())
        feed(engine, random.choices(events, k=10_000), 1.7e9 + done / 100)
    grown = [(size - sizes[0]) / 1e6 for size in (sizes[1], resident())]
    show("growth from 10⁶ to 10⁷ and 10⁸ events", "{:+.1f} and {:+.1f} MB".format(*grown))
