"""The depth of JSON that a parser cannot be asked about: too deep for it, or broken."""

import re
from collections.abc import Iterator

_TOKENS = re.compile(rb'"(?:[^"\\]|\\.)*+"?|([\[{]+)|([\]}]+)|,', re.DOTALL)


def depths(raw: bytes) -> Iterator[tuple[re.Match[bytes], int]]:
    """Each string, comma and run of brackets, with the depth after it."""
    depth = 0
    for token in _TOKENS.finditer(raw):
        opened, closed = token.groups(b"")
        depth += len(opened) - len(closed)
        yield token, depth
