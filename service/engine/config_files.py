"""What a config file changes at a start: only what was edited in it since the last."""

from collections.abc import Collection
from hashlib import sha256

from msgspec import Struct

from .definition import Definition, define
from .edits import merged


class FileState(Struct, gc=False):
    """What config files have said of one experiment. Definitions are kept as JSON."""

    definition: str | None = None  # in the service's own file
    read_at: float = 0.0  # by the latest process that has had that file
    applied: str | None = None  # by `driftarm apply`, since then


def text_of(definition: Definition) -> str:
    return definition.model_dump_json(exclude_defaults=True)


def edited(state: FileState, file: Definition, current: Definition | None) -> Definition | None:
    """The definition that a file leads to, or None if it has no edit."""
    known = [text for text in (state.definition, state.applied) if text]
    originals = list(map(Definition.model_validate_json, known))
    if any(text_of(original) == text_of(file) for original in originals):
        return None
    if not (current and originals):
        return file
    dumps = [original.model_dump() for original in originals]
    return define(merged(current.model_dump(), file.model_dump(), dumps))


def edited_since_0_1(
    fingerprints: list[str], file: Definition, current: Definition | None, seen: Collection[str]
) -> Definition | None:
    """The same for state from 0.1.0, which kept only the files' fingerprints. If events have
    changed the experiment, the edits cannot be told, so no arm is removed and none that it has
    `seen` returns."""
    if is_among(file, fingerprints):
        return None
    if not current or is_among(current, fingerprints):
        return file
    keys = file.model_dump(exclude_unset=True)
    if current.arms and file.arms:
        keys["arms"] = [*current.arms, *(arm for arm in file.arms if arm not in seen)]
    return current.changed(keys)


def is_among(definition: Definition, fingerprints: list[str]) -> bool:
    return sha256(text_of(definition).encode()).hexdigest()[:16] in fingerprints
