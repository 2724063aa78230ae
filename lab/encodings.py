"""Turning a file's bytes into text. chardet names the encoding."""

import codecs
import shutil
from pathlib import Path

import chardet

from ..service.errors import UserError

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# A table has too few words to tell code pages apart. Given more, chardet misreads Western names.
UNICODE_OR_WESTERN = (*UNICODE, "cp1252")
_SAMPLE_BYTES = 8 << 20


def encoding_of(path: Path, candidates: tuple[str, ...]) -> str:
    """The name of its codec. UTF-8 if no candidate fits, so that reading it shows the fault."""
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES + 1)
    found = chardet.detect(
        sample, max_bytes=_SAMPLE_BYTES, include_encodings=candidates, no_match_encoding="utf-8"
    )
    return codec_named(found["encoding"] or "utf-8")


def codec_named(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except LookupError, ValueError:
        raise UserError(f"unknown encoding {encoding!r}; an example is cp1251") from None
    name = codecs.lookup(encoding).name
    return "utf-8" if name == "ascii" else name


def copy_as_utf8(path: Path, encoding: str, copy: Path) -> Path:
    """With no byte-order mark, and with one kind of line end."""
    with path.open(encoding=encoding) as source, copy.open("w", encoding="utf-8") as target:
        target.write(source.read(1).removeprefix("\ufeff"))
        shutil.copyfileobj(source, target, 1 << 20)
    return copy
