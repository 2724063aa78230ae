"""A memory of a stream's highest peaks. What it does time and again is no news."""

from typing import Annotated, Any

from ...kernels.jit import inlined, kernel
from ...kernels.tables import Record

KEPT = 6
LONGEST_DAYS = 60.0

# Fewer peaks than this are accidents. They may tower over the last of this many by a factor.
_HABIT, _TOWERS = 3, 2.0


class Peaks(Record):
    heights: Annotated[Any, ("<f4", KEPT)]  # highest first
    days: Annotated[Any, ("<f4", KEPT)]  # the stream's age at each
    rising: Annotated[float, "<f4"]  # the height of the peak that is not yet over, or 0
    rising_day: Annotated[float, "<f4"]
    over_at: float  # the bin at which it will be


@inlined
def note(peaks: Peaks, height: float, day: float, now: float, width: float) -> None:
    """Heights that are within `width` bins of each other belong to one peak."""
    if now > peaks.over_at and peaks.rising > 0:
        keep(peaks, peaks.rising, peaks.rising_day)
        peaks.rising = 0.0
    peaks.rising, peaks.rising_day = max(peaks.rising, min(height, 1e30)), day
    peaks.over_at = now + width


@kernel
def keep(peaks: Peaks, height: float, day: float) -> None:
    """It takes the place of the highest that is too old, or else of the lowest."""
    place = KEPT - 1
    for i in range(KEPT - 1, -1, -1):
        place = i if day - peaks.days[i] > LONGEST_DAYS else place
    if height < peaks.heights[place] and day - peaks.days[place] <= LONGEST_DAYS:
        return
    while place + 1 < KEPT and peaks.heights[place + 1] > height:
        place = _pull(peaks, place, place + 1)
    while place > 0 and peaks.heights[place - 1] <= height:
        place = _pull(peaks, place, place - 1)
    peaks.heights[place], peaks.days[place] = height, day


@inlined
def _pull(peaks: Peaks, free: int, neighbour: int) -> int:
    peaks.heights[free], peaks.days[free] = peaks.heights[neighbour], peaks.days[neighbour]
    return neighbour


@kernel
def usual_height(peaks: Peaks, since_day: float) -> float:
    """The height that the stream has made a habit of reaching, or 0."""
    highest, found = 0.0, 0
    for i in range(KEPT):
        if peaks.days[i] > since_day:
            highest, found = max(highest, peaks.heights[i]), found + 1
            if found == _HABIT:
                return min(highest, _TOWERS * peaks.heights[i])
    return 0.0


@inlined
def record_height(peaks: Peaks) -> float:
    """The highest, once the memory is full. Until then 0."""
    return peaks.heights[0] if peaks.heights[KEPT - 1] > 0 else 0.0


@inlined
def rescale(peaks: Peaks, factor: float) -> None:
    peaks.rising *= factor
    for i in range(KEPT):
        peaks.heights[i] *= factor
