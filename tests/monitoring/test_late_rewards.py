import random

import pytest

from driftarm.detectors.bernoulli import BERNOULLI
from driftarm.detectors.interface import Detection
from driftarm.monitoring import late_rewards


def alarm(before, after, head, tail):
    return Detection(head + tail, head, before, after, 0, 0, 0, head, tail)


def spans_of(positions):
    spans = []
    for position in positions:
        late_rewards.add(spans, position, 1.0)
    return spans


@pytest.mark.parametrize("seed", range(5))
def test_few_spans_give_about_the_sums_that_a_list_does(seed):
    coin = random.Random(seed)
    positions = [n - coin.randrange(2000) for n in range(2000, 200_000, 50)]
    spans = spans_of(positions)
    assert len(spans) <= 64
    assert sum(span.total for span in spans) == len(positions)
    for start in (195_000, 180_000, 100_000):
        exact = sum(position >= start for position in positions)
        assert late_rewards._total(spans, start, 200_000) == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize(
    ("raised", "late", "left"),
    [
        (alarm(0.05, 0, 10_000, 300), range(10_000, 10_300, 20), 0),  # all that was missing
        (alarm(0, 0.05, 10_000, 300), range(0, 10_000, 20), 0),  # the end of a stall
        (alarm(0.05, 0, 10_000, 300), range(11_000, 12_000, 20), 1),  # of later trials
        (
            alarm(0.04, 0.02, 10_000, 2000),
            [*range(0, 10_000, 100), *range(10_000, 12_000, 200)],
            1.26,
        ),
    ],
)
def test_the_evidence_that_is_left(raised, late, left):
    found = late_rewards.evidence_left(spans_of(late), raised, BERNOULLI)
    assert found == pytest.approx(left, abs=0.05)
