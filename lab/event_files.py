"""Reading a file of events: one JSON object a line, or one array of them."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from ..service.engine.records import Batch
from ..service.errors import UserError
from ..service.web.body import split_events
from .encodings import UNICODE, codec_named, copy_as_utf8, encoding_of

# Inside a JSON string the quotes would have backslashes, so this matches only keys.
_NUMBER_AS_TEXT = re.compile(
    rb'("(?:reward|trials|propensity|version)"[ \t]*:[ \t]*)'
    rb'" *(?:\+(?=\d))?(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false) *"'
)


@contextmanager
def in_utf8(path: Path, name: str, encoding: str | None) -> Iterator[Path]:
    """The file, or a copy if it is not UTF-8. In UTF-8, a faulty byte spoils only its own event."""
    with TemporaryDirectory() as folder:
        try:
            encoding = codec_named(encoding) if encoding else encoding_of(path, UNICODE)
            if not encoding.startswith("utf-8"):
                path = copy_as_utf8(path, encoding, Path(folder) / "events")
        except UnicodeError:
            raise UserError(f"{name} is not text in {encoding}; save it as UTF-8") from None
        except OSError as error:
            raise UserError(f"cannot read {name}: {error.strerror}") from None
        yield path


def _with_numbers(events: bytes) -> bytes:
    return _NUMBER_AS_TEXT.sub(rb"\1\2", events)


def read_events(file: BinaryIO) -> Iterator[Batch]:
    """Empty lines are passed over. The case of the keys matters, as it does in Kafka."""
    start = file.read(4096).removeprefix(BOM_UTF8).lstrip()
    file.seek(0)
    if start.startswith(b"[") and start[1:].lstrip().startswith(b"{"):
        events = split_events(_with_numbers(file.read()))
        yield Batch(events, None, list(range(len(events))), "index")
        return
    seen = 0
    while block := file.read(1 << 20) + file.readline():
        lines = _with_numbers(block if seen else block.removeprefix(BOM_UTF8)).splitlines()
        numbered = {seen + n: event for n, line in enumerate(lines, 1) if (event := line.strip())}
        seen += len(lines)
        yield Batch(list(numbered.values()), None, list(numbered))
