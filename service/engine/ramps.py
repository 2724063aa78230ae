"""Moving units from one split to the next, so that they go only to arms that grow.

The race of the draw does that by itself for two arms, and in simple cases for more. Otherwise the
allocation lists slices: the race stays as it was, and each winner's units are divided among arms.
From a 0.8, b 0.1 and c 0.1 to a 0.4, b 0.5 and c 0.1, half of the units that a wins go to b.
"""

import math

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
    slices = slices or [(arm, share, arm) for arm, share in old.items()]
    gains = {arm: new.get(arm, 0) - old.get(arm, 0) for arm in old | new}
    freed = _free(slices, {arm: -gain if arm in new else 1.0 for arm, gain in gains.items()})
    needs, result = {arm: gain for arm, gain in gains.items() if gain > _TINY}, list[Slice]()
    for (winner, share, arm), left in zip(slices, freed, strict=True):
        _append(result, (winner, share - left, arm))
        while left > _TINY and needs:
            taker = winner if winner in needs else next(iter(needs))
            _append(result, (winner, taken := min(left, needs[taker]), taker))
            left, needs[taker] = left - taken, needs[taker] - taken
            if needs[taker] <= _TINY:
                del needs[taker]
    is_plain = all(winner == arm for winner, _, arm in result)
    return None if is_plain or len(result) > _MOST_SLICES_PER_ARM * len(gains) else result


def _free(slices: list[Slice], losses: dict[str, float]) -> list[float]:
    """How much of each slice its arm gives up. Units that have moved before go first, so that a
    ramp can be undone."""
    freed = [0.0] * len(slices)
    for place in sorted(range(len(slices)), key=lambda n: slices[n][0] == slices[n][2]):
        _, share, arm = slices[place]
        freed[place] = min(share, max(0.0, losses[arm]))
        losses[arm] -= freed[place]
    return freed


def _race_suffices(old: dict[str, float], new: dict[str, float]) -> bool:
    """In the race, an arm takes units from every arm whose weight changes by a smaller factor."""
    factors = [new.get(arm, 0) / share for arm, share in old.items()]
    least = min(factors)
    return all(factor > 1 + 1e-9 or math.isclose(factor, least) for factor in factors)


def _append(slices: list[Slice], new: Slice) -> None:
    if slices and slices[-1][::2] == new[::2]:
        new = (new[0], slices.pop()[1] + new[1], new[2])
    if new[1] > _TINY:
        slices.append(new)
