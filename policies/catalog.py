"""Policies by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ..detectors.spec import build, number, parse_spec, whole_number
from .config import BanditProblem, PolicyConfig
from .published import tunings


def auto(problem: BanditProblem) -> PolicyConfig:
    return PolicyConfig(is_auto=True)


POLICIES: dict[str, Callable[..., PolicyConfig]] = {
    "auto": auto,
    "glr-klucb": tunings.glr_klucb,
    "klucb": tunings.klucb,
    "ucb": tunings.ucb,
    "thompson": tunings.thompson,
    "d-ucb": tunings.d_ucb,
    "sw-ucb": tunings.sw_ucb,
    "d-klucb": tunings.d_klucb,
    "sw-klucb": tunings.sw_klucb,
    "d-thompson": tunings.d_thompson,
    "cusum-ucb": tunings.cusum_ucb,
    "m-ucb": tunings.m_ucb,
    "exp3": tunings.exp3,
    "exp3s": tunings.exp3s,
    "uniform": tunings.uniform,
    "greedy": tunings.greedy,
}


def make_config(spec: str, problem: BanditProblem, /, **options: Any) -> PolicyConfig:
    """`horizon` and `changes` among the options replace the problem's, for all but `auto`."""
    name, written = parse_spec(spec)
    options = written | options
    if name == "oracle":
        raise ValueError("`oracle` must be told the true changes, so only the simulator has it")
    if name != "auto":
        horizon = whole_number("horizon", options.pop("horizon", problem.horizon), 2, 10**15)
        changes = number("changes", options.pop("changes", problem.changes), 1)
        problem = replace(problem, horizon=horizon, changes=min(changes, horizon / 2))
    makers = {name: partial(maker, problem) for name, maker in POLICIES.items()}
    return build("policy", makers, name, options)
