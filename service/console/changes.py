"""Entries of a history, in words."""

from typing import Any

from msgspec import json


def describe_entry(entry: dict[str, Any]) -> str:
    changes = "; ".join(describe_changes(entry["changes"]))
    return changes or " ".join(filter(None, (entry["type"], entry["arm"])))


def describe_changes(changes: dict[str, Any]) -> list[str]:
    lines = []
    for key, sides in changes.items():
        if "to" in sides:
            before, after = (json.encode(sides[side]).decode() for side in ("from", "to"))
            lines.append(f"{key}: {before} → {after}")
        else:
            lines += [f"arms {side}: {', '.join(arms)}" for side, arms in sides.items() if arms]
    return lines
