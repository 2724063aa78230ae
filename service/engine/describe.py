"""An experiment's status, read off its tables."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from ...detectors.jit import Direct, Table, kernel
from ...detectors.thresholds import scale_penalty, threshold
from ...policies.state import MOMENTS, Arm, Bandit, Core
from .definition import Definition
from .experiment import Experiment
from .lift import measure_lift
from .status import ArmStatus, Counts, Status
from .tally import Books, Tally


def describe(experiment: Experiment) -> Status:
    learner = experiment.learner
    roster, definition = learner.roster, learner.definition
    figures = np.empty((len(roster.names), 6))
    waiting = _read.run(learner.books, roster.tallies, roster.bandit, figures)
    arms = [
        ArmStatus(name, name not in roster.retired, int(trials), _plain(reward), *estimates)
        for name, (trials, reward, *estimates) in zip(roster.names, figures.tolist(), strict=True)
        if name is not None
    ]
    return Status(
        experiment=learner.name,
        definition=_keys(definition),  # pyright: ignore[reportArgumentType]
        declared=definition.arms is not None,
        delta=roster.recipe.detector.settings.get("delta") if roster.recipe.detector else None,
        waiting=int(waiting) if experiment.window else 0,
        lift=measure_lift(learner.books[0]) if definition.holdout else None,
        counts=Counts(dict(learner.counts.values)),
        arms=arms,
    )


@lru_cache(maxsize=256)
def _keys(definition: Definition) -> dict[str, Any]:
    return definition.model_dump(exclude={"arms"})


def _plain(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


@kernel
def _read_figures(
    books: Table[Books], tallies: Table[Tally], bandit: Bandit, figures: Any
) -> float:
    """The numbers of each `ArmStatus`. Returns the pulls that await their reward."""
    book, pending = books[0], 0.0
    for arm in range(len(figures)):
        row, tally, out = bandit.arms[arm], tallies[arm], figures[arm]
        mean = (row.total + row.belief.new_total) / (row.n + row.belief.new_n)
        out[0], out[1], out[2] = tally.trials, tally.reward, book.low + book.span * mean
        out[3] = row.weight if book.chooses else math.nan
        out[4] = tally.changed_at if tally.changed_at else math.nan
        out[5] = book.span * _detectable_shift(bandit.core[0], row)
        pending += row.pending
    return pending


@kernel
def _detectable_shift(core: Core, row: Arm) -> float:
    """The shift whose typical score reaches the threshold in a day of the arm's traffic."""
    moments, since = core.moments, -1
    for i in range(MOMENTS):  # the youngest moment that is a day old, or else the oldest
        if moments.at[i] > 0 and (since < 0 or moments.latest - moments.ts[i] >= 86400):
            since = i
    if since < 0 or moments.latest <= moments.ts[since] or not core.watchful:
        return math.nan
    test = row.test
    daily = (row.case.n - row.case.past_n[since]) * 86400 / (moments.latest - moments.ts[since])
    shorter, mean = min(daily, test.n), (test.total + 0.5) / (test.n + 1)
    if shorter <= 0 or mean >= 1:
        return 1.0
    needed = threshold(test.rule, test.n, test.delta) + scale_penalty(
        test.n + daily, daily, shorter, mean
    )
    variance = test.dispersion * mean * (1 - mean) * (1 / daily + 1 / test.n)
    return min(1.0, math.sqrt(2 * needed * variance))


_read = Direct(_read_figures)
