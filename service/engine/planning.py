"""The kernel that turns what has been learnt into shares of the traffic."""

from ...kernels.jit import kernel
from ...kernels.pinning import Pinned, unpin
from ...monitoring import step as monitor
from ...policies import bandit, shares
from ...policies import step as policy
from ...policies.recommender import PolicyTables
from ..join.maturity import step as maturity
from .counting import Parts, rescale, zeros_are_missing

_FEWEST_TO_RANK = 3  # arms; of two, a request allows both or leaves no choice


@kernel
def allocate(pinned: Pinned[Parts], spare: PolicyTables, floor: float) -> tuple[int, bool]:
    """Plan the weights. Returns the arm that looks best (-1 before any reward), and whether the
    arms are ranked. With a window, `spare` must be tables like the policy's, which are
    overwritten."""
    parts = unpin(pinned)
    own = parts.bandit.policy
    is_early = policy.plans_ahead(own) and maturity.count_cohorts(parts.maturity) > 0
    if is_early:
        _look_ahead(parts, spare)
    planner, even = spare if is_early else own, zeros_are_missing(parts, 2)
    bandit.plan_on(parts.bandit, planner)
    best = shares.adjust(planner, floor, even)
    is_ranked = not even and policy.count_live(own) >= _FEWEST_TO_RANK and policy.rank(planner)
    if is_early:
        policy.adopt_plan(own, spare)
    return best, is_ranked


@kernel
def _look_ahead(parts: Parts, ahead: PolicyTables) -> None:
    terms, cohorts = parts.terms, maturity.count_cohorts(parts.maturity)
    policy.begin_ahead(parts.bandit.policy, ahead)
    maturity.begin_figures(parts.maturity)
    for cohort in range(cohorts):
        for arm in range(len(parts.maturity.arms)):
            early = maturity.figures(parts.maturity, cohort, arm, terms.window)
            if early.exposure and monitor.is_live(parts.bandit.monitor, arm):
                # A reward that has come is a trial that has matured, whatever was expected.
                largest = terms.highest if early.reward > 0 else terms.lowest
                matured = max(early.matured, early.reward / largest if largest else 0.0)
                total = rescale(terms, early.reward, matured)[1]
                weight, exposure = early.weight, early.exposure
                policy.learn_early(ahead, arm, weight * total, weight * matured, exposure)
        if cohort < cohorts - 1:  # planning ends the last
            policy.end_period(ahead)
