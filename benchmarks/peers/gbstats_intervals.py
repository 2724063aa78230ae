"""gbstats' sequential test, with its defaults, on [trials, total] of two arms at each look."""

import json
import sys
from pathlib import Path

from gbstats.frequentist.tests import SequentialConfig, SequentialTwoSidedTTest
from gbstats.models.statistics import ProportionStatistic


def interval(control, arm):
    arms = (ProportionStatistic(n=trials, sum=total) for trials, total in (control, arm))
    config = SequentialConfig(difference_type="absolute")
    return list(SequentialTwoSidedTTest(*arms, config).compute_result().ci)


print(
    json.dumps(
        [[interval(*look) for look in run] for run in json.loads(Path(sys.argv[1]).read_text())]
    )
)
