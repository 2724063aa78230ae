import json

import pytest
from matplotlib.image import imread

from driftarm.lab.simulation.problems import PAPERS
from driftarm.lab.simulation.scenario import Scenario, read_scenario
from driftarm.lab.simulation.simulate import simulate
from driftarm.service.errors import UserError
from tests.harness import assert_clear_failure, driftarm, json_lines

SWAP = {"horizon": 2000, "starts": [0, 1000], "means": [[1, 0], [0, 0.5]]}


@pytest.mark.parametrize(
    ("policy", "published"),
    [
        ("oracle", 37),
        ("klucb", 262),
        ("thompson", 493),
        ("exp3s", 352),
        ("sw-klucb", 180),
        ("m-ucb:index=klucb", 287),
        ("cusum-ucb:index=klucb", 149),
        ("glr-klucb:restart=local,f=3log", 72),
        ("glr-klucb:f=3log", 95),
        ("glr-klucb:restart=local", 44),
        ("sw-ucb:xi=1", 308),
        ("d-ucb:xi=0.125", 255),
        ("d-klucb", 214),
    ],
)
def test_published_regret_on_the_first_problem(policy, published):
    assert simulate(PAPERS["local-changes"], policy, 200).regret == pytest.approx(
        published, rel=0.15
    )


def test_the_figures_on_a_plain_case():
    uniform = simulate(Scenario(**SWAP, cycle=0, batch=50), "uniform", 200)
    assert uniform.regret == pytest.approx(750, abs=3 * uniform.stderr)
    assert uniform.stderr == pytest.approx((1000 * (0.25 + 0.0625) / 200) ** 0.5, rel=0.15)
    assert (uniform.alarms, uniform.missed, uniform.delay) == (0, 1, None)
    glr = simulate(Scenario(**SWAP), "glr-klucb", 20)
    assert (glr.alarms, glr.false_alarms, glr.missed) == (1, 0, 0)
    assert 3 <= glr.delay <= 4


def test_a_cycle_scales_the_means():
    morning = Scenario(horizon=5000, starts=[0], means=[[0.5, 0]], cycle=1, steps_per_day=10_000)
    assert simulate(morning, "uniform", 100).regret == pytest.approx(
        1250 * (1 + 2 / 3.1416), rel=0.01
    )


def test_a_seed_gives_the_same_result_on_any_number_of_cores():
    one, two, other = (
        simulate(PAPERS["two-swaps"], "thompson", 20, seed, threads=threads).figures()
        for seed, threads in ((5, 1), (5, 3), (6, 3))
    )
    assert one == two != other


def test_the_command_prints_and_plots(tmp_path):
    file, picture = tmp_path / "$a_$^.json", tmp_path / "out.png"
    file.write_text("\ufeff" + json.dumps({key.title(): value for key, value in SWAP.items()}))
    policies = ["--policy", "auto", "--policy", "ucb:xi=1", "--runs", 5]
    lines = json_lines(driftarm("simulate", file, *policies, "--json", "--plot", picture).stdout)
    assert [line["policy"] for line in lines] == ["auto", "ucb:xi=1"]
    assert f"{lines[1]['regret']:.1f}" in driftarm("simulate", file, *policies).stdout
    assert imread(picture).std() > 0.1
    assert_clear_failure(driftarm("simulate", "nope"), "local-changes")
    assert_clear_failure(driftarm("simulate", file, "--policy", "best"), "glr-klucb")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"starts": [5, 1000]}, "begin at 0"),
        ({"means": [[1, 0]]}, "as many rows"),
        ({"means": [[1, 0], [1]]}, "the same"),
        ({"means": [[1, 0], [1, 2]]}, "means.1.1"),
        ({"cycle": 0.1}, "steps_per_day"),
        ({"horizont": 1}, "unknown key 'horizont'"),
    ],
)
def test_a_bad_scenario_names_the_cause(tmp_path, change, message):
    (tmp_path / "s.json").write_text(json.dumps(SWAP | change))
    with pytest.raises(UserError, match=message):
        read_scenario(tmp_path / "s.json")
