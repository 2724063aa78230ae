"""A series as sums over neighbouring rows, and some statistics that outliers do not move."""

from typing import Any, NamedTuple, Self

import numpy as np

_MEDIAN_SQUARE, _NINTH_DECILE_SQUARE = 0.455, 2.71  # of a standard normal


class Series(NamedTuple):
    rows: Any  # the first of each entry
    times: Any  # or the rows' numbers
    totals: Any
    trials: Any

    @property
    def means(self) -> Any:
        return self.totals / self.trials

    def pooled(self, most: int) -> Self:
        """With at most this many entries."""
        size = -(-len(self.rows) // most)
        return self if size == 1 else self.grouped(np.arange(0, len(self.rows) - size // 2, size))

    def taken(self, entries: Any) -> Self:
        return type(self)(*(each[entries] for each in self))

    def grouped(self, starts: Any) -> Self:
        times, totals, trials = (np.add.reduceat(each, starts) for each in self[1:])
        times /= np.diff(starts, append=len(self.rows))
        return type(self)(self.rows[starts], times, totals, trials)


def quantile(values: Any, share: float = 0.5) -> float:
    """One of the values, which is much quicker than numpy's on short arrays."""
    place = int(share * (len(values) - 0.5))
    return float(np.partition(values, place)[place])


def ordinary(steps: Any) -> Any:
    """The steps of a series, less any trend. Jumps and spikes are cut down to the size of noise,
    which a minority of the steps can show, as among rare counts."""
    steps = steps - quantile(steps)
    squares = steps**2
    variance = max(
        quantile(squares) / _MEDIAN_SQUARE, quantile(squares, 0.9) / _NINTH_DECILE_SQUARE
    )
    return steps.clip(-3 * variance**0.5, 3 * variance**0.5)


def window_sums(values: Any, starts: Any, ends: Any) -> Any:
    sums = np.concatenate([[0], values.cumsum()])
    return sums[ends] - sums[starts]
