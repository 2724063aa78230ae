"""The tests as their formulas say, with no tricks."""

import numpy as np


def kl(p, q):
    p = np.clip(p, 0, 1)
    with np.errstate(all="ignore"):
        ones = np.where(p > 0, p * np.log(p / q), 0)
        return ones + np.where(p < 1, (1 - p) * np.log((1 - p) / (1 - q)), 0)


def split_scores(totals, trials):
    """For a split after each observation but the last."""
    sums, counts = np.cumsum(totals), np.cumsum(trials)
    s, total, n = counts[:-1], sums[-1], counts[-1]
    if not 0 < total < n:
        return np.zeros(len(s))
    return s * kl(sums[:-1] / s, total / n) + (n - s) * kl((total - sums[:-1]) / (n - s), total / n)


def practical(n, delta):
    return np.log(3 * n**1.5 / delta)


def bglr_alarms(totals, trials, threshold):
    """(at, change) of each alarm, trying all splits after every observation."""
    alarms, start, seen = [], 0, np.cumsum(trials)
    for end in range(2, len(totals) + 1):
        if end - start > 1:
            scores = split_scores(totals[start:end], trials[start:end])
            if scores.max() >= threshold(trials[start:end].sum()):
                alarms.append((seen[end - 1], seen[start + scores.argmax()]))
                start = end
    return alarms


def hull_vertices(sums):
    """Splits that some line through them leaves the whole running sum on one side of."""
    path = np.r_[0, sums]
    for s in range(1, len(sums)):
        back = (path[s] - path[:s]) / np.arange(s, 0, -1)
        ahead = (path[s + 1 :] - path[s]) / np.arange(1, len(path) - s)
        if back.max() < ahead.min() or back.min() > ahead.max():
            yield s


def first_multiscale_alarm(values, delta):
    for n in range(2, len(values) + 1):
        w = np.minimum(np.arange(1, n), np.arange(n - 1, 0, -1))
        limits = 3.9 - 1.15 * np.log(delta) + 1.25 * np.log(n / np.arange(n - 1, 0, -1))
        limits += np.log(1 + np.log(w)) - 0.8 * (1 - 2 * values[:n].mean()) ** 4
        over = split_scores(values[:n], np.ones(n)) >= limits
        if over.any() and any(over[s - 1] for s in hull_vertices(np.cumsum(values[:n]))):
            return n
    return None
