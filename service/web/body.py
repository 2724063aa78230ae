"""Cutting a request's body into events, so that a bad one spoils no other."""

from codecs import BOM_UTF8

from msgspec import DecodeError, Raw, json

from ..engine.nesting import depths


def split_events(body: bytes) -> list[bytes]:
    """From an object, an array or JSON Lines."""
    body = body.removeprefix(BOM_UTF8).strip()
    is_array = body.startswith(b"[")
    try:
        parts = json.decode(body, type=list[Raw]) if is_array else [json.decode(body, type=Raw)]
        return list(map(bytes, parts))
    except DecodeError, RecursionError:
        lines = [line for line in body.splitlines() if line.strip()]
        if lines and lines[0].strip() == b"{":  # one object over many lines
            return [body]
        return (is_array and _split_broken_array(body)) or lines or [body]


def _split_broken_array(body: bytes) -> list[bytes]:
    """For an array that holds something unreadable, such as NaN. Empty if it is no one array."""
    elements, start = [], 1
    for token, depth in depths(body):
        if depth <= 0:
            whole = depth == 0 and token.end() == len(body)
            return [*elements, body[start:-1]] if whole else []
        if depth == 1 and token[0] == b",":
            elements.append(body[start : token.start()])
            start = token.end()
    return []
