"""The published policies: each a memory, an index and an exploration rule, with its tuning.

docs/algorithms.md has the formulas and their sources.
"""

from dataclasses import dataclass
from math import ceil, e, log, sqrt

from ..detectors import BGLR, Cusum, MTest
from ..detectors.classic import m_test_limit
from ..detectors.spec import number, one_of, whole_number
from . import state
from .recipe import Recipe

Parts = dict[str, float]

MAX_WINDOW = 1_000_000


@dataclass(frozen=True)
class Task:
    """What a published tuning must know beforehand: K, T and Υ."""

    arms: int
    horizon: int = 1_000_000
    changes: float = 10


def _ucb(xi: float = 0.5, times: float = 1) -> Parts:
    return {"index": state.UCB, "scale": times * number("xi", xi, 0, 1e6, "(]")}


def _klucb(f: str = "log") -> Parts:
    forms = {"log": (1, 0), "loglog": (1, 3), "3log": (3, 0)}
    scale, log_log = forms[one_of("f", f, forms)]
    return {"index": state.KLUCB, "scale": scale, "log_log": log_log}


def _either(index: str) -> Parts:
    indexes = {"ucb": _ucb(), "klucb": _klucb()}
    return indexes[one_of("index", index, indexes)]


def _discounted(task: Task, gamma: float | None) -> Parts:
    gamma = 1 - sqrt(task.changes / task.horizon) / 4 if gamma is None else gamma
    return {"memory": state.DISCOUNT, "discount": number("gamma", gamma, 0, 1, "()")}


def _windowed(task: Task, tau: int | None, index: Parts) -> Recipe:
    if tau is None:
        tau = min(MAX_WINDOW, ceil(2 * sqrt(task.horizon * log(task.horizon) / task.changes)))
    return Recipe({"memory": state.WINDOW} | index, window=whole_number("tau", tau, 1, MAX_WINDOW))


def _exploring(rule: int, alpha: float | None, tuned: float, name: str = "alpha") -> Parts:
    share = min(1.0, tuned) if alpha is None else number(name, alpha, 0, 1)
    return {"exploration": rule, "explore": share}


def uniform(task: Task) -> Recipe:
    return Recipe({"index": state.EQUAL})


def greedy(task: Task) -> Recipe:
    return Recipe({"index": state.MEAN})


def ucb(task: Task, xi: float = 0.5) -> Recipe:
    return Recipe(_ucb(xi))


def klucb(task: Task, f: str = "log") -> Recipe:
    return Recipe(_klucb(f))


def thompson(task: Task) -> Recipe:
    return Recipe({"index": state.THOMPSON})


def d_ucb(task: Task, gamma: float | None = None, xi: float = 0.5) -> Recipe:
    return Recipe(_discounted(task, gamma) | _ucb(xi, times=4))


def d_klucb(task: Task, gamma: float | None = None, f: str = "log") -> Recipe:
    return Recipe(_discounted(task, gamma) | _klucb(f))


def d_thompson(task: Task, gamma: float | None = None) -> Recipe:
    return Recipe(_discounted(task, gamma) | {"index": state.THOMPSON})


def sw_ucb(task: Task, tau: int | None = None, xi: float = 0.5) -> Recipe:
    return _windowed(task, tau, _ucb(xi))


def sw_klucb(task: Task, tau: int | None = None, f: str = "log") -> Recipe:
    return _windowed(task, tau, _klucb(f))


def glr_klucb(
    task: Task,
    restart: str = "global",
    f: str = "log",
    alpha0: float = 0.05,
    delta: float | None = None,
    threshold: str = "practical",
) -> Recipe:
    memories = {"local": state.LOCAL_RESTART, "global": state.GLOBAL_RESTART}
    memory = memories[one_of("restart", restart, memories)]
    changes = task.changes * (task.arms if restart == "local" else 1)
    alpha = number("alpha0", alpha0, 0) * sqrt(changes * log(task.horizon) / task.horizon)
    detector = BGLR(1 / sqrt(changes * task.horizon) if delta is None else delta, threshold)
    return Recipe({"memory": memory} | _klucb(f) | _exploring(state.IN_TURN, None, alpha), detector)


def cusum_ucb(
    task: Task,
    index: str = "ucb",
    m: int = 150,
    epsilon: float = 0.1,
    h: float | None = None,
    alpha: float | None = None,
) -> Recipe:
    h = log(task.horizon / task.changes) if h is None else h
    detector = Cusum(m, epsilon, h)
    exploring = _exploring(state.AT_RANDOM, alpha, sqrt(task.changes * h / task.horizon))
    return Recipe({"memory": state.LOCAL_RESTART} | _either(index) | exploring, detector)


def m_ucb(
    task: Task, index: str = "ucb", w: int = 150, b: float | None = None, alpha: float | None = None
) -> Recipe:
    b = m_test_limit(number("w", w, 2), task.arms, task.horizon) if b is None else b
    detector = MTest(w, b)
    tuned = sqrt(task.changes * task.arms * (2 * b + 3 * sqrt(w)) / (2 * task.horizon)) / 2
    exploring = _exploring(state.IN_TURN, alpha, tuned)
    return Recipe({"memory": state.GLOBAL_RESTART} | _either(index) | exploring, detector)


def exp3s(task: Task, gamma: float | None = None, alpha: float | None = None) -> Recipe:
    arms, horizon = task.arms, task.horizon
    tuned = sqrt(arms * (task.changes * log(arms * horizon) + e) / ((e - 1) * horizon))
    sharing = 1 / horizon if alpha is None else number("alpha", alpha, 0, 1)
    exploring = _exploring(state.AT_RANDOM, gamma, tuned, "gamma")
    return Recipe({"index": state.EXP3, "sharing": sharing} | exploring)


def exp3(task: Task, gamma: float | None = None) -> Recipe:
    return exp3s(task, gamma, alpha=0)
