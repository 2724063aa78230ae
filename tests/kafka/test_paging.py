"""Paging as partitions move between workers."""

from tests.harness import until
from tests.paging.servers import Alertmanager
from tests.paging.test_serving import CONFIG, FIRING, RESOLVED, break_a_region


def test_an_alert_outlasts_its_worker_and_the_next_owner_ends_it(kafka, services):
    alertmanager = Alertmanager(services).start()
    options = ("--alertmanager", alertmanager.url, "--external-url", "https://example.org/d/")
    workers = [kafka.worker(CONFIG, *options, partitions=2) for _ in range(2)]
    until(lambda: all(each.is_ready() for each in workers))
    regions = break_a_region(workers[0])
    [page] = until(lambda: alertmanager.delivered)
    assert page["generatorURL"] == "https://example.org/d/?experiment=errors&alert=errors-1"
    assert page["labels"]["deployment"].startswith(f"{kafka.prefix}-")
    until(lambda: [len(each.series("driftarm_lag_records")) for each in workers] == [1, 1])
    [owner] = until(lambda: [each for each in workers if each.metric("driftarm_incident_open")])
    [heir] = (each for each in workers if each is not owner)
    owner.kill()
    [before] = alertmanager.firing()
    until(lambda: alertmanager.firing()[0]["endsAt"] > before["endsAt"])
    assert heir.metric("driftarm_incident_open", arm="eu") == 1
    assert alertmanager.story() == [FIRING]
    heir.send(*regions.rows(30))
    until(lambda: alertmanager.story() == [FIRING, RESOLVED], 30)
    heir.stop()
