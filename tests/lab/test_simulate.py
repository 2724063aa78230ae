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


@pytest.mark.parametrize(
    ("keys", "lost"), [({"eligible": 2}, (0.15 + 0.3 + 0.15) / 3), ({"best_barred": 0.5}, 0.225)]
)
def test_regret_is_against_the_best_eligible_arm(keys, lost):
    scenario = Scenario(horizon=2000, starts=[0], means=[[0.3, 0.9, 0.6]], **keys)
    assert simulate(scenario, "uniform", 20).regret == pytest.approx(2000 * lost, rel=0.02)
    for policy in ("auto", "klucb", "counts-thompson"):
        assert simulate(scenario, policy, 20).regret < 30


def test_rewards_come_late_and_count_only_within_the_window():
    def regret(policy, **keys):
        days = {"horizon": 20_000, "steps_per_day": 10_000, "delay_sigma": 0}
        scenario = Scenario(starts=[0], means=[[0.5, 0.1]], **days, **keys)
        return simulate(scenario, policy, 4).regret

    for policy in ("auto", "counts-thompson:days=2"):
        assert regret(policy, reward_window="1d", delay="1m") < 40
        assert regret(policy, reward_window="1h", delay=["2h", "1m"]) > 0.95 * 20_000 * 0.4
    assert 1000 < regret("auto", reward_window="1d", delay="12h") < 2000  # 1,000 in the dark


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
        ({"reward_window": "1h"}, "needs `steps_per_day`"),
        ({"delay": "1h"}, "needs a `reward_window`"),
        ({"delay": "soon"}, "not a duration"),
        ({"delay": [1], "reward_window": 9, "steps_per_day": 9}, "each of the 2 arms"),
        ({"reward_window": "30d", "steps_per_day": 1e9}, "steps at most"),
        ({"eligible": 3}, "more than 2 arms"),
        ({"horizont": 1}, "unknown key 'horizont'"),
    ],
)
def test_a_bad_scenario_names_the_cause(tmp_path, change, message):
    (tmp_path / "s.json").write_text(json.dumps(SWAP | change))
    with pytest.raises(UserError, match=message):
        read_scenario(tmp_path / "s.json")
