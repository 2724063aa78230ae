"""`driftarm serve --alertmanager` and its options."""

import signal
import socket
import time

import pytest

from driftarm.service.errors import UserError
from driftarm.service.paging.deployment import stored_name
from driftarm.service.settings import read_settings
from tests.harness import until
from tests.paging.regions import Regions
from tests.paging.servers import Alertmanager

CONFIG = '[experiments.errors]\nmode = "monitor"\n'
FIRING, RESOLVED = ("eu", "firing"), ("eu", "resolved")


def break_a_region(server):
    regions = Regions("errors", time.time() - 700 * 60)
    assert server.send(*regions.rows(600), *regions.rows(20, eu=0.1)).is_success
    return regions


def test_a_hanging_alertmanager_holds_up_neither_the_other_nor_the_service(services):
    alertmanager = Alertmanager(services).start()
    hanging = services.enter_context(socket.create_server(("127.0.0.1", 0)))
    urls = f"http://ada:s3cret@127.0.0.1:{hanging.getsockname()[1]}, {alertmanager.url}/"
    server = services.start(config=CONFIG, env={"DRIFTARM_ALERTMANAGER": urls}).ready()
    regions = break_a_region(server)
    [page] = until(lambda: alertmanager.delivered, 8)
    assert page["generatorURL"] == f"{server.url}/?experiment=errors&alert=errors-1"
    assert server.series("driftarm_alertmanager_up") == [0, 1]
    assert "s3cret" not in server.http.get("/metrics").text + server.log.read_text()

    alertmanager.process.send_signal(signal.SIGSTOP)
    began = time.monotonic()
    server.stop()
    assert time.monotonic() - began < 5
    server = services.start(config=CONFIG).ready()
    server.send(*regions.rows(30))
    server.kill()
    alertmanager.process.send_signal(signal.SIGCONT)
    assert alertmanager.story() == [FIRING]
    services.start("--alertmanager", alertmanager.url, config=CONFIG)
    until(lambda: alertmanager.story() == [FIRING, RESOLVED], 30)


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:9093",
        "ftp://ada:s3cret@host",
        "http://ada:s3cret/x@host",
        "http://ada:1/s3cret@host",
        "http://host:99999",
        "http://host,",
        "http://a host",
        "http://host/#/alerts",
    ],
)
def test_a_bad_url_is_refused_and_not_repeated(url):
    with pytest.raises(UserError, match="--alertmanager: write a URL as") as refusal:
        read_settings(alertmanager=url)
    assert "s3cret" not in str(refusal.value)


def test_links_hold_no_password():
    with pytest.raises(UserError, match=r"--external-url: .* no user or password"):
        read_settings(external_url="https://ada:s3cret@host")


def test_each_state_folder_has_a_name_of_its_own(tmp_path):
    (other := tmp_path / "other").mkdir()
    assert stored_name(tmp_path) == stored_name(tmp_path) != stored_name(other)
    with pytest.raises(UserError, match="see --deployment"):
        stored_name(tmp_path / "missing")
