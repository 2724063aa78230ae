"""From a new address until Chromium has drawn the page, for a monitor of 100,000 streams."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from threading import Event

import numpy as np
from msgspec import json
from playwright.sync_api import sync_playwright

from benchmarks import stage
from benchmarks.measure import show
from tests.console.browser import Console, launch, start_bystander

STREAMS, MINUTES, LOADS = 100_000, 30, 10
PAGES = {
    "overview": {},
    "search": {"search": "host-777"},
    "experiment": {"experiment": "fleet"},
    "stream": {"experiment": "fleet", "arm": "host-99999"},
    "alert": {"experiment": "fleet", "alert": "fleet-1"},
}


def send(server, minute, streams):
    """One stream in a thousand breaks near the end."""
    rates = np.where((streams % 1000 == 7) & (minute > MINUTES - 5), 0.2, 0.02)
    clicks = np.random.default_rng(minute).binomial(1000, rates).tolist()
    common = {"experiment": "fleet", "trials": 1000, "ts": 1.7e9 + 60 * minute}
    pairs = zip(streams.tolist(), clicks, strict=True)
    rows = [common | {"arm": f"host-{stream}", "reward": reward} for stream, reward in pairs]
    server.http.post("/v1/events", content=json.encode(rows)).raise_for_status()


def keep_sending(server, stop):
    """Every stream reports in each 15 seconds."""
    for second in range(10**6):
        send(server, MINUTES + second // 15, np.arange(second % 15, STREAMS, 15))
        if stop.wait(1):
            return


def measure(title, server, browser):
    server.send({"type": "configure", "experiment": "fleet", "mode": "monitor"})
    for minute in range(MINUTES):
        send(server, minute, np.arange(STREAMS))
        server.send({"type": "configure", "experiment": "fleet"})  # answered once all has run
    console, stop = Console(browser.new_page(), server), Event()
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(keep_sending, server, stop)
        try:
            for name, place in PAGES.items():
                times = [seconds_to_show(console, place) for _ in range(LOADS)]
                show(f"{title}: {name}", f"median {median(times):.2f} s, most {max(times):.2f} s")
        finally:
            stop.set()
        sending.result()


def seconds_to_show(console, place):
    time.sleep(0.3)
    began = time.perf_counter()
    console.open(**place).page.evaluate("new Promise(requestAnimationFrame)")
    seconds = time.perf_counter() - began
    assert "host-" in console.text()
    return seconds


def main():
    with sync_playwright() as playwright:
        browser = launch(playwright)
        with stage.services() as services:
            measure("embedded", services.start().ready(), browser)
        with stage.broker() as deployment:
            measure("another Kafka worker", start_bystander(deployment()), browser)
