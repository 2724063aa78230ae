"""The best division of a series into flat and sloping segments, for several penalties at once."""

import math
from typing import Any

import numpy as np

from ...kernels.jit import kernel
from .points import Points

_SLOPE_PRICE = 0.4  # as a share of a segment's


def partitions(points: Points, penalties: Any) -> list[tuple[int, ...]]:
    """For each penalty on a segment, the edges that minimise it plus the weighted squares."""
    count = len(points.x)
    costs = np.full((count + 1, len(penalties)), math.inf)
    starts = np.zeros(costs.shape, np.int64)
    _fill(points.x, points.y, points.weights, penalties, points.shortest, costs, starts)
    found = []
    for start_before in starts.T.tolist():
        edges = [count]
        while edges[-1]:
            edges.append(start_before[edges[-1]])
        found.append(tuple(reversed(edges)))
    return list(dict.fromkeys(found))


@kernel
def _fill(
    x: Any, y: Any, weights: Any, penalties: Any, shortest: int, costs: Any, starts: Any
) -> None:
    """Optimal partitioning (Jackson and others, 2005). A segment at either end may be shorter,
    since it may have gone on for longer."""
    costs[0] = 0.0
    at_ends = max(2, (shortest + 1) // 2)
    for end in range(at_ends, len(x) + 1):
        size = sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
        for start in range(end - 1, -1, -1):
            # Sums around the segment's last point keep their precision.
            dx, dy, weight = x[start] - x[end - 1], y[start] - y[end - 1], weights[start]
            size, sum_x, sum_y = size + weight, sum_x + weight * dx, sum_y + weight * dy
            sum_xx += weight * dx * dx
            sum_xy += weight * dx * dy
            sum_yy += weight * dy * dy
            if end - start < (shortest if start > 0 and end < len(x) else at_ends):
                continue
            share = 1 / size
            flat = sum_yy - sum_y * sum_y * share
            by_slope = (sum_xy - sum_x * sum_y * share) ** 2 / (sum_xx - sum_x * sum_x * share)
            for index in range(len(penalties)):
                penalty = penalties[index]
                cost = costs[start, index] + flat + penalty
                cost -= max(0.0, by_slope - _SLOPE_PRICE * penalty)
                if cost < costs[end, index]:
                    costs[end, index], starts[end, index] = cost, start
