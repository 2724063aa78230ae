"""An experiment's status, read off its tables."""

import numpy as np

from .experiment import Experiment
from .lift import measure_lift
from .status import ArmStatus, Counts, Status


def describe(experiment: Experiment) -> Status:
    learner = experiment.learner
    roster, definition = learner.roster, learner.definition
    weights = learner.chooser.allocation.weights if learner.chooser else {}
    rows, tallies = roster.bandit.arms, roster.tallies
    low, high = definition.bounds
    columns = (
        rows["live"],
        tallies["trials"],
        tallies["reward"],
        rows["n"] + rows["belief"]["new_n"],
        rows["total"] + rows["belief"]["new_total"],
        tallies["changed_at"],
    )
    arms = [
        ArmStatus(
            name,
            live,
            int(trials),
            int(reward) if reward.is_integer() and abs(reward) < 2**53 else reward,
            low + (high - low) * total / n if n else None,
            weights.get(name),
            changed_at or None,
        )
        for name, live, trials, reward, n, total, changed_at in zip(
            roster.names, *map(np.ndarray.tolist, columns), strict=False
        )
        if name is not None
    ]
    return Status(
        experiment=learner.name,
        definition=definition.model_dump(exclude={"arms"}),
        declared=definition.arms is not None,
        waiting=int(rows["pending"].sum()) if experiment.window else 0,
        lift=measure_lift(learner.books[0]) if definition.holdout else None,
        counts=Counts(dict(learner.counts.values)),
        arms=arms,
    )
