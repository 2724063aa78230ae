import re
import subprocess
import sys

import pytest

from driftarm.client import Client, NoAllocation
from tests.harness import assert_clear_failure, driftarm, json_lines, until

CONFIG = """
[experiments.plain]
arms = ["a", "b"]
[experiments.joined]
arms = ["a", "b"]
reward_window = "3s"
"""


def test_the_client_learns_from_clicks_and_from_zeros(services):
    server = services.start(config=CONFIG).ready()
    with Client(server.url, interval=0.05) as client:
        for _ in range(300):
            plain, joined = client.choose("plain"), client.choose("joined")
            client.reward(plain, plain.arm == "b")
            if joined.arm == "b":
                client.reward(joined)
        for name in ("plain", "joined"):
            until(lambda: server.trials(name) == 300)  # noqa: B023
            totals = server.totals(name)
            assert (totals["a"]["reward"], totals["b"]["reward"]) == (0, totals["b"]["trials"])
        until(lambda: (choice := client.choose("joined")).arm == "b" and choice.propensity > 0.8)
        with pytest.raises(NoAllocation, match="unknown experiment"):
            client.choose("nope")
    assert server.http.get("/v1/rejects").json() == []


def test_the_client_goes_on_while_the_service_is_away_and_loses_nothing(services):
    server = services.start(config=CONFIG).ready()
    with Client(server.url, interval=0.05) as client:
        client.reward(first := client.choose("plain", unit="ada"), 0)
        server.kill()
        for _ in range(500):
            client.reward(choice := client.choose("plain", unit="ada"), 0)
        assert choice.arm == first.arm
        assert not client.flush()
        server = services.start(config=CONFIG, port=server.port).ready()
    assert server.trials("plain") == 501


def test_the_clients_import_needs_no_numba():
    code = "import sys, driftarm.client; print(*sys.modules)"
    assert "numba" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_list_show_apply_and_reset(services):
    server = services.start(config=CONFIG).ready()

    def run(*arguments):
        return driftarm(*arguments, "--url", server.url)

    server.send({"experiment": "plain", "arm": "b", "trials": 1000, "reward": 25})
    server.send({"type": "configure", "experiment": "plain", "arms": ["b", "[red]c"], "floor": 0.1})
    assert "plain bandit b 2 1,000" in " ".join(run("list").stdout.split())
    shown = " ".join(run("show", "plain").stdout.split())
    assert all(text in shown for text in ("a 0 0 - retired", "b 1,000 25 0.025", "[red]c"))
    assert run("apply", services.folder / "config-0.toml").returncode == 0
    assert run("reset", "plain", "--arm", "b").returncode == 0
    [view] = json_lines(run("show", "plain", "--json").stdout)
    assert (view["definition"]["arms"], view["definition"]["floor"]) == (["a", "b"], 0)
    assert (view["arms"]["b"]["trials"], view["estimates"]["b"]["rate"]) == (1000, None)
    assert_clear_failure(run("show", "nope"), "unknown experiment")
    assert_clear_failure(run("reset", "plain", "--arm", "z"), "unknown arm 'z'")
    server.kill()
    assert_clear_failure(run("list"), "no driftarm service answers")


def test_show_has_the_figures_so_far_and_the_delays(services):
    server = services.start(config=CONFIG.replace('"3s"', '"1d"')).ready()
    for n in range(0, 3000, 30):
        event = {"experiment": "joined", "ts": 1_700_000_000 + n}
        server.send(event | {"type": "exposure", "id": n, "arm": "b"})
        if n >= 300:
            server.send(event | {"choice": n - 300, "reward": 1})
    shown = " ".join(driftarm("show", "joined", "--url", server.url).stdout.split())
    assert re.search(r"window to close: 100\..* a 0 0 - - - b 100 90 [45]\.\d+m ", shown), shown
