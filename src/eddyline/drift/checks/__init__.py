"""Signals that need no statistics: a value that should never occur is an alarm, however rare.

To add one, subclass `Check` in a file of its own and list it here.
"""

from eddyline.drift.checks.check import Breach, Check
from eddyline.drift.checks.placeholders import Placeholders
from eddyline.drift.checks.rules import BrokenRules

CHECKS: tuple[type[Check], ...] = (BrokenRules, Placeholders)

__all__ = ["CHECKS", "Breach", "Check"]
