"""A real browser on a real service. On Kafka, it asks the worker that runs no experiment."""

import pytest
from playwright.sync_api import sync_playwright

from tests.console.browser import Console, launch, start_bystander
from tests.harness import Services
from tests.kafka.fixtures import deploy


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture(scope="package", params=["embedded", "kafka"])
def server(request, tmp_path_factory):
    with Services(tmp_path_factory.mktemp("console")) as services:
        if request.param == "embedded":
            yield services.start().ready()
        else:
            yield start_bystander(deploy(request.getfixturevalue("broker"), services))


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
