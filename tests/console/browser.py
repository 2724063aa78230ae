"""Driving the console in a real browser."""

import os
from urllib.parse import urlencode

import numpy as np

from tests.harness import tool, until


def launch(playwright):
    program = tool("chromium", "chromium-browser", "google-chrome")
    return playwright.chromium.launch(executable_path=program, chromium_sandbox=os.geteuid() != 0)


def start_bystander(kafka):
    """A worker that runs no partition, and so must ask another about every experiment."""
    workers = [kafka.worker(partitions=1).ready(), kafka.worker(partitions=1).ready()]
    return until(lambda: next((w for w in workers if not w.series("driftarm_lag_records")), None))


class Console:
    def __init__(self, page, server):
        self.page, self.server = page, server

    def play(self, experiment, events):
        """Returns once all have run, since an operating event is answered in its turn."""
        events = [*events, {"type": "configure"}]
        reply = self.server.send(*({"experiment": experiment} | event for event in events)).json()
        assert reply["accepted"] == len(events)

    def open(self, **parameters):
        self.page.goto(f"{self.server.url}/?{urlencode(parameters)}")
        return self.loaded()

    def loaded(self):
        self.page.wait_for_selector("main h1", state="attached")
        return self

    def text(self, selector="main"):
        return self.page.inner_text(selector)

    def rows(self, section):
        cells = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"
        return self.page.eval_on_selector_all(f"#{section} tbody tr", cells)

    def chart(self, name=None):
        """What uPlot has drawn: each line's times and values, the axes' ends, and the marks."""
        drawn = self.page.evaluate(
            """name => {
              const figures = [...document.querySelectorAll("figure")];
              const figure = figures.find(each => name == null || each.dataset.chart === name);
              const {data, series, scales: {x, y}, marks} = figure.querySelector(".plot").plot;
              const labels = series.map(each => each.label);
              return {data, labels, marks, x: [x.min, x.max], y: [y.min, y.max]};
            }""",
            name,
        )
        times, *lines = np.array(drawn["data"], float)
        lines = np.diff(lines, axis=0, prepend=0) if name == "shares" else lines  # they are stacked
        return drawn | {
            "lines": {
                label: (times[np.isfinite(values)], values[np.isfinite(values)])
                for label, values in zip(drawn["labels"][1:], lines, strict=True)
            }
        }
