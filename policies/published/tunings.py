"""Each published policy's parts and tuning.

docs/algorithms.md has the formulas and their sources.
"""

from math import ceil, e, log, sqrt

from ...detectors import BGLR, Cusum, MTest
from ...detectors.mtest import m_test_limit
from ...detectors.spec import number, one_of, whole_number
from ..config import BanditProblem, PolicyConfig
from . import state

Parts = dict[str, float]

MAX_WINDOW = 1_000_000


def _ucb(xi: float = 0.5, times: float = 1) -> Parts:
    return {"index": state.UCB, "scale": times * number("xi", xi, 0, 1e6, "(]")}


def _klucb(f: str = "log") -> Parts:
    forms = {"log": (1, 0), "loglog": (1, 3), "3log": (3, 0)}
    scale, log_log = forms[one_of("f", f, forms)]
    return {"index": state.KLUCB, "scale": scale, "log_log": log_log}


def _either(index: str) -> Parts:
    indexes = {"ucb": _ucb(), "klucb": _klucb()}
    return indexes[one_of("index", index, indexes)]


def _discounted(problem: BanditProblem, gamma: float | None) -> Parts:
    gamma = 1 - sqrt(problem.changes / problem.horizon) / 4 if gamma is None else gamma
    return {"memory": state.DISCOUNT, "discount": number("gamma", gamma, 0, 1, "()")}


def _windowed(problem: BanditProblem, tau: int | None, index: Parts) -> PolicyConfig:
    if tau is None:
        tau = min(
            MAX_WINDOW, ceil(2 * sqrt(problem.horizon * log(problem.horizon) / problem.changes))
        )
    return PolicyConfig(
        {"memory": state.WINDOW} | index, window=whole_number("tau", tau, 1, MAX_WINDOW)
    )


def _exploring(rule: int, alpha: float | None, tuned: float, name: str = "alpha") -> Parts:
    share = min(1.0, tuned) if alpha is None else number(name, alpha, 0, 1)
    return {"exploration": rule, "explore": share}


def uniform(problem: BanditProblem) -> PolicyConfig:
    return PolicyConfig({"index": state.EQUAL})


def greedy(problem: BanditProblem) -> PolicyConfig:
    return PolicyConfig({"index": state.MEAN})


def ucb(problem: BanditProblem, xi: float = 0.5) -> PolicyConfig:
    return PolicyConfig(_ucb(xi))


def klucb(problem: BanditProblem, f: str = "log") -> PolicyConfig:
    return PolicyConfig(_klucb(f))


def thompson(problem: BanditProblem) -> PolicyConfig:
    return PolicyConfig({"index": state.THOMPSON})


def d_ucb(problem: BanditProblem, gamma: float | None = None, xi: float = 0.5) -> PolicyConfig:
    return PolicyConfig(_discounted(problem, gamma) | _ucb(xi, times=4))


def d_klucb(problem: BanditProblem, gamma: float | None = None, f: str = "log") -> PolicyConfig:
    return PolicyConfig(_discounted(problem, gamma) | _klucb(f))


def d_thompson(problem: BanditProblem, gamma: float | None = None) -> PolicyConfig:
    return PolicyConfig(_discounted(problem, gamma) | {"index": state.THOMPSON})


def sw_ucb(problem: BanditProblem, tau: int | None = None, xi: float = 0.5) -> PolicyConfig:
    return _windowed(problem, tau, _ucb(xi))


def sw_klucb(problem: BanditProblem, tau: int | None = None, f: str = "log") -> PolicyConfig:
    return _windowed(problem, tau, _klucb(f))


def glr_klucb(
    problem: BanditProblem,
    restart: str = "global",
    f: str = "log",
    alpha0: float = 0.05,
    delta: float | None = None,
    threshold: str = "practical",
) -> PolicyConfig:
    memories = {"local": state.LOCAL_RESTART, "global": state.GLOBAL_RESTART}
    memory = memories[one_of("restart", restart, memories)]
    changes = problem.changes * (problem.arms if restart == "local" else 1)
    alpha = number("alpha0", alpha0, 0) * sqrt(changes * log(problem.horizon) / problem.horizon)
    detector = BGLR(1 / sqrt(changes * problem.horizon) if delta is None else delta, threshold)
    return PolicyConfig(
        {"memory": memory} | _klucb(f) | _exploring(state.IN_TURN, None, alpha), detector
    )


def cusum_ucb(
    problem: BanditProblem,
    index: str = "ucb",
    m: int = 150,
    epsilon: float = 0.1,
    h: float | None = None,
    alpha: float | None = None,
) -> PolicyConfig:
    h = log(problem.horizon / problem.changes) if h is None else h
    detector = Cusum(m, epsilon, h)
    exploring = _exploring(state.AT_RANDOM, alpha, sqrt(problem.changes * h / problem.horizon))
    return PolicyConfig({"memory": state.LOCAL_RESTART} | _either(index) | exploring, detector)


def m_ucb(
    problem: BanditProblem,
    index: str = "ucb",
    w: int = 150,
    b: float | None = None,
    alpha: float | None = None,
) -> PolicyConfig:
    b = m_test_limit(number("w", w, 2), problem.arms, problem.horizon) if b is None else b
    detector = MTest(w, b)
    tuned = sqrt(problem.changes * problem.arms * (2 * b + 3 * sqrt(w)) / (2 * problem.horizon)) / 2
    exploring = _exploring(state.IN_TURN, alpha, tuned)
    return PolicyConfig({"memory": state.GLOBAL_RESTART} | _either(index) | exploring, detector)


def exp3s(
    problem: BanditProblem, gamma: float | None = None, alpha: float | None = None
) -> PolicyConfig:
    arms, horizon = problem.arms, problem.horizon
    tuned = sqrt(arms * (problem.changes * log(arms * horizon) + e) / ((e - 1) * horizon))
    sharing = 1 / horizon if alpha is None else number("alpha", alpha, 0, 1)
    exploring = _exploring(state.AT_RANDOM, gamma, tuned, "gamma")
    return PolicyConfig({"index": state.EXP3, "sharing": sharing} | exploring)


def exp3(problem: BanditProblem, gamma: float | None = None) -> PolicyConfig:
    return exp3s(problem, gamma, alpha=0)
