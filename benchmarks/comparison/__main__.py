"""Rewrites each table that follows a `<!-- name -->` line, or only those named as arguments."""

import re
import sys
from pathlib import Path

from benchmarks.comparison import (
    ab_tests,
    ad_serving,
    closed_loop,
    coins,
    daily,
    detection,
    regret,
    whole_files,
)
from driftarm.lab.plots import plot_simulation
from driftarm.lab.simulation.problems import PAPERS
from driftarm.lab.simulation.simulate import simulate

DOCS = Path(__file__).parents[2] / "docs"
TABLES = [
    detection.delay_against_adwin,
    coins.auto_delays,
    coins.auto_false_alarms,
    daily.time_of_day,
    regret.papers,
    detection.delay_bound,
    detection.long_streams,
    closed_loop.late_rewards,
    ad_serving.ad_serving,
    closed_loop.eligible_sets,
    detection.false_alarms,
    regret.clicks,
    ab_tests.ab_errors,
    ab_tests.ab_errors_at_scale,
    ab_tests.ab_power,
    ab_tests.ab_alerts,
    whole_files.steady_series,
    whole_files.changing_series,
]

for make_rows in TABLES:
    name = make_rows.__name__
    if name in sys.argv[1:] or not sys.argv[1:]:
        header, *rows = make_rows()
        table = "".join(
            f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows]
        )
        print(table, flush=True)
        page = DOCS / "comparison.md"
        before, after = re.split(rf"<!-- {name} -->\n(?:\|.*\n)*", page.read_text())
        page.write_text(f"{before}<!-- {name} -->\n{table}{after}")

problem = PAPERS["local-changes"]
results = [simulate(problem, policy, 1000) for policy in ("auto", "sw-klucb", "klucb")]
plot_simulation(problem, results, DOCS / "images" / "simulate.png")
