"""Profiles, references, signals, incidents and error detectors."""

from eddyline.drift.detectors.adwin import ADWIN
from eddyline.drift.detectors.cusum import CUSUM
from eddyline.drift.detectors.ddm import DDM
from eddyline.drift.detectors.page_hinkley import PageHinkley

__all__ = ["ADWIN", "CUSUM", "DDM", "PageHinkley"]
