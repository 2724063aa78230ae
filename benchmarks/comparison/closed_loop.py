"""Regret through the engine: traffic follows its published allocations, and clicks come late."""

import heapq
from bisect import bisect_right

import numpy as np

from driftarm.client import Allocation
from driftarm.lab.simulation.click_problems import click_problem
from driftarm.lab.simulation.problems import PAPERS
from driftarm.lab.simulation.simulate import simulate
from driftarm.service.engine.definition import define
from driftarm.service.engine.engine import Engine
from driftarm.service.engine.records import Batch

START = 1_700_000_000


def engine_regret(scenario, seed, late):
    """If `late`, only clicks are sent, a median of 5 minutes late, and the window is an hour."""
    random, engine = np.random.default_rng(seed), Engine()
    keys = {
        "arms": list(range(scenario.arms)),
        "seed": seed,
        "reward_window": "1h" if late else None,
    }
    [allocation] = engine.apply_file({"e": define(keys)}, START)[0]
    pace, stride = 86400 / (scenario.steps_per_day or 86400), 100 if late else scenario.batch
    clicks, regret = [], 0.0
    for first in range(0, scenario.horizon, stride):
        means = np.array(scenario.means[bisect_right(scenario.starts, first) - 1])
        means *= 1 + scenario.cycle * np.sin(2 * np.pi * first * pace / 86400)
        arms = random.choice(scenario.arms, stride, p=list(allocation.weights.values()))
        regret += (means.max() - means[arms]).sum()
        events = []
        rewards = (random.random(stride) < means[arms]).tolist()
        for step, (arm, reward) in enumerate(zip(arms.tolist(), rewards, strict=True), first):
            ts = START + step * pace
            if not late:
                events.append(
                    b'{"experiment":"e","arm":"%d","reward":%d,"ts":%f}' % (arm, reward, ts)
                )
                continue
            while clicks and clicks[0][0] <= ts:
                events.append(
                    b'{"experiment":"e","ts":%f,"choice":%d,"reward":1}' % heapq.heappop(clicks)
                )
            events.append(
                b'{"type":"exposure","experiment":"e","id":%d,"arm":%d,"ts":%f}' % (step, arm, ts)
            )
            if reward:
                heapq.heappush(clicks, (ts + random.lognormal(np.log(300), 1), step))
        for record in engine.process(Batch(events, None, list(range(len(events))))):
            allocation = record if isinstance(record, Allocation) else allocation
    return regret


def compare(scenario, late, runs):
    through = np.array([engine_regret(scenario, seed, late) for seed in range(runs)])
    simulated = simulate(scenario, "auto", 4 * runs).regret
    error = through.std(ddof=1) / np.sqrt(runs) / simulated
    return [
        f"{through.mean():,.0f}",
        f"{simulated:,.0f}",
        f"{through.mean() / simulated:.2f} ± {error:.2f}",
    ]


def through_the_engine():
    yield ["Scenario", "Rewards", "Runs", "Engine", "Simulator", "Ratio"]
    cases = [(click_problem(f"clicks-{kind}", 1), True, 8) for kind in ("swaps", "fatigue")]
    cases += [
        (click_problem("clicks-swaps-cycle", 1), False, 8),
        (PAPERS["local-changes"], False, 100),
    ]
    for scenario, late, runs in cases:
        yield [
            scenario.name,
            "late" if late else "prompt",
            str(runs),
            *compare(scenario, late, runs),
        ]
