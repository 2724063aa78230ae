"""Brings the state of a released format up to the current one, a format at a time.

A migration works on plain data, and imports none of the program's records. So it stays right
when those change.
"""

from collections.abc import Callable, Iterable, Mapping

from . import format_1

FORMAT = 2

Blobs = Iterable[tuple[str, bytes]]

#: Each takes the blobs of its format, and gives those of the next.
_MIGRATIONS: dict[int, Callable[[Mapping[str, bytes]], Blobs]] = {1: format_1.upgrade}


def migrate(stored: Mapping[str, bytes], version: int) -> Blobs:
    for step in range(version, FORMAT - 1):
        stored = dict(_MIGRATIONS[step](stored))
    return _MIGRATIONS[FORMAT - 1](stored)
