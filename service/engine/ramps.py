"""Moving units from one split to the next, so that they go only to arms that grow.

The race of the draw does that by itself for two arms, and in simple cases for more. Otherwise the
allocation lists slices: the race stays as it was, and each winner's units are divided among arms.
"""

import math
from collections import defaultdict

from ...client.allocation import Slice

_TINY = 1e-12
_MOST_SLICES_PER_ARM = 20


def reslice(
    slices: list[Slice] | None, old: dict[str, float], new: dict[str, float]
) -> list[Slice] | None:
    """The `ramp` that follows this one, when the weights go from `old` to `new`."""
    if old == new:
        return slices
    if len(new) == 1 or (slices is None and _race_suffices(old, new)):
        return None
    surplus = defaultdict(float, {arm: old.get(arm, 0) - new.get(arm, 0) for arm in old | new})
    pieces: list[tuple[str, float, str | None]] = []
    # The last to have moved are the first to move again, so that a ramp can be undone.
    for winner, share, arm in reversed(slices or [(arm, share, arm) for arm, share in old.items()]):
        freed = min(share, max(0.0, surplus[arm])) if arm in new else share
        surplus[arm] -= freed
        pieces += [(winner, freed, None), (winner, share - freed, arm)]
    growing, result = [arm for arm in new if surplus[arm] < -_TINY], list[Slice]()
    for winner, share, arm in reversed(pieces):
        while arm is None and share > _TINY and growing:
            taker = winner if winner in growing else growing[0]
            _append(result, (winner, taken := min(share, -surplus[taker]), taker))
            share, surplus[taker] = share - taken, surplus[taker] + taken
            if surplus[taker] >= -_TINY:
                growing.remove(taker)
        if arm is not None and share > _TINY:
            _append(result, (winner, share, arm))
    is_plain = all(winner == arm for winner, _, arm in result)
    return None if is_plain or len(result) > _MOST_SLICES_PER_ARM * len(old | new) else result


def _race_suffices(old: dict[str, float], new: dict[str, float]) -> bool:
    """In the race, an arm takes units from every arm whose weight changes by a smaller factor."""
    factors = [new.get(arm, 0) / share for arm, share in old.items()]
    least = min(factors)
    return all(factor > 1 + 1e-9 or math.isclose(factor, least) for factor in factors)


def _append(slices: list[Slice], new: Slice) -> None:
    if slices and slices[-1][::2] == new[::2]:
        new = (new[0], slices.pop()[1] + new[1], new[2])
    slices.append(new)
