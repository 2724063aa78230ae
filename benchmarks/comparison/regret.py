from statistics import geometric_mean

import numpy as np

from driftarm.lab.simulation.click_problems import KINDS, click_problem
from driftarm.lab.simulation.problems import PAPERS
from driftarm.lab.simulation.simulate import simulate

RIVALS = ("auto", "glr-klucb", "glr-klucb:restart=local")

# On the first three problems. † marks SMPyBandits 0.9.7 run again.
PUBLISHED = {
    "auto": (),
    "oracle": ("37", "45", "68"),
    "glr-klucb": (),
    "glr-klucb:restart=local": ("44†", "77†"),
    "glr-klucb:f=3log": ("95†", "135†", "128"),
    "glr-klucb:restart=local,f=3log": ("72†", "111†", "99"),
    "cusum-ucb:index=klucb": ("149†", "148†", "267"),
    "m-ucb:index=klucb": ("287†", "564†", "337"),
    "sw-klucb": ("180†", "183†", "202"),
    "sw-ucb:xi=1": ("308†", "314†"),
    "d-klucb": ("214†", "217†", "911"),
    "d-ucb:xi=0.125": ("255†", "251†"),
    "d-thompson": (),
    "d-thompson:gamma=0.95": ("209", "249", "250"),
    "exp3s": ("352", "310", "551"),
    "klucb": ("262†", "163†", "615"),
    "thompson": ("493", "388", "756"),
}


def papers():
    yield ["Policy", *PAPERS]
    for policy, published in PUBLISHED.items():
        results = (simulate(p, policy, 5_000_000 // p.horizon) for p in PAPERS.values())
        regrets = [f"{result.regret:,.0f}" for result in results]
        for column, figure in enumerate(published):
            regrets[column] += f" ({figure})"
        yield [f"`{policy}`", *regrets]


def clicks(scenarios=10, runs=6):
    """The scenarios are others than those that `auto` was fitted to."""
    yield ["Kind", "`auto`", "tuned GLR-klUCB", "Ratio", "Worst ratio"]
    ratios = []
    for kind in KINDS:
        ours, tuned = np.zeros((2, scenarios))
        for seed in range(scenarios):
            regrets = [
                simulate(click_problem(kind, seed), policy, runs).regret for policy in RIVALS
            ]
            ours[seed], tuned[seed] = regrets[0], min(regrets[1:])
        ratios.append(geometric_mean(ours / tuned))
        figures = [f"{ours.mean():,.0f}", f"{tuned.mean():,.0f}", f"{ratios[-1]:.2f}"]
        yield [kind, *figures, f"{max(ours / tuned):.2f}"]
    yield ["geometric mean", "", "", f"{geometric_mean(ratios):.2f}", ""]
