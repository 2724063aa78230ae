"""The engine's resident memory."""

import random
from pathlib import Path

from benchmarks.measure import show
from driftarm.service.engine.definition import define
from driftarm.service.engine.engine import Engine
from driftarm.service.engine.records import Batch
from driftarm.service.engine.warmup import warm_up


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def feed(engine, events):
    engine.process(Batch(events, None, list(range(len(events)))))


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
