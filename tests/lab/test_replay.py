from tests.harness import driftarm, json_lines


def test_replay_prints_records_then_totals_and_names_the_lines_of_rejects():
    events = """\ufeff{"type":"configure","experiment":"home","arms":["a"],"reward_window":"1h"}\r
{"type":"choose","experiment":"home","id":"r1"}

oops
{"type":"choose","experiment":"home","id":"r2"}
{"experiment":"home","choice":"r1","reward":1}"""
    result = driftarm("replay", "-", input=events)
    records = json_lines(result.stdout)
    assert result.stderr == "Rejected 1 event as malformed.\n"
    assert [r["type"] for r in records] == ["allocation", "choice", "reject", "choice", "summary"]
    assert records[2]["source"] == {"line": 4}
    assert records[-1]["arms"] == {"a": {"trials": 2, "reward": 1}}
