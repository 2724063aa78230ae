"""Reading a config file."""

import tomllib
from pathlib import Path
from typing import Any

from .engine.definition import Definition, define
from .engine.events import check_name
from .errors import UserError
from .refusals import Refusal


def read_config(path: Path | None) -> dict[str, Definition]:
    if path is None:
        return {}
    try:
        document = lower_keys(tomllib.loads(read_text(path)))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None
    experiments = document.pop("experiments", {})
    how = "write each experiment as [experiments.NAME]"
    if document:
        raise UserError(f"{path}: unknown key {next(iter(document))!r}; {how}")
    if not isinstance(experiments, dict):
        raise UserError(f"{path}: {how}, with single brackets")
    return {name: _define(path, name, keys) for name, keys in experiments.items()}


def _define(path: Path, name: str, keys: Any) -> Definition:
    if not isinstance(keys, dict):
        raise UserError(
            f"{path}: {name!r} is no table; write each experiment as [experiments.NAME]"
        )
    try:
        check_name("experiment", name)
        keys = lower_keys(keys)
        if isinstance(metrics := keys.get("metrics"), dict):
            keys["metrics"] = {
                n: lower_keys(m) if type(m) is dict else m for n, m in metrics.items()
            }
        return define(keys)
    except (Refusal, ValueError) as error:
        raise UserError(f"{path}: [experiments.{name}]: {error}") from None


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    """Letter case does not matter in the keys of files that people type."""
    lowered = {key.strip().lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise ValueError(f"a key is written twice, in different letter case: {', '.join(table)}")
    return lowered
