"""Summaries of one column in fixed memory."""

from eddyline.sketches.count_min import CountMin
from eddyline.sketches.hyperloglog import HyperLogLog
from eddyline.sketches.kll import KLL
from eddyline.sketches.moments import Moments
from eddyline.sketches.space_saving import SpaceSaving

__all__ = ["KLL", "CountMin", "HyperLogLog", "Moments", "SpaceSaving"]
