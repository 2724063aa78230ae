"""State that a release wrote opens whole. `record.py` made the recordings with that release."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.harness import until
from tests.upgrade import history
from tests.upgrade.history import NOW, WAITING, event
from tests.upgrade.record import read_recording, shown_by

RELEASED_FORMATS = [1]


def install_folder(recording, services):
    """Returns the stored head, and a function that starts a service on the state."""
    (folder := services.folder / "state").mkdir()
    (copy := services.folder / "copy").mkdir()  # opening a database would fold its log into it
    for name, content in recording["files"].items():
        (folder / name).write_bytes(content)
        (copy / name).write_bytes(content)
    with closing(sqlite3.connect(copy / "driftarm.db")) as db:
        [[head]] = db.execute("SELECT value FROM state WHERE key = 'head'")
    return head, lambda: services.start(config=history.CONFIG).ready()


def install_topics(recording, kafka):
    producer = kafka.producer()
    for role, messages in recording["topics"].items():
        policy = "delete" if role in ("events", "alerts") else "compact"
        kafka.create(role, 1, {"cleanup.policy": policy})
        for key, value in messages:
            producer.produce(kafka[role], value, key)
    assert producer.flush(60) == 0
    head = dict(recording["topics"]["state"])[b"head"]
    return head, lambda: kafka.worker(history.CONFIG, partitions=1).ready()


def send(server, *events):
    """Returns once the events show, and so once the status that a release left is replaced."""
    marks = server.trials("marks")
    define = event("marks", NOW, type="configure", arms=["a"])
    server.send(*events, define, event("marks", NOW, arm="a", reward=0)).raise_for_status()
    until(lambda: server.trials("marks") > marks)


def only_keys_of(expected, actual):
    """A later release may show more."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {key: only_keys_of(expected[key], actual[key]) for key in expected if key in actual}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return list(map(only_keys_of, expected, actual, strict=False))
    return actual


def has_default_detector(view):
    definition = view["definition"]
    return not (definition["detector"] or definition["policy"].startswith("glr-klucb"))


def allow_for_a_changed_auto(view):
    """The journal is replayed by today's `auto`, which may plan other weights at other times."""
    if view["definition"]["mode"] == "bandit" and view["definition"]["policy"] == "auto":
        for key in ("version", "ts", "weights"):
            del view["allocation"][key]
        for estimates in view["estimates"].values():
            del estimates["weight"]
            estimates["rate"] = pytest.approx(estimates["rate"], rel=0.01)


@pytest.mark.parametrize("ending", ["stopped", "killed"])
@pytest.mark.parametrize("driver", ["embedded", "kafka"])
@pytest.mark.parametrize("version", RELEASED_FORMATS)
def test_released_state_opens_whole(version, driver, ending, services, request):
    recording = read_recording(version, driver, ending)
    if driver == "embedded":
        head, start = install_folder(recording, services)
    else:
        head, start = install_topics(recording, request.getfixturevalue("kafka"))
    head, shown = json.loads(head), recording["shown"]
    assert (head["format"], head["entries"] > 0) == (version, ending == "killed")

    for view in filter(has_default_detector, shown["experiments"].values()):
        for estimates in view["estimates"].values():
            del estimates["detectable"]  # `auto` takes over, and has yet to see the traffic
    lift = shown["experiments"]["ads"]["lift"]
    low, high = lift.pop("interval")  # it now holds however often it is read, and so is wider
    lift |= {key: pytest.approx(value) for key, value in lift.items()}
    for view in shown["experiments"].values() if ending == "killed" else ():
        allow_for_a_changed_auto(view)

    send(server := start())
    assert only_keys_of(shown, shown_by(server)) == shown
    wider = server.http.get("/v1/experiments/ads").json()["lift"]["interval"]
    assert wider[0] < low < high < wider[1]
    server.kill()
    send(server := start())  # on what this release has stored
    assert only_keys_of(shown, shown_by(server)) == shown

    assert_charts_have_the_past(server, shown)
    assert_ids_are_remembered(server, shown)
    assert_waiting_choices_get_their_rewards(server, shown)
    assert_detectors_know_the_past(server, shown)
    assert server.http.get("/v1/rejects").json() == []


def assert_charts_have_the_past(server, shown):
    lengths = []
    for name, view in shown["experiments"].items():
        assert server.http.get("/console/experiment", params={"experiment": name}).is_success
        timeline = server.http.get(f"/v1/timelines/{name}").json()
        assert timeline["ts"] == sorted(set(timeline["ts"]))
        for arm in timeline["arms"] if not view["waiting"] and timeline["ts"] else ():
            ends = {key: arm[key][-1] for key in ("trials", "reward")}
            assert ends == pytest.approx(view["arms"][arm["name"]])
        lengths.append(len(timeline["ts"]))
    assert max(lengths) > 90


def assert_ids_are_remembered(server, shown):
    ids = ["in-the-snapshot", "in-the-journal", "new"]
    send(server, *(event("home", NOW, arm="b", reward=1, id=id) for id in ids))
    before = shown["experiments"]["home"]["arms"]["b"]
    assert server.totals("home")["b"] == {key: total + 1 for key, total in before.items()}


def assert_waiting_choices_get_their_rewards(server, shown):
    exposures = ["a-7", "b-7", "before-its-exposure"]  # two are sent again
    send(
        server,
        *(event("ads", NOW, type="exposure", id=id, arm="a") for id in exposures),
        *(event("ads", NOW, choice=id, reward=1) for id in ("a-1", "a-2", "b-1")),
        event("ads", NOW, type="configure", reward_window=None),  # closes every window
    )
    added = {
        arm: {
            key: total - shown["experiments"]["ads"]["arms"][arm][key] for key, total in now.items()
        }
        for arm, now in server.totals("ads").items()
    }
    assert added == {
        "a": {"trials": WAITING["a"] + 1, "reward": 4},
        "b": {"trials": WAITING["b"], "reward": 2},
    }
    until(lambda: server.metric("driftarm_repeated_events_total", experiment="ads") == 2, 10)


def assert_detectors_know_the_past(server, shown):
    """Arm "a" jumps at once, which a detector that had lost its past could not see."""
    levels = dict.fromkeys([*history.MONITORS, *history.POLICIES], 0.2)
    levels |= {"seasonal": 0.1, "deleted": 0.01}
    send(
        server,
        event("deleted", NOW, type="configure", mode="monitor", detector="bglr"),
        event("deleted", NOW, arm="a", trials=1000, reward=10),
        *(
            event(name, NOW + row, arm=arm, trials=1000, reward=reward)
            for name in levels
            for row in range(10)
            for arm, reward in (("a", 700), ("b", 50 if name == "seasonal" else 400))
        ),
    )

    def first_new_alerts():
        new = shown_by(server)["alerts"][len(shown["alerts"]) :]
        first = {record["experiment"]: record for record in new[::-1] if record["type"] == "alert"}
        return first.keys() >= levels.keys() and {name: first[name] for name in levels}

    alerts = until(first_new_alerts)
    assert {name: alert["arm"] for name, alert in alerts.items()} == dict.fromkeys(levels, "a")
    assert {name: alert["before"] for name, alert in alerts.items()} == pytest.approx(levels, 0.15)
    assert (alerts["seasonal"]["id"], alerts["deleted"]["id"]) == ("seasonal-2", "deleted-2")
