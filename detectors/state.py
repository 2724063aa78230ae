"""The state that every change test keeps, as rows that kernels can update in place."""

from typing import Any

from .jit import Record, inlined, kernel, table

BERNOULLI_GLR, GAUSSIAN_GLR, CUSUM, PAGE_HINKLEY, M_TEST, NO_TEST = range(6)


class Point(Record):
    """A place where the stream may have changed."""

    n: float  # observations before it, since the restart
    total: float  # their sum
    ts: float  # time of the first observation after it
    count: float  # BGLR: trials before it, whatever their level. Gaussian: updates before it
    squares: float  # the sum of their squares


class Finding(Record):
    """The latest alarm."""

    at: float
    change: float
    before: float
    after: float
    statistic: float
    threshold: float
    change_ts: float
    head: float  # `n` before the change
    tail: float  # and after it


class Test(Record):
    """One change test on one stream. Its points lie in a table of their own."""

    kind: int
    rule: int  # which threshold
    delta: float
    length: float  # CUSUM's m, or the M-test's w
    epsilon: float
    limit: float  # a threshold that is fixed
    min_shift: float

    start: float  # observations before the restart
    n: float  # observations since
    total: float  # their sum
    found: Finding

    lower: int  # vertices on the lower hull
    upper: int
    slope: float  # mean of the latest observation
    slack: float  # the statistic is at least this far below the threshold
    caution: float  # added to the threshold, until the next restart
    to_alarm: float  # samples until a suspected change would alarm; 0 if none is
    valid_until: float  # the n up to which `slack` holds
    cost_of_one: float  # the most that a 1 can add to the statistic
    cost_of_zero: float
    level: float  # at this time of day a trial counts as so many
    dispersion: float  # scores are divided by this. It and the next two outlive a restart.
    steps: float  # from one count to the next
    stepped: float  # their squares, in a coin's variances

    origin: float  # what values are measured from
    rise: float  # CUSUM's two sums
    fall: float
    count: float  # as in `Point`
    squares: float
    previous: float  # the last value before it was clipped, or the last count's rate
    weight: float  # its trials
    repeats: float  # values that equalled the one before
    held: int


#: The fields of `Test` that a detector's options set.
TEST_SETTINGS = Test.fields_before("start")


@inlined
def restart(test: Test) -> None:
    """Forget the stream so far."""
    test.start += test.count if test.kind == BERNOULLI_GLR else test.n
    test.n = test.total = test.slope = 0.0
    test.slack = test.caution = test.to_alarm = test.cost_of_one = test.cost_of_zero = 0.0
    test.origin = test.rise = test.fall = 0.0
    test.count = test.squares = test.previous = test.weight = test.repeats = 0.0
    test.lower = test.upper = test.held = 0


@inlined
def mark(test: Test, point: Point, ts: float) -> None:
    """Make `point` the stream's end so far. `ts` is the time of the next observation."""
    point.n, point.total, point.ts = test.n, test.total, ts
    point.count, point.squares = test.count, test.squares


@kernel
def report(test: Test, split: Point, statistic: float, threshold: float) -> None:
    """Write down an alarm for a change at `split`."""
    found = test.found
    found.at = test.start + test.n
    found.change = test.start + split.n
    found.before = split.total / split.n
    found.after = (test.total - split.total) / (test.n - split.n)
    found.statistic = statistic
    found.threshold = threshold
    found.change_ts = split.ts
    found.head, found.tail = split.n, test.n - split.n


def new_test(settings: dict[str, float]) -> Any:
    """A table of one test that has seen nothing."""
    tests = table(Test, 1)
    for field, value in {"level": 1, "dispersion": 1, **settings}.items():
        tests[field] = value
    return tests
