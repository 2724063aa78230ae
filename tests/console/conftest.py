"""A real browser on a real service. On Kafka, it asks the worker that runs no experiment."""

import os
from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.harness import Services, until
from tests.kafka.fixtures import deploy
from tests.paging.servers import tool


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=tool("chromium", "chromium-browser", "google-chrome"),
            chromium_sandbox=os.geteuid() != 0,
        )


@pytest.fixture(scope="package", params=["embedded", "kafka"])
def server(request, tmp_path_factory):
    with Services(tmp_path_factory.mktemp("console")) as services:
        if request.param == "embedded":
            yield services.start().ready()
            return
        kafka = deploy(request.getfixturevalue("broker"), services)
        workers = [kafka.worker(partitions=1).ready(), kafka.worker(partitions=1).ready()]
        until(lambda: any(each.metric("driftarm_lag_records") is None for each in workers))
        yield next(each for each in workers if each.metric("driftarm_lag_records") is None)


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
        return drawn | {
            "lines": {
                label: (times[np.isfinite(values)], values[np.isfinite(values)])
                for label, values in zip(drawn["labels"][1:], lines, strict=True)
            }
        }


@pytest.fixture
def page(browser):
    """Any script error, and any request to another host, fails the test."""
    with browser.new_context(timezone_id="Europe/Berlin") as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
        yield page
        assert faults == []


@pytest.fixture
def console(page, server):
    return Console(page, server)
