"""How far a window's mean strays from normal by chance, and the score of one that strays further.

Its relative variance is `sampling / size + wander`. Sampling noise averages out, and for clicks it
is a coin's. Wander is whatever else the stream's past shows, at the window's own length.
"""

import math
from typing import NamedTuple

import numpy as np

from ...detectors.bernoulli import kl
from ...detectors.poisson import divergence
from ...kernels.jit import inlined, kernel
from . import values
from .state import SCALES, Mark, Scale, Stream, StreamState

OUTLIER = 16.0  # times the usual square; a larger one is learnt as no more than this

_MEMORY_DAYS, _FEWEST_BLOCKS = 7.0, 24.0
_LEAN = 4.0  # blocks' worth of weight that a scale gives the next shorter one
_LEANT_FREEDOM, _FEW_ROWS = 8.0, 20
_SHORTEST_FOR_FLIPS = 4  # scale; bins end at clicks, so shorter blocks of them are biased
_ROUNDING = 0.03  # the relative noise of a stream that has never moved
_BURSTY = 0.0025  # the share of jumps; a bell curve has 0.0005
_DOUBLINGS = np.log2(np.arange(2 ** (SCALES - 1) + 1).clip(1)).astype(np.int8)


class Window(NamedTuple):
    """Some of a stream's latest bins, and the past that they are compared with."""

    total: float
    exposure: float
    slack: float
    bins: float
    past_total: float
    past_exposure: float


@inlined
def since(mark: Mark, now: Mark, past_total: float, past_exposure: float) -> Window:
    total, exposure = max(0.0, now.total - mark.total), now.exposure - mark.exposure
    bins = max(1.0, now.bins - mark.bins)
    return Window(total, exposure, now.slack - mark.slack, bins, past_total, past_exposure)


@inlined
def against_normal(mark: Mark, now: Mark) -> Window:
    return since(mark, now, mark.normal_total, mark.normal_exposure)


@inlined
def means(window: Window) -> tuple[float, float]:
    """The past's, and the window's."""
    return window.past_total / window.past_exposure, window.total / window.exposure


@inlined
def pooled_mean(window: Window) -> float:
    return (window.total + window.past_total) / (window.exposure + window.past_exposure)


@inlined
def size_of(window: Window) -> float:
    return window.exposure * window.past_exposure / (window.exposure + window.past_exposure)


@inlined
def rises(window: Window) -> bool:
    return window.total * window.past_exposure > window.past_total * window.exposure


@inlined
def doublings(bins: float) -> int:
    """The scale of the longest block that fits into this many bins."""
    return _DOUBLINGS[int(min(bins, len(_DOUBLINGS) - 1))]


@inlined
def is_bursty(state: StreamState) -> bool:
    return state.spread.jumps > _BURSTY


@inlined
def wanders(stream: Stream) -> bool:
    """False for as long as the stream looks like independent coin flips."""
    wander = stream.scales[SCALES // 2].wander + stream.scales[SCALES - 1].wander
    return stream.state.values.is_measure or wander + stream.state.least_wander > 0


@inlined
def sampling(state: StreamState, mean: float) -> float:
    """The relative variance of one trial. A measure's steps are put down half to this."""
    if not state.values.is_measure:
        return max(1 - mean, 1e-9) / mean
    finest = state.values.finest
    rounding = min(0.3 * finest / mean, _ROUNDING) if finest else _ROUNDING
    events = values.event_size(state.values) / mean
    return max(state.spread.roughness / 2, events, rounding**2, 1e-24)


@inlined
def wander(stream: Stream, bins: float) -> tuple[float, float]:
    """That of a window of this length, and the degrees of freedom behind it."""
    power = doublings(bins)
    scale, state = stream.scales[power], stream.state
    longer = stream.scales[min(power + 1, SCALES - 1)].wander
    freedom = math.inf if values.is_single_flip(state.values) else (state.rows - 4) / 2
    if scale.wander > 0:
        freedom = min(freedom, scale.blocks / 2 + _LEANT_FREEDOM)
    own = scale.wander + (longer - scale.wander) * (2 - (2 << power) / bins)
    return max(own, state.least_wander), freedom


@kernel
def score(stream: Stream, window: Window) -> float:
    """The log likelihood ratio of a change at the window's start. For coin flips it is BGLR's.
    Where the noise is known from few rows, it is that of Student's t."""
    square, freedom = squared_deviations(stream, window)
    if math.isinf(freedom):
        return square / 2
    return freedom / 2 * math.log1p(square / freedom) if freedom > 0 else 0.0


@kernel
def squared_deviations(stream: Stream, window: Window) -> tuple[float, float]:
    """How far the window is from its past, and the degrees of freedom behind that."""
    state, mean, size = stream.state, pooled_mean(window), size_of(window)
    if not (mean > 0 and size > 0):
        return 0.0, 0.0
    own, freedom = wander(stream, window.bins)
    variance, rows = sampling(state, mean) + own * size, stream.scales[0]
    if own == 0 and 0 < rows.blocks < _FEW_ROWS and not state.values.is_measure:
        # Counts that may yet prove to vary more than a coin's, though so far they fit it.
        variance *= max(1.0, rows.squares / rows.sampling)
        freedom = 3 * (state.rows - 3)
    if state.spread.direction > 0:
        variance *= max(1.0, state.spread.recent)
    slack = window.slack + state.unseen_cycle * window.exposure
    return _departure(state, window, slack) / variance, freedom


@inlined
def rough_square(stream: Stream, window: Window) -> float:
    """At least about twice `score`, with no logarithm taken."""
    (before, after), mean, size = means(window), pooled_mean(window), size_of(window)
    variance = sampling(stream.state, mean) + wander(stream, window.bins)[0] * size / 2
    return ((after - before) / mean) ** 2 * size / variance


@kernel
def _departure(state: StreamState, window: Window, slack: float) -> float:
    """The deviance, scaled to be about `size × relative change²`."""
    (before, after), head, tail = means(window), window.past_exposure, window.exposure
    leeway = before * slack / tail
    after = max(before, after - leeway) if after > before else min(before, after + leeway)
    if not state.values.is_measure:
        before, after = min(before, 1.0), min(after, 1.0)
    mean = (head * before + tail * after) / (head + tail)
    if after == before or not mean > 0:
        return 0.0
    if state.values.is_measure:
        half = head * divergence(before / mean, 1.0) + tail * divergence(after / mean, 1.0)
    else:
        mean = min(mean, 1 - 1e-15)
        half = head * kl(before, mean) + tail * kl(after, mean)
        half *= sampling(state, pooled_mean(window))
    return 2 * max(0.0, half)


@kernel
def learn(stream: Stream, scale: int, block: Window, days: float) -> None:
    """Take a block of 2^scale bins, which has lasted this many days."""
    state, row, mean, size = stream.state, stream.scales[scale], pooled_mean(block), size_of(block)
    if not (mean > 0 and size > 0) or block.past_total < 3 * values.event_size(state.values):
        return
    if values.is_single_flip(state.values) and scale < _SHORTEST_FOR_FLIPS:
        return
    noise, square = sampling(state, mean), _departure(state, block, block.slack)
    if row.blocks >= 4:
        usual = max(row.squares / row.blocks, noise + state.least_wander * size)
        if block.slack > 0:  # slack excuses a misfit of the shape, and not ordinary noise
            square = min(_departure(state, block, 0.0), square + 6 * usual)
        square = min(square, OUTLIER * usual)
    keep = 1 - min(days / _MEMORY_DAYS, 1 / _FEWEST_BLOCKS)
    row.blocks, row.sizes = keep * row.blocks + 1, keep * row.sizes + size
    row.squares, row.sampling = keep * row.squares + square, keep * row.sampling + noise


@kernel
def renew(stream: Stream, due: int) -> None:
    """Put the waiting estimates of the scales up to `due` to use, and make the next ones."""
    for scale in range(SCALES):
        row, shorter = stream.scales[scale], stream.scales[max(0, scale - 1)]
        if scale <= due:
            lean = _LEAN if scale else 0.0
            weighted = row.blocks * _excess(stream.state, row) + lean * shorter.next_wander
            row.wander = row.next_wander
            row.next_wander = weighted / (row.blocks + lean) if weighted else 0.0
        elif row.blocks == 0:
            row.wander = row.next_wander = shorter.wander


@inlined
def _excess(state: StreamState, row: Scale) -> float:
    """Clicks are taken for coin flips until they clearly vary more, or have a shape."""
    if row.blocks == 0:
        return 0.0
    has_shape = values.is_single_flip(state.values) and state.factor != 1
    chance = 4 * math.sqrt(2 / row.blocks) + 10 / row.blocks
    chance *= 0.0 if state.values.is_measure else 0.25 if has_shape else 1.0
    if row.squares < row.sampling * (1 + chance):
        return 0.0
    return (row.squares - row.sampling) / row.sizes


@kernel
def forget(stream: Stream, blocks: float) -> None:
    """Leave what is known of the noise no more weight than this many blocks."""
    state = stream.state
    state.rows, state.spread.steps = min(state.rows, blocks), min(state.spread.steps, blocks)
    for row in stream.scales:
        keep = min(1.0, blocks / row.blocks) if row.blocks else 0.0
        row.blocks, row.sizes = keep * row.blocks, keep * row.sizes
        row.squares, row.sampling = keep * row.squares, keep * row.sampling
        if blocks == 0:
            row.wander = row.next_wander = 0.0
