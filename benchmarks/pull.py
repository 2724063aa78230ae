"""`driftarm pull` on two weeks of 200 series: its time, and the alerts of several queries."""

import time

import numpy as np

from benchmarks import stage
from benchmarks.measure import show
from tests.harness import driftarm
from tests.pull.prometheus import prometheus_with

SERIES, MINUTES, INCIDENT_MINUTES = 200, 14 * 1440, 45
TIMED = ["--query", "increase(errors_total[2m])", "--trials", "increase(requests_total[2m])"]
ERRORS, REQUESTS = "rate(errors_total[5m])", "rate(requests_total[5m])"
JUDGED = {
    "errors with --trials": ["--query", ERRORS, "--trials", REQUESTS],
    "the same, with --step 1m": ["--query", ERRORS, "--trials", REQUESTS, "--step", "1m"],
    "their ratio in one query": ["--query", f"{ERRORS} / {REQUESTS}"],
    "the errors alone": ["--query", ERRORS],
}


def past(times, incidents):
    """100 to 10,000 requests a minute with a daily cycle, of which 0.3% to 3% fail."""
    random = np.random.default_rng(1)
    for number in range(SERIES):
        cycle = 1 + 0.5 * np.sin(2 * np.pi * (np.arange(MINUTES) / 1440 + number % 4 / 4))
        wobble = np.exp(random.normal(0, 0.03, MINUTES))
        requests = random.poisson(10 ** random.uniform(2, 4) * cycle * wobble)
        rates = np.full(MINUTES, random.uniform(0.003, 0.03))
        if start := incidents.get(f"service={number}"):
            rates[(times >= start) & (times < start + 60 * INCIDENT_MINUTES)] *= 8
        for name, counts in (("requests", requests), ("errors", random.binomial(requests, rates))):
            points = zip(counts.cumsum().tolist(), times.tolist(), strict=True)
            yield "".join(f'{name}_total{{service="{number}"}} {n} {ts}\n' for n, ts in points)


def timed_pull(source, server, *arguments):
    began = time.perf_counter()
    places = ["--prometheus", source, "--url", server.url, "--experiment", "e"]
    driftarm("pull", *places, *arguments, "--once", check=True)
    return f"{time.perf_counter() - began:.0f} s"


def judge(server, incidents):
    alerts = [each for each in server.http.get("/v1/alerts").json() if each["type"] == "alert"]
    true = [
        alert["arm"]
        for alert in alerts
        if 0 <= alert["ts"] - incidents.get(alert["arm"], 0) <= 2 * 60 * INCIDENT_MINUTES
    ]
    return f"{len(set(true))} of {len(incidents)} found, {len(alerts) - len(true)} false alerts"


def main():
    times = int(time.time()) // 60 * 60 - 53 - 60 * np.arange(MINUTES)[::-1]
    incidents = {f"service={n}": times[4000 + 75 * n] for n in range(0, SERIES, 20)}
    with stage.services() as home, prometheus_with(past(times, incidents), home.folder) as source:
        every_minute = [*TIMED, "--step", "1m"]
        show("every minute, embedded", timed_pull(source, home.start().ready(), *every_minute))
        with stage.broker() as deployment:
            worker = deployment().worker().ready()
            show("every minute, on Kafka", timed_pull(source, worker, *every_minute))
        for label, arguments in JUDGED.items():
            with stage.services() as services:
                seconds = timed_pull(source, server := services.start().ready(), *arguments)
                show(label, f"{seconds}, {judge(server, incidents)}")
