"""The kernel that every trial goes through: into the totals, and on to the policy."""

from ...detectors.jit import Record, Table, inlined, kernel
from ...policies.state import Bandit
from ...policies.step import learn, serve, weights_are_stale
from . import verdict
from .verdict import Retest

# What a trial calls for
NOTHING, ALERT, NEW_WEIGHTS, ONLY_CLICKS, SAMPLE = range(5)
# What else the join can find, of an event or a window
REPEAT, LATE, EARLY, UNMATCHED, HELD_OUT = range(5, 10)


class Books(Record):
    """An experiment's running figures."""

    low: float  # rewards are scaled from here to 0
    span: float
    floor: float
    served: float  # choices and exposures
    trials: float
    ts: float  # of the latest
    next_sample: float  # `trials` at which the timeline takes one
    judged: int  # the arm whose verdict is in, or -1
    chooses: bool
    unbounded: bool
    windowed: bool
    saw_zero: bool
    warned: bool  # that only clicks come
    holdout_trials: float  # since the holdout was set
    holdout_reward: float
    other_trials: float
    other_reward: float


class Tally(Record):
    """An arm's lifetime figures."""

    trials: float
    reward: float
    changed_at: float  # the estimated time of its last change
    reset_at: int  # ledger entries before this one only count towards the totals
    alarm_trials: float  # `trials` at its last alarm
    truth: int  # whether a known change awaits its alert
    truth_trials: float
    truth_ts: float
    retest: Retest


@kernel
def count(
    books: Table[Books],
    tallies: Table[Tally],
    bandit: Bandit,
    arm: int,
    reward: float,
    trials: float,
    ts: float,
    holdout: bool,
    current: bool,
) -> int:
    """Count `trials` of an arm. The policy learns them only if they are `current`."""
    book, tally, row = books[0], tallies[arm], bandit.arms[arm]
    tally.trials += trials
    tally.reward += reward
    book.trials, book.ts = book.trials + trials, ts
    scaled = (reward - book.low * trials) / book.span
    if not book.unbounded:  # a waiting reward may be from before the range was changed
        scaled = min(trials, max(0.0, scaled))
    book.saw_zero |= reward == 0 or scaled == 0 or (trials > 1 and scaled < trials)
    if holdout:
        book.holdout_trials += trials
        book.holdout_reward += scaled
    else:
        book.other_trials += trials
        book.other_reward += scaled
    if not (current and row.live):
        row.pending = max(0.0, row.pending - trials)
        return NOTHING
    if learn(bandit, arm, scaled, trials, ts):
        tally.alarm_trials = tally.trials
    judged = tally.retest.alert > 0 and verdict.add(tally.retest, row, scaled, trials)
    if judged or bandit.core[0].inquiry.scope:
        book.judged = arm if judged else -1
        return ALERT
    return SAMPLE if book.trials >= book.next_sample else _next_duty(book, bandit)


@kernel
def count_served(books: Table[Books], bandit: Bandit, arm: int) -> int:
    serve(bandit, arm)
    books[0].served += 1
    return _next_duty(books[0], bandit)


@inlined
def _next_duty(book: Books, bandit: Bandit) -> int:
    if book.served >= 100 and book.trials >= 3 and not book.warned and hears_only_clicks(book, 5):
        book.warned = True
        return ONLY_CLICKS
    return NEW_WEIGHTS if book.chooses and weights_are_stale(bandit) else NOTHING


@inlined
def hears_only_clicks(book: Books, choices_per_reward: float) -> bool:
    """Without a window, zeros must be sent. Learning from the clicks alone would be wrong."""
    return not (book.windowed or book.saw_zero) and book.served > choices_per_reward * book.trials
