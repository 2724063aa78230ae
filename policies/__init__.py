"""Bandit policies, each composed of a memory, an index and an exploration rule."""

from .catalog import POLICIES
from .policy import Policy, make_policy

__all__ = ["POLICIES", "Policy", "make_policy"]
