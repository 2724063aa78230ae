"""The segmentation that explains a series best for its price, against noise that may wander."""

import math
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...detectors import thresholds
from .noise import fit_noise
from .partition import partitions
from .points import Points
from .prominence import Prominence
from .segments import FLAT, LINE, Segment, fit_shapes

_DELTA = 0.2  # of the threshold; a change must also beat a trend and wander, so few are false
_PENALTIES, _LEAST_PENALTY = 12, 8.0  # with which segmentations are proposed
# A series that has one change or one slope is likely to have more, so further ones cost less.
_FURTHER_CHANGE, _FIRST_SLOPE = 0.5, 10.0


class Model(NamedTuple):
    segments: list[Segment]
    long_run: float  # the variance of its noise in a long mean, times that mean's weight
    score: float  # the deviance with all prices; the lower the better


class Evidence(NamedTuple):
    statistic: float  # a log likelihood ratio
    threshold: float


class Search:
    def __init__(self, points: Points, spent: float) -> None:
        """`spent` is the degrees of freedom that the cycles have taken."""
        self.points, self._count = points, len(points.x)
        self._freedom, self._roots = max(2.0, self._count - spent - 2), np.sqrt(points.weights)
        self._shapes = cache(partial(fit_shapes, points))

    def best(self) -> Model:
        whole = self._shapes(0, self._count, True)
        models = [self._judge([each]) for each in whole]
        if (most := whole[FLAT].squares / 2) > _LEAST_PENALTY:
            count = min(_PENALTIES, math.ceil(math.log2(most / _LEAST_PENALTY)) + 1)
            proposed = partitions(self.points, np.geomspace(most, _LEAST_PENALTY, count))
            models += [self._shaped(edges) for edges in proposed if len(edges) > 2]
        model = min(models, key=lambda each: each.score)
        return self._pruned(model, self._is_sure)

    def prominent(self, model: Model) -> Model:
        """With only the changes that a person would mark. They are not tested again, since what
        the others have explained is no noise."""
        prominence = Prominence(self.points, model.segments, model.long_run)

        def stands_out(model: Model, change: int, _: Model) -> bool:
            before, after = model.segments[change : change + 2]
            return prominence.stands_out(before, after, self._gain(before, after))

        return self._pruned(model, stands_out)._replace(long_run=model.long_run)

    def evidence(self, model: Model, change: int, without: Model | None = None) -> Evidence:
        """For the change that ends this segment."""
        without = without or self._without(model, change)
        saved = self._price_of_changes(model.segments) - self._price_of_changes(without.segments)
        # A slope in place of a step is new here, whatever slopes there are elsewhere.
        is_step = model.segments[change].shape == model.segments[change + 1].shape == FLAT
        if is_step and without.segments[change].shape and any(s.shape for s in model.segments):
            saved += _FIRST_SLOPE - math.log(self._count)
        statistic = (without.score - model.score + saved) / 2
        return Evidence(statistic, self._threshold(*model.segments[change : change + 2]))

    def _is_sure(self, model: Model, change: int, without: Model) -> bool:
        statistic, threshold = self.evidence(model, change, without)
        return statistic >= threshold

    def _pruned(self, model: Model, holds: Callable[[Model, int, Model], bool]) -> Model:
        """Drops changes, the weakest first. `holds` is also given the model without its change."""
        original = None
        while original is not model:
            original = model
            for before, after in sorted(pairwise(model.segments), key=lambda p: self._gain(*p)):
                spans = [each[:2] for each in model.segments]
                if before[:2] in spans and after[:2] in spans:  # else it waits for the next round
                    without = self._without(model, change := spans.index(before[:2]))
                    model = model if holds(model, change, without) else without
        return model

    def _gain(self, before: Segment, after: Segment) -> float:
        """In weighted squares, over one segment that is as straight as they are."""
        merged = self._shapes(before.start, after.end)[min(LINE, before.shape + after.shape)]
        return merged.squares - before.squares - after.squares

    def _without(self, model: Model, change: int) -> Model:
        earlier, (before, after, *later) = model.segments[:change], model.segments[change:]
        merged = self._shapes(before.start, after.end, True)
        return min((self._judge([*earlier, one, *later]) for one in merged), key=lambda m: m.score)

    def _shaped(self, edges: tuple[int, ...]) -> Model:
        """Each segment slopes only if that is worth its price."""
        choices = [self._shapes(start, end) for start, end in pairwise(edges)]
        price = math.log(self._count) * self._judge([each[LINE] for each in choices]).long_run
        chosen = [min(each, key=lambda one: one.squares + price * one.shape) for each in choices]
        return self._judge(chosen)

    def _judge(self, segments: list[Segment]) -> Model:
        residuals = (
            self.points.y - np.concatenate([each.fitted for each in segments])
        ) * self._roots
        least = max(self.points.least_noise, 1e-3)
        score, long_run = fit_noise(residuals, self._freedom, least)
        if slopes := sum(each.shape for each in segments):
            score += _FIRST_SLOPE + (slopes - 1) * math.log(self._count)
        return Model(segments, long_run, score + self._price_of_changes(segments))

    def _price_of_changes(self, segments: list[Segment]) -> float:
        prices = [2 * self._threshold(*pair) for pair in pairwise(segments)]
        return _FURTHER_CHANGE * sum(prices) + (1 - _FURTHER_CHANGE) * min(prices, default=0.0)

    def _threshold(self, before: Segment, after: Segment) -> float:
        return _threshold(self._count, min(before.end - before.start, after.end - after.start))


@cache
def _threshold(count: int, shorter: int) -> float:
    """The monitors' own, which asks more of a short segment."""
    scale = thresholds.scale_penalty(float(count), float(shorter), float(shorter), 0.5)
    return thresholds.multiscale_base(_DELTA) + scale
