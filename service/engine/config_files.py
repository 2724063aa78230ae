"""What a config file changes at a start: only what was edited in it since the last."""

import math
from collections.abc import Collection
from hashlib import sha256
from typing import NamedTuple

from msgspec import Struct

from .definition import Definition, define
from .edits import merged

_REMEMBERED_APPLIES = 8


class Origin(NamedTuple):
    """Where a process has its config file from."""

    path: str = ""
    read_at: float | None = None  # only where several processes may have different files


NO_ORIGIN = Origin()


class Applied(Struct, array_like=True, gc=False):
    """What `driftarm apply` has sent."""

    definition: str
    path: str
    ts: float


class FileState(Struct, gc=False):
    """What config files have said of one experiment. Definitions are kept as JSON."""

    definition: str | None = None  # in the service's own file
    read_at: float = 0.0  # by the latest process that has had that file
    applied: list[Applied] = []  # since then

    def is_newer_than(self, origin: Origin) -> bool:
        """As it is for an old worker in a rolling deploy."""
        return origin.read_at is not None and origin.read_at < self.read_at

    def note_applied(self, definition: Definition, path: str, ts: float) -> None:
        self.applied = [*self.applied, Applied(text_of(definition), path, ts)][
            -_REMEMBERED_APPLIES:
        ]

    def originals(self, origin: Origin) -> list[str]:
        """What a file may have been edited from. If it was itself applied, that is known."""
        for each in reversed(self.applied):
            if each.path == origin.path and each.ts < (origin.read_at or math.inf):
                return [each.definition]
        return list(filter(None, [self.definition, *(each.definition for each in self.applied)]))


def text_of(definition: Definition) -> str:
    return definition.model_dump_json(exclude_defaults=True)


def edited(texts: list[str], file: Definition, current: Definition | None) -> Definition | None:
    """The definition that a file leads to, or None if it is one of these originals."""
    if text_of(file) in texts:
        return None
    if not (current and texts):
        return file
    dumps = [Definition.model_validate_json(text).model_dump() for text in texts]
    return define(merged(current.model_dump(), file.model_dump(), dumps))


def edited_since_0_1(
    fingerprints: list[str], file: Definition, current: Definition | None, seen: Collection[str]
) -> Definition | None:
    """The same for state from 0.1.0, which kept only the files' fingerprints. If events have
    changed the experiment, the edits cannot be told, so no arm is removed and none that it has
    `seen` returns."""
    if is_among(file, fingerprints):
        return None
    if not current or is_among(current, fingerprints[-1:]):
        return file
    keys = file.model_dump(exclude_unset=True)
    if current.arms and file.arms:
        keys["arms"] = [*current.arms, *(arm for arm in file.arms if arm not in seen)]
    return current.changed(keys)


def is_among(definition: Definition, fingerprints: list[str]) -> bool:
    return sha256(text_of(definition).encode()).hexdigest()[:16] in fingerprints
