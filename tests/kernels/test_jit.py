import os
import subprocess
import sys

RUN_KERNELS = """
import numpy as np
from driftarm.detectors import DETECTORS, make_detector
from driftarm.policies import POLICIES, make_policy
from driftarm.service.engine.warmup import warm_up

random = np.random.default_rng(0)
stream = random.random(900) < np.repeat([0.1, 0.9, 0.3], 300)
for name in DETECTORS:
    print(name, [(alarm.at, alarm.change) for alarm in make_detector(name).scan(stream)])
for name in POLICIES:
    policy, played = make_policy(name, arms=3, seed=1), []
    for step in range(300):
        played.append(arm := int(policy.choose()))
        policy.update(arm, random.random() * (1, 0.5, 0.1)[(arm + step // 150) % 3])
    print(name, played, policy.weights().round(6))
warm_up()
"""


def python(code, folder=None, **env):
    command = [sys.executable, "-W", "ignore::RuntimeWarning", "-B", "-c", code]
    return subprocess.check_output(command, env=os.environ | env, cwd=folder, text=True)


def test_kernels_give_the_same_results_as_plain_python():
    """With the JIT off, numpy also checks every index."""
    assert python(RUN_KERNELS) == python(RUN_KERNELS, NUMBA_DISABLE_JIT="1")


def test_a_second_start_compiles_nothing():
    python(RUN_KERNELS)
    log = python(RUN_KERNELS, NUMBA_DEBUG_CACHE="1")
    assert "data loaded" in log
    assert "saved" not in log


def test_a_change_in_an_imported_file_reaches_a_cached_kernel(tmp_path):
    package = tmp_path / "sample"
    package.mkdir()
    header = "from driftarm.kernels.jit import kernel\n"
    (package / "outer.py").write_text(
        f"{header}from .inner import inner\n@kernel\ndef outer():\n    return inner()\n"
    )
    for answer in ("1", "2"):
        (package / "inner.py").write_text(f"{header}@kernel\ndef inner():\n    return {answer}\n")
        assert python("from sample.outer import outer; print(outer())", tmp_path).strip() == answer
