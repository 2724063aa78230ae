"""A stochastic search for the constants with which `auto` has the least regret."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from statistics import geometric_mean

import numpy as np

from ...policies.config import AUTO_CONSTANTS as IN_USE
from ..simulation.click_problems import KINDS, click_problem
from ..simulation.scenario import Scenario
from ..simulation.simulate import simulate

__all__ = ["IN_USE", "random_scenarios", "regret", "search"]

_FIRST_SEED = 1000  # docs/comparison.md reports on lower ones, which must not be fitted to
_STEPS = 200_000  # a scenario is run as often as it takes to reach this many
_MUTATED = 3  # constants in one step of the search
_SPREAD = 0.35  # of the logarithm of the factor by which each is changed


def random_scenarios(count: int, seed: int, part: int) -> list[Scenario]:
    """Half are like the papers' problems, and half like ad serving."""
    random, kinds = np.random.default_rng([seed, part]), list(KINDS)
    return [
        click_problem(kinds[n // 2 % len(kinds)], int(random.integers(_FIRST_SEED, 2**31)))
        if n % 2
        else _piecewise_problem(random)
        for n in range(count)
    ]


def _piecewise_problem(random: np.random.Generator) -> Scenario:
    """A few arms of any mean. At each of a few steps, some of them take a new one."""
    arms, horizon = int(random.integers(2, 7)), int(random.choice([5000, 20_000, 100_000]))
    starts = [0, *sorted(random.choice(range(1, horizon), random.integers(9), replace=False))]
    highest, share = random.choice([0.1, 1.0]), random.uniform(0.3, 1)
    means = [random.uniform(0, highest, arms)]
    for _ in starts[1:]:
        changes = random.random(arms) < share
        means.append(np.where(changes, random.uniform(0, highest, arms), means[-1]))
    return Scenario(horizon=horizon, starts=list(map(int, starts)), means=np.array(means).tolist())


def regret(constants: dict[str, float], scenarios: list[Scenario]) -> float:
    """The geometric mean over the scenarios. Every call uses the same random numbers."""

    def of_one(scenario: Scenario) -> float:
        runs = max(1, _STEPS // scenario.horizon)
        return simulate(scenario, "auto", runs, threads=1, constants=constants).regret

    with ThreadPoolExecutor(cpu_count()) as pool:
        return geometric_mean(pool.map(of_one, scenarios))


def search(
    start: dict[str, float], scenarios: list[Scenario], candidates: int, seed: int
) -> Iterator[tuple[dict[str, float], float]]:
    """Yields each set of constants that is the best so far, with its regret over the start's."""
    random, best = np.random.default_rng(seed), start
    least = first = regret(start, scenarios)
    for _ in range(candidates):
        names = random.choice(list(best), _MUTATED, replace=False).tolist()
        candidate = best | {name: best[name] * random.lognormal(0, _SPREAD) for name in names}
        if (found := regret(candidate, scenarios)) < least:
            best, least = candidate, found
            yield best, least / first
