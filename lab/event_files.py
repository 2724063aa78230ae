"""Reading a file of events, one JSON object a line."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import BinaryIO

from ..service.engine.records import Batch


def read_events(file: BinaryIO) -> Iterator[Batch]:
    """Empty lines are passed over."""
    seen = 0
    while lines := file.readlines(1 << 20):
        if not seen:
            lines[0] = lines[0].removeprefix(BOM_UTF8)
        events = {seen + n: event for n, line in enumerate(lines, 1) if (event := line.strip())}
        seen += len(lines)
        yield Batch(list(events.values()), None, list(events))
