"""Reading a file of events: one JSON object a line, or one array of them."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import BinaryIO

from ..service.engine.records import Batch
from ..service.errors import UserError
from ..service.web.body import split_events


def read_events(file: BinaryIO, name: str) -> Iterator[Batch]:
    """Empty lines are passed over. The case of the keys matters, as it does in Kafka."""
    start = file.read(4096).removeprefix(BOM_UTF8).lstrip()
    if b"\0" in start[:4]:
        raise UserError(f"{name} is not UTF-8 text; save it as UTF-8")
    file.seek(0)
    if start.startswith(b"[") and start[1:].lstrip().startswith(b"{"):
        events = split_events(file.read())
        yield Batch(events, None, list(range(len(events))), "index")
        return
    seen = 0
    while block := file.read(1 << 20) + file.readline():
        lines = (block if seen else block.removeprefix(BOM_UTF8)).splitlines()
        numbered = {seen + n: event for n, line in enumerate(lines, 1) if (event := line.strip())}
        seen += len(lines)
        yield Batch(list(numbered.values()), None, list(numbered))
