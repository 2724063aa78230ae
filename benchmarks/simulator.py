"""GLR-klUCB on local-changes, on one core, against SMPyBandits."""

from benchmarks.measure import best_seconds, peer, show
from driftarm.lab.simulation.problems import PAPERS
from driftarm.lab.simulation.simulate import simulate


def main():
    problem, runs = PAPERS["local-changes"], 500
    theirs = peer("smpybandits_speed", problem.model_dump_json(), requirements="smpybandits")
    seconds = best_seconds(lambda: simulate(problem, "glr-klucb:restart=local", runs, threads=1))
    ours = runs * problem.horizon / seconds
    show("steps a second", f"{ours:,.0f} against {theirs:,.0f}: {ours / theirs:.0f} times")
