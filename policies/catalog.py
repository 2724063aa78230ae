"""Policies by name: each is a memory, an index and an exploration rule, with its tuning."""

import math
from collections.abc import Callable
from typing import Any

from ..detectors import BGLR
from ..detectors.spec import build, number, one_of, whole_number
from .recipe import Recipe
from .state import GLOBAL_RESTART, IN_TURN, KLUCB, LOCAL_RESTART

HORIZON = 1_000_000
CHANGES = 10

_RESTARTS = {"local": LOCAL_RESTART, "global": GLOBAL_RESTART}


def glr_klucb(
    arms: int, horizon: float, changes: float, restart: str = "global", alpha0: float = 0.05
) -> Recipe:
    memory = _RESTARTS[one_of("restart", restart, _RESTARTS)]
    horizon = whole_number("horizon", horizon, 2, 10**15)
    changes = number("changes", changes, 1, horizon) * (arms if restart == "local" else 1)
    alpha = number("alpha0", alpha0, 0) * math.sqrt(changes * math.log(horizon) / horizon)
    core = {"memory": memory, "index": KLUCB, "scale": 1, "exploration": IN_TURN}
    return Recipe(core | {"explore": min(1, alpha)}, BGLR(1 / math.sqrt(changes * horizon)))


def auto(arms: int) -> Recipe:
    return Recipe(glr_klucb(arms, HORIZON, CHANGES).core, BGLR())


POLICIES: dict[str, Callable[..., Recipe]] = {"auto": auto, "glr-klucb": glr_klucb}


def make_recipe(spec: str, arms: int, options: dict[str, Any], **defaults: Any) -> Recipe:
    defaults = {"arms": arms, "horizon": HORIZON, "changes": CHANGES} | defaults
    return build("policy", POLICIES, spec, options, defaults)
