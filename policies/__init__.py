"""Bandit policies: `auto`, and the published ones.

Other parts use `recommender.Recommender` from Python, and the kernels of `step` and `bandit`.
"""

from .catalog import POLICIES
from .policy import Policy, make_policy

__all__ = ["POLICIES", "Policy", "make_policy"]
