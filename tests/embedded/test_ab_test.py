"""A test from its start to its results, through the client, the commands and the metrics."""

import pytest

from driftarm.client import Client
from tests.harness import driftarm, until

CONFIG = """
[experiments.checkout]
arms = ["old", "new"]
split = {old = 0.5, new = 0.5}
reward_window = 2

[experiments.checkout.metrics.revenue]

[experiments.checkout.metrics.errors]
Better = "Lower"
guardrail = true
"""


def test_every_interface_has_the_results_and_they_survive_a_kill(services):
    server = services.start(config=CONFIG).ready()
    with Client(server.url) as client:
        assert client.results("checkout")["revenue"]["new"]["difference"] is None
        for unit in range(600):
            first, again = (client.choose("checkout", unit=unit) for _ in range(2))
            assert first.arm == again.arm
            if first.arm == "new":
                client.reward(first, metric="errors")
                client.reward_unit("checkout", unit)
                for n, value in [*enumerate((40, 30, 650))] * 2:
                    client.reward_unit("checkout", unit, value, metric="revenue", id=n)
        client.flush()
        until(lambda: server.trials("checkout") == 1200)
        results = client.results("checkout")
    figures = {
        m: (each["new"]["difference"], each["new"]["conclusion"]) for m, each in results.items()
    }
    assert figures == {
        "reward": (pytest.approx(1), "better"),
        "revenue": (pytest.approx(720), "better"),
        "errors": (pytest.approx(1), "worse"),
    }
    server.kill()
    server = services.start(config=CONFIG).ready()
    assert server.http.get("/v1/experiments/checkout").json()["results"] == results
    assert server.metric("driftarm_result_difference", metric="revenue") == pytest.approx(720)
    assert server.series("driftarm_result_conclusion", arm="new") == [1, 1, -1]
    assert server.series("driftarm_guardrail_breached") == [1]
    shown = " ".join(driftarm("show", "checkout", "--url", server.url).stdout.split())
    assert "revenue new better 720 0 +720" in shown
    assert "Guardrail: 'new' is surely worse than the control on 'errors'." in shown
    assert server.http.get("/v1/rejects").json() == []
