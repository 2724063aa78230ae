"""Changes of a definition: what one comes to, and what two definitions differ in."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct, ValidationError, convert

from ..refusals import Refusal
from .definition import Definition, define
from .events import Name

Keys = dict[str, Any]  # of a definition

_DEFAULTS = Definition.model_construct().model_dump()


class _ArmEdits(Struct):
    add_arms: list[Name] | None = None
    remove_arms: list[Name] | None = None


def configured(current: Definition | None, keys: Keys) -> Definition:
    """By the keys of a `configure` event."""
    try:
        edits = convert(keys, _ArmEdits)
    except ValidationError as error:
        raise Refusal(
            "bad_definition", f"`add_arms` and `remove_arms` take lists of names: {error}"
        ) from None
    keys = {key: value for key, value in keys.items() if key not in _ArmEdits.__struct_fields__}
    keys = current.model_dump() | keys if current else keys
    added, removed = (list(map(str, each or ())) for each in (edits.add_arms, edits.remove_arms))
    if added or removed:
        if both := sorted(set(added) & set(removed)):
            raise Refusal("bad_definition", f"{both[0]!r} is in both `add_arms` and `remove_arms`")
        if not isinstance(arms := keys.get("arms"), list | tuple):
            reason = (
                "`add_arms` and `remove_arms` need an experiment that exists and names its `arms`"
            )
            raise Refusal("bad_definition", reason)
        keys["arms"] = _edit_arms(list(map(str, arms)), added, removed)
    return define(keys)


def merged(current: Keys, edited: Keys, originals: Sequence[Keys]) -> Keys:
    """`current`, with only what `edited` has changed from each of the `originals`."""
    keys = dict(current)
    for key in edited | originals[0]:
        new: Any = edited.get(key)
        now: Any = current.get(key)
        olds: list[Any] = [original.get(key) for original in originals]
        if new in olds:
            continue
        has_parts = key != "split" and None not in (now, new, *olds)  # a split must add up
        if has_parts and key == "arms" and olds != [now]:
            keys[key] = _merged_arms(now, new, olds)
        elif has_parts and isinstance(new, dict):  # the metrics, or one of them
            keys[key] = merged(now, new, olds)
        else:
            keys[key] = new
    return {key: value for key, value in keys.items() if value is not None}


def _differences(old: Keys, new: Keys) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for key, value in new.items():
        if key == "arms" and value is not None:
            before, after = dict.fromkeys(old.get(key) or ()), dict.fromkeys(value)
            edits = {
                "added": [arm for arm in after if arm not in before],
                "removed": [arm for arm in before if arm not in after],
            }
            if any(edits.values()):
                changes[key] = edits
        elif value != old.get(key):
            changes[key] = {"from": old.get(key), "to": value}
    return changes


def changes_between(old: Definition | None, new: Definition) -> dict[str, Any]:
    """Each changed key's value `from` and `to`; and for `arms`, those `added` and `removed`. With
    no old definition, they are the changes from the defaults."""
    before = old.model_dump() if old else _DEFAULTS
    changes = _differences(before, new.model_dump())
    if not old and "mode" in changes:
        changes["mode"]["from"] = None
    if old and old.control_arm != new.control_arm:  # also where only the order of `arms` says so
        changes["control"] = {"from": old.control_arm, "to": new.control_arm}
    return changes


def _merged_arms(now: Sequence[str], new: Sequence[str], olds: list[Sequence[str]]) -> list[str]:
    known, common = set[str]().union(*olds), set(olds[0]).intersection(*olds)
    arms = _edit_arms(now, [arm for arm in new if arm not in known], common - set(new))
    if all(old[0] != new[0] for old in olds):  # the first is the default control
        arms.sort(key=lambda arm: arm != new[0])
    return arms


def _edit_arms(arms: Sequence[str], added: list[str], removed: Iterable[str]) -> list[str]:
    gone = set(removed)
    return [arm for arm in dict.fromkeys([*arms, *added]) if arm not in gone]
