"""A policy's interface for kernels. Each passes on to `auto`, or to the published policies."""

from ..kernels.jit import inlined, kernel
from . import pulls, weights
from .auto import early
from .auto import step as auto
from .published import step as published
from .state import PolicyTables

serve, settle, weights_are_stale = pulls.serve, pulls.settle, weights.are_stale

# For a policy that `plans_ahead`; `auto/early.py` explains them.
begin_ahead, learn_early, end_period = early.begin, early.learn, early.end_period
adopt_plan, end_early = early.adopt_plan, early.end


@inlined
def exists(policy: PolicyTables) -> bool:
    return len(policy.shared) > 0


@inlined
def _is_auto(policy: PolicyTables) -> bool:
    return policy.settings[0].is_auto


@inlined
def plans_ahead(policy: PolicyTables) -> bool:
    """Whether it can use early figures. The published policies know only whole trials."""
    return exists(policy) and _is_auto(policy)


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
    policy.shared[0].trials_left -= trials
    if _is_auto(policy):
        auto.learn(policy, arm, total, exposure)
    else:
        published.learn(policy, arm, total, trials)


@inlined
def note_reward(policy: PolicyTables, arm: int, gain: float) -> None:
    """New weights come after so many trials. A reward that comes alone counts as 1 / rate."""
    row = policy.arms[arm]
    n, total = (row.early_n, row.early_total) if row.early_n else (row.n, row.total)
    policy.shared[0].trials_left -= abs(gain) * max(1.0, n) / max(1.0, total)


@kernel
def correct(policy: PolicyTables, arm: int, gain: float, age: float) -> None:
    """The arm's trial before its last `age` ones has turned out better by `gain`."""
    note_reward(policy, arm, gain)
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


@kernel
def rank(policy: PolicyTables) -> bool:
    """After `plan`, set each arm's index. False if the policy has none, or knows no arm yet."""
    is_known = False
    for row in policy.arms:
        is_known |= row.live and row.n > 0
    if not (is_known and (_is_auto(policy) or published.has_index(policy))):
        return False
    for arm in range(len(policy.arms)):
        if policy.arms[arm].live:
            index = auto.index(policy, arm) if _is_auto(policy) else published.index_of(policy, arm)
            policy.arms[arm].index = index
    return True


@inlined
def count_live(policy: PolicyTables) -> int:
    return policy.shared[0].live


@inlined
def index(policy: PolicyTables, arm: int) -> float:
    return policy.arms[arm].index


@inlined
def pending(policy: PolicyTables, arm: int) -> float:
    return policy.arms[arm].pending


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
    early.end(policy)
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
