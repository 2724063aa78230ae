"""An experiment's status, gathered from its parts."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from ...kernels.jit import Direct, kernel
from ...monitoring import step as monitor
from ...policies import step as policy
from ...policies.bandit import Bandit
from ..results.effects import ALPHA
from .definition import Definition
from .experiment import Experiment
from .learner import Learner
from .status import ArmStatus, Counts, Delays, Status


def describe(
    experiment: Experiment, failure: str | None = None, slots: Sequence[int] | None = None
) -> Status:
    """With a failure, only what needs no computing. With `slots`, only those arms."""
    learner, failure = experiment.learner, failure or experiment.failure
    names, retired, definition = learner.arms.names, learner.arms.retired, learner.definition
    rows = np.arange(len(names)) if slots is None else np.array(slots, int)
    names = names if slots is None else [names[slot] for slot in slots]
    algorithms, estimates = learner.algorithms, np.full((len(names), 4), math.nan)
    if not failure:
        _estimate.run(learner.bandit, algorithms.scale, algorithms.monitor_scale, rows, estimates)
    totals = (learner.totals.trials[rows].tolist(), learner.totals.rewards[rows].tolist())
    delays, open_figures = (None, repeat(())) if failure else _open_windows(experiment, rows)
    arms = [
        ArmStatus(name, name not in retired, _plain(trials), _plain(reward), *estimated, *opened)
        for name, trials, reward, estimated, opened in zip(
            names, *totals, estimates.tolist(), open_figures, strict=False
        )
        if name is not None
    ]
    for arm in arms if learner.sampled_at else ():
        arm.sampled_at = learner.sampled_at.get(learner.arms.slots[arm.name])
    if learner.counts["verdicts/refuted"]:
        _undate_refuted(arms, learner)
    low, high = algorithms.scale if algorithms.scale == algorithms.accepted else (0, math.inf)
    status = Status(
        experiment=learner.name,
        definition=_keys(learner.declared),  # pyright: ignore[reportArgumentType]
        declared=definition.arms is not None,
        first_arm=definition.arms[0] if definition.arms else None,
        paused=list(learner.arms.paused),
        outcomes=learner.outcome_state.published if learner.outcome_state else 0,
        delta=algorithms.delta,
        waiting=int(learner.waiting_choices(experiment.join).sum()) if experiment.window else 0,
        lift=None if failure else learner.results.measured_lift(high - low),
        measures_lift=definition.has_lift,
        counts=Counts(dict(learner.counts.values)),
        arms=arms,
        failure=failure,
        delays=delays,
        alert_delay=0.0 if failure else learner.wait,
    )
    if learner.results.main and not failure:
        _add_results(status, learner)
    return status


def _undate_refuted(arms: list[ArmStatus], learner: Learner) -> None:
    """The monitor dates a change at its alert. One that was refuted was no change."""
    refuted, latest = set(), {}
    for each in learner.alerts.log.all():
        if each.verdict == "refuted":
            refuted.add((each.alert.arm, each.alert.change_ts))
        elif each.alert.kind == "level":
            latest[each.alert.arm] = each.alert.change_ts
    for arm in arms:
        if (arm.name, arm.changed_at) in refuted or (None, arm.changed_at) in refuted:
            real = [latest[name] for name in (arm.name, None) if name in latest]
            arm.changed_at = max(real, default=math.nan)


def _add_results(status: Status, learner: Learner) -> None:
    metrics, found, slots = learner.results.metrics, learner.checks.state, learner.arms.slots
    status.control, split = learner.definition.control_arm, learner.definition.split
    status.compared_since = {name: each.since for name, each in metrics.items()}
    rows = [each.estimates(len(slots), ALPHA).tolist() for each in metrics.values()]
    shares = learner.definition.fixed_shares if split else None
    for arm in status.arms:
        slot = slots[arm.name]
        if arm.name == status.control:
            status.control_changed_at = arm.changed_at
        else:
            arm.effects = [each[slot] for each in rows]
        arm.breached = [metric for metric, alerts in found.breaches.items() if slot in alerts]
        arm.is_imbalanced = found.imbalance is not None and found.imbalance[0] == slot
        arm.weight = shares.get(arm.name, 0.0) if shares else arm.weight


def _open_windows(
    experiment: Experiment, rows: Any
) -> tuple[Delays | None, Iterable[tuple[Any, ...]]]:
    """The delays of all arms, and the last fields of each `ArmStatus`."""
    join, maturity = experiment.join, experiment.learner.maturity
    if not maturity:
        return None, repeat(())
    overall, *quantiles = maturity.quantiles(experiment.window, (0.5, 0.9, 0.99))
    delays, own = Delays(*overall), [Delays(*quantiles[slot]) for slot in rows.tolist()]
    if not join:
        return delays, zip(repeat(0), repeat(0), own)
    rewards = map(
        _plain, join.open_reward()[rows].round(6).tolist()
    )  # a running sum gathers errors
    return delays, zip(join.waiting()[rows].tolist(), rewards, own, strict=False)


@lru_cache(maxsize=256)
def _keys(definition: Definition) -> dict[str, Any]:
    return definition.model_dump(exclude={"arms"})


def _plain(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


@kernel
def _fill_estimates(
    bandit: Bandit,
    scale: tuple[float, float],
    monitor_scale: tuple[float, float],
    slots: Any,
    estimates: Any,
) -> None:
    """A row for each arm, with the estimates of its `ArmStatus`."""
    chooses, monitor_span = policy.exists(bandit.policy), monitor_scale[1] - monitor_scale[0]
    low, high = scale if chooses else monitor_scale
    for row, arm in enumerate(slots):
        mean = policy.mean(bandit.policy, arm) if chooses else monitor.mean(bandit.monitor, arm)
        estimates[row, 0] = low + (high - low) * mean
        estimates[row, 1] = policy.weight(bandit.policy, arm) if chooses else math.nan
        estimates[row, 2] = monitor.changed_at(bandit.monitor, arm)
        estimates[row, 3] = monitor_span * monitor.detectable_shift(bandit.monitor, arm)


_estimate = Direct(_fill_estimates)
