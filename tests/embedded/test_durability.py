import random
import resource
import sqlite3
import threading
import time
from contextlib import closing
from itertools import count

import httpx
import pytest

from tests.harness import assert_clear_failure, driftarm

HOME = '[experiments.home]\narms = ["a", "b", "c", "d"]\n'
CLICK = {"experiment": "home", "arm": "a", "reward": 1}


@pytest.mark.parametrize("kills", [5, pytest.param(50, marks=pytest.mark.soak)])
def test_kill_9_under_load_loses_no_acknowledged_event(services, kills):
    """Each sender has an arm. What is in flight at the kill may count, but only as a whole."""
    coin, acknowledged = random.Random(0), dict.fromkeys("abcd", 0)

    def send_until_killed(url, arm):
        with httpx.Client(base_url=url, trust_env=False) as http:
            for _ in range(100_000):
                try:
                    http.post("/v1/events", json=[CLICK | {"arm": arm}] * 200).raise_for_status()
                except httpx.TransportError:
                    return
                acknowledged[arm] += 200

    for _ in range(kills + 1):
        server = services.start(config=HOME).ready()
        for arm, totals in server.totals("home").items():
            assert totals["trials"] - acknowledged[arm] in (0, 200)
            acknowledged[arm] = totals["trials"]
        senders = [threading.Thread(target=send_until_killed, args=(server.url, a)) for a in "abcd"]
        for sender in senders:
            sender.start()
        time.sleep(coin.uniform(0.3, 1.2))
        server.kill()
        for sender in senders:
            sender.join()
    assert min(acknowledged.values()) > 1000
    print(f"{sum(acknowledged.values()):,} events, {kills} kills, none lost")


def test_a_full_disk_refuses_events_and_keeps_the_rest(services):
    server = services.start(config=HOME).ready()
    unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (400_000, unlimited[1]))
    for stored in count(0, 500):
        reply = server.send(*(CLICK | {"noise": random.random()} for _ in range(500)))
        if reply.status_code != 202:
            break
        assert stored < 10**6
    assert reply.status_code == 503
    assert "cannot store" in reply.json()["detail"]
    assert server.trials("home") == stored > 0
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
    assert server.send(CLICK).status_code == 202
    server.kill()
    assert services.start(config=HOME).ready().trials("home") == stored + 1


def test_alerts_and_allocations_survive_a_restart(services):
    server = services.start(config=HOME).ready()
    server.send(*(CLICK | {"trials": 1000, "reward": reward} for reward in [500] * 9 + [50] * 3))
    paths = ("/v1/alerts", "/v1/allocations/home", "/v1/experiments")
    before = [server.http.get(path).json() for path in paths]
    server.stop()
    server = services.start(config=HOME).ready()
    assert all(before)
    assert [server.http.get(path).json() for path in paths] == before


def test_a_second_server_on_one_folder_is_refused(services):
    services.start(config=HOME).ready()
    assert "in use by another driftarm server" in services.start(config=HOME).failure()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("DELETE FROM state WHERE key LIKE 'experiment/%'", "damaged"),
        ("""UPDATE state SET value = '{"format":99}' WHERE key = 'head'""", "format 99"),
        (None, "damaged"),
    ],
)
def test_unreadable_state_stops_the_server_and_is_left_alone(services, change, message):
    services.start(config=HOME).ready().stop()
    file = services.folder / "state" / "driftarm.db"
    if change:
        with closing(sqlite3.connect(file)) as db, db:
            db.execute(change)
    else:
        file.write_bytes(b"not a database" * 1000)
    before = file.read_bytes()
    assert message in services.start(config=HOME).failure()
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[experiments.home\n", "line 1"),
        ("[experiment.home]\narms=[1]", "[experiments.NAME]"),
        ("[experiments.home]\narm=[1]", "unknown key 'arm'"),
        ("[experiments.home]\narms='a'", "`arms`: Input should be a valid list"),
        (None, "No such file"),
    ],
)
def test_a_bad_config_file_gives_one_message(tmp_path, text, message):
    if text:
        (tmp_path / "bad.toml").write_text(text)
    result = driftarm("serve", "--config", "bad.toml", cwd=tmp_path)
    assert_clear_failure(result, "bad.toml", message)
    assert len(result.stderr.splitlines()) == 1
