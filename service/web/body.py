"""Cutting a request's body into events, so that a bad one spoils no other."""

import re
from codecs import BOM_UTF8

from msgspec import DecodeError, Raw, json

_TOKENS = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[\[{]+|[\]}]+|,', re.DOTALL)


def split_events(body: bytes) -> list[bytes]:
    """From an object, an array or JSON Lines."""
    body = body.removeprefix(BOM_UTF8).strip()
    is_array = body.startswith(b"[")
    try:
        parts = json.decode(body, type=list[Raw]) if is_array else [json.decode(body, type=Raw)]
        return list(map(bytes, parts))
    except (DecodeError, RecursionError):
        lines = [line for line in body.splitlines() if line.strip()]
        if lines and lines[0].strip() == b"{":  # one object over many lines
            return [body]
        return (is_array and _split_broken_array(body)) or lines or [body]


def _split_broken_array(body: bytes) -> list[bytes]:
    """For an array that holds something unreadable, such as NaN. Empty if it is no one array."""
    elements, start, depth = [], 1, 0
    for token in _TOKENS.finditer(body):
        first, length = body[token.start()], token.end() - token.start()
        if first in b"[{":
            depth += length
        elif first in b"]}":
            depth -= length
            if depth <= 0:
                whole = depth == 0 and token.end() == len(body)
                return [*elements, body[start:-1]] if whole else []
        elif first in b"," and depth == 1:
            elements.append(body[start : token.start()])
            start = token.end()
    return []
