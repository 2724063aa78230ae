"""Many runs of a policy in a scenario, on all cores."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...detectors.spec import build, number, parse_spec
from ...kernels.sampling import Generator
from ...kernels.tables import one_row, table
from ...policies import bandit
from ...policies.catalog import make_config
from ...policies.config import BanditProblem, PolicyConfig
from ...service.errors import UserError
from ...service.limits import DAY
from .playing import play
from .requests import Rules
from .scenario import Scenario
from .serving import serve
from .world import Notes, Pull, Score, World

_BASELINE = "counts-thompson"
_PERIODS = 200
_MOST_CHANGES = 10  # that a tuning is told of: a drift in 200 steps is not 200 changes


@dataclass(frozen=True)
class Result:
    """Counts are means over the runs."""

    policy: str
    runs: int
    regret: float  # pseudo-regret: the best arm's mean less the played arm's, over all steps
    stderr: float
    alarms: float
    false_alarms: float
    missed: float  # changes that no alarm answered
    delay: float | None  # steps from a change to its first alarm
    curves: np.ndarray  # cumulative regret, by run and period
    shares: np.ndarray  # of the pulls, by period and arm

    def figures(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if not isinstance(x, np.ndarray)}


def config_for(policy: str, scenario: Scenario) -> PolicyConfig:
    changes = min(max(1, len(scenario.starts) - 1), _MOST_CHANGES)
    try:
        name, options = parse_spec(policy)
        if name == _BASELINE:
            _baseline_discount(policy, scenario)
            return PolicyConfig()
        problem = BanditProblem(scenario.arms, scenario.horizon, changes)
        return make_config("klucb" if name == "oracle" else name, problem, **options)
    except ValueError as error:
        raise UserError(str(error)) from None


def _baseline_discount(policy: str, scenario: Scenario) -> float | None:
    """For each step. None for the other policies."""

    def discount(days: float | None = None) -> float:
        if days is not None and not scenario.steps_per_day:
            raise ValueError(f"`days` of {_BASELINE} needs a scenario with `steps_per_day`")
        steps = math.inf if days is None else scenario.steps_in(number("days", days, 0) * DAY)
        return 1 - 1 / max(2.0, steps)

    name, options = parse_spec(policy)
    return build("policy", {name: discount}, name, options) if name == _BASELINE else None


def _rules(scenario: Scenario) -> Rules:
    return Rules(
        scenario.eligible or scenario.arms,
        scenario.best_barred,
        scenario.batch,
        float(scenario.steps_in(scenario.reward_window or 0)),
        scenario.steps_in(np.full(scenario.arms, scenario.delay, float)),
        scenario.delay_sigma,
    )


def simulate(
    scenario: Scenario,
    policy: str,
    runs: int,
    seed: int = 0,
    advance: Callable[[], None] = lambda: None,
    threads: int | None = None,
    constants: dict[str, float] | None = None,
) -> Result:
    """Run number n meets the same luck whatever the policy, the threads and the other runs.
    `constants` replace those of `auto`."""
    config = replace(config_for(policy, scenario), constants=constants or {})
    discount = _baseline_discount(policy, scenario)
    periods = min(_PERIODS, scenario.horizon)
    world = World(
        scenario.horizon,
        np.array(scenario.starts),
        np.array(scenario.means),
        scenario.cycle,
        scenario.steps_per_day or math.nan,
        parse_spec(policy)[0] == "oracle",
        config.restarts_all,
    )

    def one_run(run: int) -> Notes:
        luck, own_seed, draws = np.random.SeedSequence([seed, run]).generate_state(3, "u8")
        notes = Notes(
            table(Score, 1),
            np.zeros(periods),
            np.zeros((periods, scenario.arms)),
            np.zeros(scenario.arms, int),
            np.zeros(len(scenario.starts), bool),
        )
        learners = bandit.start(config, scenario.arms, own_seed, watched=scenario.is_served)
        if scenario.is_served or discount:
            serve(world, _rules(scenario), learners, discount, (luck, draws), notes)
        else:
            nature, waiting = one_row(Generator, {"word": luck}), table(Pull, scenario.batch)
            play(world, bandit.tables_of(*learners), nature, waiting, notes)
        return notes

    curves, pulls, scores = (
        np.zeros((runs, periods)),
        np.zeros((periods, scenario.arms)),
        np.zeros(4),
    )
    with ThreadPoolExecutor(threads or os.cpu_count()) as pool:
        for run, notes in enumerate(pool.map(one_run, range(runs))):
            curves[run] = notes.regret.cumsum()
            pulls += notes.pulls
            scores += np.array(notes.score).item()
            advance()
    alarms, false_alarms, detected, delay = (scores / runs).tolist()
    return Result(
        policy=policy,
        runs=runs,
        regret=float(curves[:, -1].mean()),
        stderr=float(curves[:, -1].std(ddof=1) / math.sqrt(runs)) if runs > 1 else math.nan,
        alarms=alarms,
        false_alarms=false_alarms,
        missed=int(np.diff(world.means, axis=0).any(axis=1).sum()) - detected,
        delay=delay / detected if detected else None,
        curves=curves,
        shares=pulls / pulls.sum(axis=1, keepdims=True),
    )
