"""The built-in scenarios: the problems of the papers."""

import math
from pathlib import Path

from ...service.errors import UserError
from .click_problems import KINDS, click_problem
from .scenario import Scenario, read_scenario


def _by_arm(name: str, horizon: int, starts: list[int] | range, *arms: list[float]) -> Scenario:
    means = [list(row) for row in zip(*arms, strict=True)]
    return Scenario(name=name, horizon=horizon, starts=list(starts), means=means)


def _thousandths(*means: int) -> list[float]:
    return [mean / 1000 for mean in means]


# fmt: off
PAPERS = {scenario.name: scenario for scenario in (
    # Besson and Kaufmann
    _by_arm("local-changes", 5000, range(0, 5000, 1000),
            [0.3, 0.3, 0.3, 0.7, 0.7],
            [0.5, 0.2, 0.2, 0.2, 0.5],
            [0.9, 0.9, 0.1, 0.1, 0.1]),
    _by_arm("global-changes", 5000, range(0, 5000, 1000),
            [0.4, 0.5, 0.6, 0.7, 0.8],
            [0.5, 0.4, 0.3, 0.2, 0.1],
            [0.9, 0.7, 0.5, 0.3, 0.1]),
    _by_arm("uneven-segments", 5000, [0, 2500, 3125, 3750, 4375],
            [0.1, 0.3, 0.5, 0.7, 0.1],
            [0.5, 0.4, 0.3, 0.4, 0.5],
            [0.9, 0.1, 0.2, 0.3, 0.2]),
    _by_arm("yahoo-6-arms", 100_000, range(0, 99_999, 11_111),
            _thousandths(71, 55, 40, 40, 30, 30, 20, 20, 20),
            _thousandths(41, 53, 63, 42, 32, 32, 22, 22, 22),
            _thousandths(32, 32, 32, 43, 55, 20, 20, 20, 34),
            _thousandths(30, 30, 30, 30, 30, 30, 45, 57, 57),
            _thousandths(20, 8, 8, 8, 8, 8, 8, 8, 22),
            _thousandths(11, 11, 11, 11, 11, 21, 21, 11, 11)),
    _by_arm("worse-become-good", 20_000, [0, 6946, 9399, 10886, 13632, 16253],
            [0.2768666, 0.5070142, 0.5070142, 0.1680613, 0.1680613, 0.4363949],
            [0.1817176, 0.1817176, 0.1817176, 0.1817176, 0.1817176, 0.4062331],
            [0.5666716, 0.5666716, 0.5666716, 0.4112256, 0.4112256, 0.4733971],
            [0.0130085, 0.2813189, 0.1630926, 0.1630926, 0.1630926, 0.5587052],
            [0.5937618, 0.7107188, 0.3575079, 0.3575079, 0.0259867, 0.0259867]),
    # After Garivier and Moulines' description
    _by_arm("two-swaps", 10_000, [0, 3000, 5000],
            [0.5, 0.5, 0.5],
            [0.3, 0.3, 0.3],
            [0.4, 0.9, 0.4]),
    _by_arm("periodic", 10_000, range(0, 10_000, 50),
            [round(0.5 + 0.4 * math.cos(6 * math.pi * (n + 0.5) / 200), 4) for n in range(200)],
            [0.5] * 200),
)}
# fmt: on


def find_scenario(name: str) -> Scenario:
    """A file, or else a built-in one."""
    if Path(name).is_file() or name == "/dev/stdin":
        return read_scenario(Path(name))
    if name.lower() in PAPERS:
        return PAPERS[name.lower()]
    kind, _, seed = name.lower().partition(":seed=")
    if kind in KINDS and (seed or "0").isdecimal():
        return click_problem(kind, int(seed or 0))
    known = ", ".join([*PAPERS, *KINDS])
    raise UserError(f"{name!r} is no file and no built-in scenario; those are: {known}")
