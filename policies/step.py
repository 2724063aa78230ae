"""A policy's interface for kernels. Each passes on to `auto`, or to the published policies."""

from ..kernels.jit import inlined, kernel
from . import pulls, weights
from .auto import step as auto
from .published import step as published
from .state import PolicyTables

serve, settle, weights_are_stale = pulls.serve, pulls.settle, weights.are_stale


@inlined
def exists(policy: PolicyTables) -> bool:
    return len(policy.shared) > 0


@inlined
def _is_auto(policy: PolicyTables) -> bool:
    return policy.settings[0].is_auto


@inlined
def must_plan_to_choose(policy: PolicyTables) -> bool:
    """`auto` draws from its weights. The published policies choose by their indexes."""
    return _is_auto(policy) and weights_are_stale(policy)


@inlined
def choose(policy: PolicyTables) -> int:
    arm = auto.choose(policy) if _is_auto(policy) else published.choose(policy)
    serve(policy, arm)
    return arm


@inlined
def learn(policy: PolicyTables, arm: int, total: float, trials: float, exposure: float) -> None:
    """Take the summed reward of `trials` pulls. `exposure` weights them by the time of day."""
    settle(policy, arm, trials)
    policy.shared[0].trials_left -= trials
    if _is_auto(policy):
        auto.learn(policy, arm, total, exposure)
    else:
        published.learn(policy, arm, total, trials)


@kernel
def correct(policy: PolicyTables, arm: int, gain: float, age: float) -> None:
    """The arm's trial before its last `age` ones has turned out better by `gain`."""
    row = policy.arms[arm]
    policy.shared[0].trials_left -= abs(gain) * row.n / max(1.0, row.total)  # what a reward takes
    if _is_auto(policy):
        auto.correct(policy, arm, gain, age)
    else:
        published.correct(policy, arm, gain, age)


@kernel
def plan(policy: PolicyTables) -> None:
    """Set each arm's weight."""
    if _is_auto(policy):
        auto.plan(policy)
    else:
        published.plan(policy)


@inlined
def request_pulls(
    policy: PolicyTables, arm: int, to_alarm: float, to_verdict: float, as_reference: float
) -> None:
    """Ask the next plan for as many pulls as an alarm or a verdict needs, and for a share of
    the traffic in proportion to `as_reference`. Only `auto` grants them, and only cheap ones."""
    if _is_auto(policy):
        auto.request_pulls(policy, arm, to_alarm, to_verdict, as_reference)


@kernel
def note_alarm(policy: PolicyTables, arm: int) -> None:
    """The arm seems to have changed."""
    weights.make_stale(policy)
    if not _is_auto(policy):
        published.note_alarm(policy, arm)


@kernel
def note_scope(policy: PolicyTables) -> None:
    """It is settled which arms an alarm concerns, so the request for references has ended."""
    weights.make_stale(policy)
    if _is_auto(policy):
        auto.renew_allowance(policy)


@kernel
def note_new_baseline(policy: PolicyTables) -> None:
    """Exposure is weighted differently from now on."""
    if _is_auto(policy):
        auto.note_new_baseline(policy)


@kernel
def reset(policy: PolicyTables, arm: int) -> None:
    """Make the arm like a new one."""
    pulls.forget(policy, arm)
    if _is_auto(policy):
        auto.start_from_memory(policy, arm)


@kernel
def change_memory(policy: PolicyTables) -> None:
    """Carry the arms' means over into a new kind of memory, as far as they fit."""
    published.refill_memory(policy)
    if _is_auto(policy):
        auto.start(policy)


@inlined
def mean(policy: PolicyTables, arm: int) -> float:
    """The mean reward over what the policy remembers. NaN if that is nothing."""
    row = policy.arms[arm]
    return auto.mean(policy, arm) if _is_auto(policy) else row.total / row.n


@inlined
def weight(policy: PolicyTables, arm: int) -> float:
    return policy.arms[arm].weight
