"""Policies by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ..detectors import BGLR
from ..detectors.spec import build, number, parse_spec, whole_number
from . import published
from .published import Task
from .recipe import Recipe
from .state import BELIEFS


def auto(task: Task) -> Recipe:
    return Recipe({"memory": BELIEFS}, BGLR())


POLICIES: dict[str, Callable[..., Recipe]] = {
    "auto": auto,
    "glr-klucb": published.glr_klucb,
    "klucb": published.klucb,
    "ucb": published.ucb,
    "thompson": published.thompson,
    "d-ucb": published.d_ucb,
    "sw-ucb": published.sw_ucb,
    "d-klucb": published.d_klucb,
    "sw-klucb": published.sw_klucb,
    "d-thompson": published.d_thompson,
    "cusum-ucb": published.cusum_ucb,
    "m-ucb": published.m_ucb,
    "exp3": published.exp3,
    "exp3s": published.exp3s,
    "uniform": published.uniform,
    "greedy": published.greedy,
}


def make_recipe(spec: str, task: Task, /, **options: Any) -> Recipe:
    """`horizon` and `changes` among the options replace the task's, for all but `auto`."""
    name, written = parse_spec(spec)
    options = written | options
    if name == "oracle":
        raise ValueError("`oracle` must be told the true changes, so only the simulator has it")
    if name != "auto":
        horizon = whole_number("horizon", options.pop("horizon", task.horizon), 2, 10**15)
        changes = number("changes", options.pop("changes", task.changes), 1)
        task = replace(task, horizon=horizon, changes=min(changes, horizon / 2))
    makers = {name: partial(maker, task) for name, maker in POLICIES.items()}
    return build("policy", makers, name, options)
