"""The name of a series' stream."""

import json
import re
from collections.abc import Mapping

from xxhash import xxh3_64_hexdigest

from .. import limits

_WITHOUT_LABELS = "value"  # every other name holds a `=`
_NEEDS_QUOTES = re.compile(r'[,="\x00-\x1f\x7f-\x9f]')


def stream_name(labels: Mapping[str, str]) -> str:
    """As `region=eu,service=api`. Stored monitors know their streams by it, so it must not change.

    The metric's name is left out, as it is when PromQL matches two series.
    """
    pairs = sorted(pair for pair in labels.items() if pair[0] != "__name__")
    name = ",".join(f"{_quoted(label)}={_quoted(value)}" for label, value in pairs)
    if len(name) > limits.NAME_LENGTH:
        suffix = "~" + xxh3_64_hexdigest(name.encode())
        return name[: limits.NAME_LENGTH - len(suffix)] + suffix
    return name or _WITHOUT_LABELS


def _quoted(text: str) -> str:
    return json.dumps(text) if _NEEDS_QUOTES.search(text) else text
