from tests.harness import until
from tests.test_docs import blocks, run


def test_the_guides_examples(kafka, tmp_path):
    (tmp_path / "experiments.toml").write_text(*blocks("guide", "toml"))
    worker = kafka.worker(*blocks("guide", "toml")).ready()
    until(lambda: len(worker.http.get("/v1/experiments").json()) == 3)
    places = {"localhost:8000": f"localhost:{worker.port}", "localhost:9092": kafka.address}
    places |= {'"driftarm.': f'"{kafka.prefix}.', "ad-server-1": f"{kafka.prefix}-reader"}
    for language in ("sh", "python"):
        for code in blocks("guide", language) + blocks("outcomes", language):
            for written, here in places.items():
                code = code.replace(written, here)
            run(language, code, cwd=tmp_path)
    until(lambda: worker.metric("driftarm_waiting_choices") == 3)
    assert worker.metric("driftarm_events_total", type="reward") == 17
    assert worker.http.get("/v1/allocations/checkout").json()["weights"] == {"new": 1}
    assert worker.http.get("/v1/allocations/ads").json()["weights"].keys() == {
        "spring",
        "sale",
        "autumn",
    }
    assert kafka.records("rejects") == []
