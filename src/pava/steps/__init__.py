"""Step dialects and cuts. Workers import this package, so it needs nothing heavier than msgspec."""

from pava.steps.dialects import NAMES, Dialect
from pava.steps.model import Call, Message, Step, Trajectory
from pava.steps.reading import Measure, cut, measure, read

__all__ = [
    "NAMES",
    "Call",
    "Dialect",
    "Measure",
    "Message",
    "Step",
    "Trajectory",
    "cut",
    "measure",
    "read",
]
