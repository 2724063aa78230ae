"""What `auto` keeps, and its constants."""

from typing import Annotated, Any

from ...kernels.tables import Record

HYPOTHESES = 8


class Constants(Record):
    """Fitted to random scenarios. `python -m driftarm.lab.tuning auto` fits them again."""

    head_start: float = 300.0  # rewards' worth of trials that count as passed before the first
    assumed_changes: float = 0.5  # that are assumed in the time so far, before any is seen
    per_seen_change: float = 0.3  # and for each one that has been seen
    unseen: float = 0.86  # the share of the assumed changes that hypotheses count without evidence
    drift: float = 0.002  # the variance of slow drift, for each change that is expected
    prior_shape: float = 4.0  # the prior of a changed arm's rate has a deviation of mean / √this
    optimism: float = 0.63  # its mean lies this far from the typical arm's towards the best arm's
    surprise: float = 6.0  # squared standard errors at which new trials call for new weights
    lifetime: float = 0.27  # a finding is taken to pay for this share of the time so far
    to_sharpen: float = 1.1  # scales the pulls that sharpen a hypothesis
    to_tell_apart: float = 0.46  # scales the pulls that tell it from the others
    lead: float = 5.5  # the leader gets at least this many times any other arm's share


class AutoShared(Record):
    updated_at: float  # the trials learnt when the beliefs were last brought up to date
    typical: float  # the arms' typical mean
    prior_n: float  # what is believed of a new arm, as trials and their reward
    prior_total: float
    changes: float  # that the beliefs have seen
    spent: float  # rewards given up for the monitor's open attribution


class Belief(Record):
    """An arm's run-length hypotheses, each of which says when it last changed.

    They are in order, oldest first. The last slot is free between updates.
    """

    probability: Annotated[Any, ("<f8", HYPOTHESES + 1)]
    n: Annotated[Any, ("<f8", HYPOTHESES + 1)]  # trials since that change
    total: Annotated[Any, ("<f8", HYPOTHESES + 1)]
    changes: Annotated[Any, ("<f4", HYPOTHESES + 1)]  # in all, if the hypothesis is true
    rate: float  # the arm's expected mean
    new_n: float  # trials that the hypotheses have yet to learn
    new_total: float
    to_alarm: float  # the pulls that were last requested; see `step.request_pulls`
    to_verdict: float
    as_reference: float
