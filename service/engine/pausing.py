"""What paused arms do to a definition."""

from collections.abc import Collection

from .. import limits
from ..refusals import Refusal
from .definition import Definition


def check(definition: Definition, paused: Collection[str]) -> None:
    if len(paused) > limits.PAUSED_ARMS:
        raise Refusal("limit", f"the limit of {limits.PAUSED_ARMS:,} paused arms is reached")
    if definition.mode == "bandit" and all(arm in paused for arm in definition.arms or ()):
        raise Refusal("bad_definition", "every arm would be paused; resume one, or add another")


def in_force(definition: Definition, paused: Collection[str]) -> Definition:
    """A paused arm's fixed share goes to the others in proportion. If it had all the traffic, that
    goes to the control, or else evenly to the rest."""
    shares = definition.fixed_shares if paused else None
    if not shares or not any(arm in paused for arm in shares):
        return definition
    others = [arm for arm in definition.arms or () if arm not in paused]
    heirs = [definition.control_arm] if definition.control_arm in others else others
    split = {arm: shares[arm] for arm in others if arm in shares} or dict.fromkeys(heirs, 1.0)
    return definition.model_copy(update={"split": split})
