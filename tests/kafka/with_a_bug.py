"""The `driftarm` command with a bug: an event for the arm "trigger" raises an error."""

from driftarm.cli.main import main
from driftarm.service.engine.experiment import Experiment

sound = Experiment._slot


def buggy(self, arm):
    return 1 / 0 if arm == "trigger" else sound(self, arm)


Experiment._slot = buggy
main()
