"""What `auto` keeps, and its constants."""

from typing import Annotated, Any

from ...kernels.tables import Record

HYPOTHESES = 8


class Constants(Record):
    """Fitted to random scenarios. `python -m driftarm.lab.tuning auto` fits them again."""

    head_start: float = 700.0  # scales the trials that count as passed before the first
    assumed_changes: float = 1.7  # scales the hazard before any change is seen
    per_seen_change: float = 3.0  # and what each one that is seen adds to that
    unseen: float = 0.67  # the share of the expected changes that hypotheses count without evidence
    drift: float = 0.005  # the variance of slow drift, for each change that is expected
    prior_shape: float = 2.4  # the prior of a changed arm's rate has a deviation of mean / √this
    optimism: float = 1.0  # its mean lies this far from the typical arm's towards the best arm's
    surprise: float = 5.0  # squared standard errors at which new trials call for new weights
    lifetime: float = 0.67  # scales the share of the time so far for which a finding can pay
    next_look: float = 1.3  # scales how soon a later look would make the same finding
    to_sharpen: float = 0.45  # scales the pulls that sharpen a hypothesis
    to_tell_apart: float = 1.1  # scales the pulls that tell it from the others
    burst: float = 0.25  # the share of the pulls that an arm is worth that one plan gives it
    lead: float = 2.8  # the leader gets at least this many times any other arm's share


class AutoShared(Record):
    updated_at: float  # the trials learnt when the beliefs were last brought up to date
    typical: float  # the arms' typical mean
    prior_n: float  # what is believed of a new arm, as trials and their reward
    prior_total: float
    changes: float  # that the beliefs have seen
    hazard: float  # of one arm's change, per trial of any arm
    spent: float  # rewards given up for the monitor's open attribution


class Outage(Record):
    """How far an arm's rewards are behind, and what was known of it before they were."""

    shortfall: float  # in rewards
    since: float  # the trials learnt, of all arms, when that was last 0
    former_n: float
    former_total: float


class Belief(Record):
    """An arm's run-length hypotheses, each of which says when it last changed.

    They are in order, oldest first. The last slot is free between updates.
    """

    probability: Annotated[Any, ("<f8", HYPOTHESES + 1)]
    n: Annotated[Any, ("<f8", HYPOTHESES + 1)]  # trials since that change
    total: Annotated[Any, ("<f8", HYPOTHESES + 1)]
    changes: Annotated[Any, ("<f4", HYPOTHESES + 1)]  # if it is true, less the unseen ones
    rate: float  # the arm's expected mean
    outage: Outage
    new_n: float  # trials that the hypotheses have yet to learn
    new_total: float
    to_alarm: float  # the pulls that were last requested; see `step.request_pulls`
    to_verdict: float
    as_reference: float
