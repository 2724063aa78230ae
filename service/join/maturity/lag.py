"""How late the pipeline delivers rewards. Silence that is no longer than this says nothing.

A lag counts only if it recurs, as that of an hourly upload does. One stall is no lag.
"""

from ....kernels.jit import kernel
from .state import LAGS, Lag

_SHORTEST = 4.0
_LATER = 0.05  # the share of rewards that may take longer than the lag
_MEMORY, _SOON = 8.0, 4.0  # times each lag
_FEWEST_REWARDS = 50.0  # that are remembered
_BURST = 0.02  # of the pause before it


@kernel
def note(lag: Lag, now: float, served: float, happened: float) -> None:
    """Take a reward that is read `now`."""
    seconds, gap = now - happened, max(0.0, now - lag.heard_at)
    if now - lag.burst_at > _BURST * lag.pause:
        lag.burst_at, lag.pause = now, gap if lag.heard_at else now - served
    else:  # an upload with no timestamps, whose rewards may have happened anywhere in the pause
        seconds = max(seconds, min(lag.pause, now - served))
    lag.seconds, limit = 0.0, _SHORTEST
    for level in range(LAGS):
        keep = min(1.0, _FEWEST_REWARDS / (1 + lag.rewards[level]))
        keep = max(keep, 1 / (1 + gap / (_MEMORY * limit)))
        lag.rewards[level] = keep * lag.rewards[level] + 1
        lag.later[level] = keep * lag.later[level] + (seconds > limit)
        since = now - lag.late_at[level]
        if not lag.heard_at:  # a feed that begins late is taken to stay so
            lag.late_at[level], lag.recurs[level] = now, True
        elif seconds > limit and since > limit / 2:
            lag.late_at[level], lag.recurs[level] = now, since < _SOON * limit
        limit *= 2
        if lag.recurs[level] and lag.later[level] > 1 + _LATER * lag.rewards[level]:
            lag.seconds = limit
    lag.heard_at = now
