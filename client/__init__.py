"""What an application needs to choose arms by itself. It imports no numba."""

from .allocation import Allocation, Choice, Chooser, NoEligibleArm
from .client import Client
from .weights import NoAllocation

__all__ = ["Allocation", "Choice", "Chooser", "Client", "NoAllocation", "NoEligibleArm"]
