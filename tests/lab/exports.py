"""Nine kinds of export, made up here, each with its options and its right result."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import numpy as np

from driftarm.lab.tables.samples import Reading


@dataclass(frozen=True)
class Export:
    file: str
    content: bytes
    columns: dict[str, str]  # by role
    totals: dict[str, tuple[float, float]]  # each stream's trials, and the sum of its values
    # The stream that changes, how many of its rows come before, and the next one's time as written.
    change: tuple[str, int, str | None] | None
    notes: tuple[str, ...] = ()  # parts of what standard error must say
    date_order: str | None = None

    def write(self, folder):
        (path := folder / self.file).write_bytes(self.content)
        return path

    def reading(self):
        return Reading(dict(self.columns), {}, date_order=self.date_order)

    def detect_options(self):
        return self._options(value="--column", stream="--by")

    def replay_options(self):
        return self._options(value="--reward", stream="--arm")

    def _options(self, **flags):
        pairs = [(flags.get(role, f"--{role}"), column) for role, column in self.columns.items()]
        pairs += [("--date-order", self.date_order)] if self.date_order else []
        return [word for pair in pairs for word in pair]


def _days(first, count):
    return [first + timedelta(n) for n in range(count)]


def _text(lines, end="\n", encoding="utf-8"):
    return (end.join(lines) + end).encode(encoding)


def steady_campaign():
    """Semicolons, dotted dates, and days that vary far more than a coin."""
    random, days = np.random.default_rng(1), _days(date(2025, 9, 1), 30)
    views = random.integers(70_000, 150_000, 30)
    clicks = random.binomial(views, random.uniform(0.035, 0.085, 30))
    lines = ["Campaign;Date;Cost [EUR];# of Views;# of Clicks"]
    for day, n, k in zip(days, views, clicks, strict=True):
        lines.append(f"Autumn;{day.day}.{day:%m.%Y};{n // 50};{n};{k}")
    columns = {"value": "# of Clicks", "trials": "# of Views", "time": "Date"}
    totals = {"# of Clicks": (views.sum(), clicks.sum())}
    return Export("steady.csv", _text(lines), columns, totals, None)


def ads_totals():
    """Google Ads: `--` cells, totals rows, and grouped counts that only the CTR settles."""
    lines = [
        "Campaign performance",
        "Last 30 days",
        "Status,Campaign,Budget,Impr.,Clicks,CTR",
        'Enabled,Total Wine, --,"250,000","5,125",2.05%',
        'Paused,"Kayaks, used", --,"840,000","4,200",0.50%',
        'Total: Campaigns, --, --,"1,090,000","9,325",0.86%',
        'Total: Account,,,"1,090,000","9,325",0.86%',
    ]
    columns = {"value": "Clicks", "trials": "Impr.", "stream": "Campaign"}
    totals = {"Total Wine": (250_000, 5125), "Kayaks, used": (840_000, 4200)}
    return Export("ads.csv", _text(lines), columns, totals, None, ("2 totals rows",))


def ads_by_day():
    """The same by day. `--column CTR --rates` holds the same change."""
    random, days = np.random.default_rng(2), _days(date(2025, 6, 1), 28)
    views = random.integers(9000, 15_000, (2, 28))
    clicks = random.binomial(views, [[0.045] * 14 + [0.025] * 14, [0.03] * 28])
    lines = ["Campaign performance", '"June 1, 2025 - June 28, 2025"']
    lines.append("Day,Status,Campaign,Budget,Impr.,Clicks,CTR")

    def figures(n, k):
        return f'"{n:,}","{k:,}",{k / n:.2%}'

    for row, day in enumerate(days):
        for place, name in enumerate(["Canoes", '"Kayaks, used"']):
            lines.append(
                f"{day},Enabled,{name}, --,{figures(views[place, row], clicks[place, row])}"
            )
    whole = figures(views.sum(), clicks.sum())
    lines += [f" --,Total: Campaigns, --, --,{whole}", f",Total: Account,,,{whole}"]
    columns = {"value": "Clicks", "trials": "Impr.", "stream": "Campaign", "time": "Day"}
    sums = zip(views.sum(axis=1), clicks.sum(axis=1), strict=True)
    totals = dict(zip(["Canoes", "Kayaks, used"], sums, strict=True))
    change = ("Canoes", 14, "2025-06-15")
    return Export("by-day.csv", _text(lines), columns, totals, change, ("2 totals rows",))


def blank_is_zero():
    """Meta: rows in no order, and a count of 0 is left empty."""
    random, days = np.random.default_rng(3), _days(date(2025, 8, 1), 30)
    views = random.integers(3000, 5000, (2, 30))
    sales = random.binomial(views, [[0.002] * 15 + [0.00005] * 15, [0.001] * 30])
    names = ["Sofa reel", "Rug photo"]
    rows = [
        f'{day},"{name}",{"Purchases" if k else ""},{k or ""},{n}'
        for name, counts, trials in zip(names, sales, views, strict=True)
        for day, k, n in zip(days, counts, trials, strict=True)
    ]
    lines = ['Day,"Ad name","Result type",Results,Impressions', *random.permutation(rows)]
    columns = {"value": "Results", "trials": "Impressions", "stream": "Ad name", "time": "Day"}
    totals = dict(zip(names, zip(views.sum(axis=1), sales.sum(axis=1), strict=True), strict=True))
    note = f"Took {np.count_nonzero(sales == 0)} empty cells of 'Results' as 0"
    return Export("meta.csv", _text(lines), columns, totals, (names[0], 15, "2025-08-16"), (note,))


def several_tables():
    """GA4: comments, and a second table that shares a column."""
    users = np.random.default_rng(4).poisson([200] * 12 + [290] * 16)
    period = ["# Start date: 20250401", "# End date: 20250428"]
    lines = ["# " + "-" * 30, "# Acquisition overview", "# " + "-" * 30, "#", *period]
    lines += ["Nth day,New users", *(f"{day:04},{n}" for day, n in enumerate(users))]
    lines += ["", *period, "Channel,New users", "Direct,4100", "Email,2900"]
    columns, totals = {"value": "New users", "time": "Nth day"}, {"New users": (28, users.sum())}
    change = ("New users", 12, "0012")
    return Export("ga4.csv", _text(lines), columns, totals, change, ("another table begins",))


def _every_five_minutes(count):
    return [datetime(2025, 2, 3, 8) + timedelta(minutes=5 * n) for n in range(count)]


def gauges():
    """Grafana: `sep=;`, offsets, `null`, and a ratio with no trials."""
    ratios = np.random.default_rng(5).normal([0.01] * 60 + [0.03] * 60, 0.002).round(4)
    cells = ["null" if row in (70, 95) else f"{x:.4f}" for row, x in enumerate(ratios)]
    times = [f"{moment.isoformat()}-05:00" for moment in _every_five_minutes(120)]
    lines = ["sep=;", '"Time";"db.load";"db.failure_ratio"']
    lines += [f'"{time}";1.5;{cell}' for time, cell in zip(times, cells, strict=True)]
    name = "db.failure_ratio"
    totals = {name: (118, np.delete(ratios, [70, 95]).sum())}
    columns, change = {"value": name, "time": "Time"}, (name, 60, times[60])
    return Export("gauges.csv", _text(lines, "\r\n"), columns, totals, change, ("Skipped 2 rows",))


def utf_16():
    """Grafana's export for Excel."""
    waits = np.random.default_rng(6).normal([80] * 50 + [130] * 70, 6).round(1)
    name, times = "Wartezeit Zürich", _every_five_minutes(120)
    lines = [f'"Time"\t"{name}"', *(f"{t}\t{x}" for t, x in zip(times, waits, strict=True))]
    content, columns = _text(lines, "\r\n", "utf-16"), {"value": name, "time": "Time"}
    change = (name, 50, str(times[50]))
    return Export("excel.csv", content, columns, {name: (120, waits.sum())}, change)


def month_first():
    """Dates as text that can also be read day first."""
    lines = [
        json.dumps({"date": f"{m:02}-{d:02}-2025", "sales": 90 if m < 5 else 160, "visits": 4000})
        for m in range(1, 13)
        for d in range(1, 13)
    ]
    columns = {"value": "sales", "trials": "visits", "time": "date"}
    totals, change = {"sales": (144 * 4000, 48 * 90 + 96 * 160)}, ("sales", 48, "05-01-2025")
    return Export("dates.jsonl", _text(lines), columns, totals, change, date_order="mdy")


def sparse_keys():
    """So many optional keys that DuckDB would fold them into one column."""
    lines = [json.dumps({"paid": int(n >= 250), f"flag_{n % 300}": True}) for n in range(500)]
    columns, totals = {"value": "paid"}, {"paid": (500, 250)}
    return Export("keys.jsonl", _text(lines), columns, totals, ("paid", 250, None))


MAKERS: list[Callable[[], Export]] = [
    steady_campaign,
    ads_totals,
    ads_by_day,
    blank_is_zero,
    several_tables,
    gauges,
    utf_16,
    month_first,
    sparse_keys,
]
