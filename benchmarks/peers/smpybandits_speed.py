"""Steps a second of SMPyBandits' GLR-klUCB. By default it tests every tenth sample and split."""

import json
import random
import sys
import time
from bisect import bisect_right

from SMPyBandits.Policies import BernoulliGLR_IndexPolicy, klUCB

problem, runs = json.loads(sys.argv[1]), 3
began = time.perf_counter()
for _ in range(runs):
    policy = BernoulliGLR_IndexPolicy(
        3, horizon=problem["horizon"], max_nb_random_events=4, policy=klUCB, per_arm_restart=True
    )
    policy.startGame()
    for step in range(problem["horizon"]):
        means = problem["means"][bisect_right(problem["starts"], step) - 1]
        arm = policy.choice()
        policy.getReward(arm, float(random.random() < means[arm]))
print(runs * problem["horizon"] / (time.perf_counter() - began))
