"""Regret through the engine: traffic follows its published allocations, and clicks come late."""

import heapq
from bisect import bisect_right
from concurrent.futures import ProcessPoolExecutor
from statistics import geometric_mean

import numpy as np

from driftarm.client import Allocation, Chooser
from driftarm.lab.simulation.click_problems import KINDS, click_problem
from driftarm.lab.simulation.scenario import Scenario
from driftarm.lab.simulation.simulate import simulate
from driftarm.service.engine.definition import define
from driftarm.service.engine.engine import Engine
from driftarm.service.engine.records import Batch

START = 1_700_000_000
SEEDS = range(10, 16)  # of the scenarios; `auto` was fitted to others

_REWARD = b'{"experiment":"e","arm":"%d","reward":%d,"ts":%f}'
_EXPOSURE = b'{"type":"exposure","experiment":"e","id":%d,"arm":%d,"ts":%f}'
_CLICK = b'{"experiment":"e","ts":%f,"choice":%d,"reward":1}'


def varied(scenario, **keys):
    return Scenario.model_validate(scenario.model_dump() | keys)


def draw_eligible(scenario, means, count, random):
    order = random.random((count, scenario.arms))
    order[random.random(count) < scenario.best_barred, means.argmax()] = np.inf
    return (order.argsort().argsort() < (scenario.eligible or scenario.arms)) & (order < np.inf)


def draw_arms(allocation, eligible, first, random):
    if eligible.all():
        return random.choice(eligible.shape[1], len(eligible), p=list(allocation.weights.values()))
    draw, sets = Chooser(allocation).draw, (row.nonzero()[0].tolist() for row in eligible)
    return np.array([int(draw(id, None, arms, 0).arm) for id, arms in enumerate(sets, first)])


def engine_regret(scenario, seed):
    """The weights are fetched after each batch, or with a window after every 100 requests."""
    random, engine, window = np.random.default_rng(seed), Engine(), scenario.reward_window
    keys = {"arms": list(range(scenario.arms)), "seed": seed, "reward_window": window}
    [allocation] = engine.apply_file({"e": define(keys)}, START)[0]
    pace, stride = 86400 / scenario.steps_per_day, 100 if window else scenario.batch
    clicks, regret = [], 0.0
    for first in range(0, scenario.horizon, stride):
        means = np.array(scenario.means[bisect_right(scenario.starts, first) - 1])
        means *= 1 + scenario.cycle * np.sin(2 * np.pi * first * pace / 86400)
        eligible = draw_eligible(scenario, means, stride, random)
        arms, events = draw_arms(allocation, eligible, first, random), []
        regret += ((means * eligible).max(axis=1) - means[arms]).sum()
        rewards = (random.random(stride) < means[arms]).tolist()
        for step, (arm, reward) in enumerate(zip(arms.tolist(), rewards, strict=True), first):
            ts = START + step * pace
            while clicks and clicks[0][0] <= ts:
                events.append(_CLICK % heapq.heappop(clicks))
            events.append(_EXPOSURE % (step, arm, ts) if window else _REWARD % (arm, reward, ts))
            if reward and window:
                delay = scenario.delay * random.lognormal(0, scenario.delay_sigma)
                heapq.heappush(clicks, (ts + delay, step))
        for record in engine.process(Batch(events, None, list(range(len(events))))):
            allocation = record if isinstance(record, Allocation) else allocation
    return regret


def through_the_engine(scenarios, runs=1):
    """The geometric mean of the scenarios' regrets."""
    with ProcessPoolExecutor() as pool:
        regrets = list(pool.map(engine_regret, scenarios * runs, range(len(scenarios) * runs)))
    return geometric_mean(np.reshape(regrets, (runs, -1)).mean(axis=0))


def baseline(scenarios, options=""):
    policy = f"counts-thompson{options}"
    return geometric_mean(simulate(scenario, policy, 2).regret for scenario in scenarios)


def summed_up(rows):
    rows = [*rows.items(), ("geometric mean", np.exp(np.log(list(rows.values())).mean(axis=0)))]
    return [(name, [f"{x:,.0f}" for x in regrets], regrets) for name, regrets in rows]


def late_rewards():
    header = ["Kind", "Prompt", "24 hours", "Thompson", "÷ prompt", "÷ Thompson"]
    yield [*header, "7 days", "Thompson", "÷ prompt", "÷ Thompson"]
    rows = {}
    for kind in KINDS:
        prompt = [click_problem(kind, seed) for seed in SEEDS]
        rows[kind] = [through_the_engine(prompt, 2)]
        for window, delay, runs in (("24h", "30m", 2), ("7d", "1d", 1)):
            late = [varied(each, batch=1, reward_window=window, delay=delay) for each in prompt]
            rows[kind] += [through_the_engine(late, runs)]
            rows[kind] += [min(baseline(late, f":days={days}") for days in (2, 7))]
    for name, shown, regrets in summed_up(rows):
        row = [name, shown[0]]
        for ours in (1, 3):
            ratios = (f"{regrets[ours] / regrets[other]:.2f}" for other in (0, ours + 1))
            row += [shown[ours], shown[ours + 1], *ratios]
        yield row


def eligible_sets():
    yield ["Kind", "Requests", "`auto`", "Thompson", "Ratio", "with a memory of 7 days", "Ratio"]
    cases = {"4 of 12 arms": (12, {"eligible": 4}), "half bar the best": (5, {"best_barred": 0.5})}
    rows = {}
    for kind in ("clicks-steady", "clicks-swaps", "clicks-fatigue"):
        for case, (arms, keys) in cases.items():
            scenarios = [varied(click_problem(kind, seed, arms), **keys) for seed in SEEDS]
            rivals = (baseline(scenarios, options) for options in ("", ":days=7"))
            rows[f"{kind} | {case}"] = [through_the_engine(scenarios), *rivals]
    for name, shown, (ours, plain, fading) in summed_up(rows):
        kind, _, case = name.partition(" | ")
        yield [kind, case, *shown[:2], f"{ours / plain:.2f}", shown[2], f"{ours / fading:.2f}"]
