"""A monitor with no policy and no engine."""

from driftarm.detectors import make_detector
from driftarm.monitoring import step
from driftarm.monitoring.config import MonitorConfig
from driftarm.monitoring.monitor import Monitor


def monitor_of(streams, detector="bglr", **options):
    monitor = Monitor(
        MonitorConfig(None if detector == "auto" else make_detector(detector), **options)
    )
    monitor.grow(streams)
    monitor.set_live([True] * streams)
    return monitor


def observe(monitor, stream, total, trials, ts):
    return step.observe(monitor.tables, stream, float(total), float(trials), float(ts))


def changes_in(monitor, rows, trials=1000):
    """Each row has a total for each stream, and comes a second after the last."""
    found = []
    for ts, totals in enumerate(rows):
        for stream, total in enumerate(totals):
            if scope := observe(monitor, stream, total, trials, ts).scope:
                found += monitor.changes(scope)
    return found
