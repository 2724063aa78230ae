"""Mistakes in a query that Prometheus cannot see."""

import re
from itertools import pairwise

from ..errors import UserError
from .console import Console, counted
from .durations import shortest_range
from .prometheus import Points, Query, Streams
from .reading import Chunk

_COUNTER_NAME = re.compile(r"_(total|count|sum|bucket)\b(?![:\"])")
_RATIO_OF_COUNTS = re.compile(r"(rate|increase)\(.*\)\s*/.*(rate|increase)\(", re.DOTALL)
_FEWEST_RISES = 10  # with no fall, which a gauge seldom has by chance
_OVERCOUNT = 1.1  # increase() extrapolates, so a count can exceed its trials a little


def check_queries(chunk: Chunk, query: Query, trials: Query | None, console: Console) -> None:
    """On the first series of a new monitor, before it has learnt anything wrong."""
    step = chunk.steps.step
    _check_counter(query, chunk.values, step, console)
    if (window := shortest_range(query)) and window > step:
        console.warn(
            f"the query's range of {window:,} s is longer than the --step of {step:,} s. Samples "
            "that overlap raise more false alerts, so make the two equal"
        )
    if trials and chunk.trials is not None:
        _check_counter(trials, chunk.trials, step, console)
        _check_match(chunk.values, chunk.trials, console)
    elif _RATIO_OF_COUNTS.search(query.text):
        console.warn(
            "--query divides one count by another. Give the divisor as --trials instead: "
            "the monitor then allows for thin traffic, and raises far fewer false alerts"
        )


def warn_of_unmatched(chunk: Chunk, console: Console) -> None:
    if unmatched := [name for name in chunk.values if name not in chunk.streams]:
        console.warn(
            f"--trials has no series for {counted(len(unmatched), 'stream')} of --query, such as "
            f"{unmatched[0]}. Their values are left out",
            topic="unmatched",
        )


def _check_match(values: Streams, trials: Streams, console: Console) -> None:
    shared = [name for name in values if name in trials]
    if not values:
        console.warn("--query gives no series where --trials does, so it counts as 0 there")
    elif not shared:
        other = next(iter(trials), "no series")
        raise UserError(
            f"the series of the two queries do not match: --query gives {next(iter(values))} "
            f"and --trials gives {other}. Group both by the same labels, as in `sum by (region)`"
        )
    for name in shared:
        if _total(values[name]) > _OVERCOUNT * _total(trials[name]):
            console.warn(
                f"--query is above --trials for {name}. That is right for a sum, such as one of "
                "latencies. For a share, see whether the two are swapped or have different windows"
            )
            break


def _check_counter(query: Query, streams: Streams, step: int, console: Console) -> None:
    """Its name or its values alone could mislead, so only both together are an error."""
    if "[" in query.text:  # some function has turned a range of it into a number
        return
    moves = [_rises_and_falls(points) for points in streams.values()]
    growing = sum(rises >= _FEWEST_RISES and not falls for rises, falls in moves)
    falling = sum(falls > 1 for _, falls in moves)  # a counter falls once when it is reset
    is_named_so, only_grows = bool(_COUNTER_NAME.search(query.text)), growing > falling
    advice = f"Watch its growth, as in increase(COUNTER[{step}s])"
    if is_named_so and only_grows:
        raise UserError(f"{query.option} gives a counter, which only ever grows. {advice}")
    if only_grows or (is_named_so and not falling):
        console.warn(f"{query.option} may be giving a counter. {advice}")


def _rises_and_falls(points: Points) -> tuple[int, int]:
    pairs = list(pairwise(float(text) for _, text in points))
    return sum(old < new for old, new in pairs), sum(old > new for old, new in pairs)


def _total(points: Points) -> float:
    return sum(float(text) for _, text in points)
