"""Prometheus metrics of each arm's results, and of the checks of a test."""

from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from ..engine.status import ArmStatus, Status

_CONCLUSIONS = {"better": 1, "undecided": 0, "worse": -1}
_GAUGES = {
    "result_difference": "Mean per unit, less the control's.",
    "result_interval_low": "Of the difference, at 95% however often it is read.",
    "result_interval_high": "Of the difference, at 95% however often it is read.",
    "result_relative": "The difference over the control's mean.",
    "result_conclusion": "1 if better than the control, -1 if worse, 0 if undecided.",
    "guardrail_breached": "1 while the arm is surely worse than the control.",
}


def result_metrics(arms: list[tuple[Status, ArmStatus]]) -> Iterator[Metric]:
    """A figure that is not known yet has no series."""
    labels = ["experiment", "arm", "metric"]
    gauges = [
        GaugeMetricFamily(f"driftarm_{n}", help, labels=labels) for n, help in _GAUGES.items()
    ]
    imbalanced = GaugeMetricFamily(
        "driftarm_arm_imbalanced", "1 while its exposures do not fit its share.", labels=labels[:2]
    )
    for status, arm in arms:
        if status.control is not None:
            imbalanced.add_metric([status.experiment, arm.name], arm.is_imbalanced)
        for metric, effect in status.effects_of(arm).items():
            is_guarded = status.definition["metrics"].get(metric, {}).get("guardrail")
            values = (
                effect.difference,
                *(effect.interval or (None, None)),
                effect.relative,
                _CONCLUSIONS[effect.conclusion],
                metric in arm.breached if is_guarded else None,
            )
            for gauge, value in zip(gauges, values, strict=True):
                if value is not None:
                    gauge.add_metric([status.experiment, arm.name, metric], value)
    yield from (*gauges, imbalanced)
