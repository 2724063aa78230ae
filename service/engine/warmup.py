"""Compiles, or loads, every kernel before the first real event needs it."""

from msgspec import json

from .engine import Engine
from .records import Batch, Tick


def warm_up() -> None:
    window = {"type": "configure", "arms": ["a"], "reward_window": 1}
    events = [
        {"type": "configure", "arms": ["a"]},
        {"arm": "a", "reward": 1, "id": 1},
        {"arm": "a", "reward": 0, "trials": 10**6},
        {"arm": "a", "reward": 10**6, "trials": 10**6},
        {"type": "configure", "policy": "ucb"},
        window,
        {"choice": 2, "reward": 0},
        {"type": "choose", "id": 2},
        {"type": "choose", "id": 2},
        *({"choice": 3, "reward": 0, "ts": 9},) * 3,
        {"choice": 2, "reward": 1},
        {"type": "configure", "policy": "auto"},
    ]
    values = [json.encode({"experiment": "warm-up", "ts": 0} | event) for event in events]
    engine = Engine()
    engine.process(Batch(values, None, list(range(len(values)))))
    engine.process(Tick(0.0))
    engine.finish()
    engine.status("warm-up")
    engine.experiments["warm-up"].learner.monitor.noise(0, [], [])
