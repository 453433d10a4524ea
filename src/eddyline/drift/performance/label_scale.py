"""A quantity's recent centre, and the error beyond which a row is only an outlier."""

import math

import numpy as np

from eddyline.base.arrays import Floats

#: Both come from this many of the latest labels, and from no fewer than `_FEWEST`.
_RECENT = 8192
_FEWEST = 30
#: They are worked out again after this many labels, or when the labels have doubled.
_REFRESH = 4096
#: Errors are capped where this share of the labels lies nearer to the median.
_CAPPED_FROM = 0.99
#: The cap moves only when it is out by this factor, so that its own noise isn't read as change.
_SLACK = 1.5


class LabelScale:
    #: Both are NaN until enough labels have come.
    centre: float
    cap: float
    #: Where most labels are one value, such as 0, no model beats that value by absolute error. So
    #: errors are then squared, and the centre is the capped mean in place of the median.
    is_squared: bool
    _recent: list[Floats]
    #: How many labels have come in all, and how many had when the two were worked out.
    _seen: int
    _used: int

    def __init__(self) -> None:
        self.centre = math.nan
        self.is_squared = False
        self.cap = math.nan
        self._recent = []
        self._seen = 0
        self._used = 0

    def add(self, labels: Floats) -> None:
        known = labels[~np.isnan(labels)]
        self._seen += len(known)
        self._recent.append(known[-_RECENT:])
        if len(self._recent) > 16:
            self._recent = [np.concatenate(self._recent)[-_RECENT:]]

    def refresh(self) -> None:
        """Call this between windows, so that batches don't matter."""
        if self._seen - self._used < min(max(self._used, _FEWEST), _REFRESH):
            return
        labels = np.concatenate(self._recent)[-_RECENT:]
        median = float(np.median(labels))
        distances = np.abs(labels - median)
        if self._used < _REFRESH // 4:
            self.is_squared = bool(np.mean(distances == 0) > 0.5)
        cap = float(np.quantile(distances, _CAPPED_FROM) or distances.max())
        is_settled = self._used >= _RECENT and self.cap / _SLACK < cap < self.cap * _SLACK
        if cap and not is_settled:
            self.cap = cap
        capped = np.clip(labels, median - cap, median + cap)
        self.centre = float(capped.mean()) if self.is_squared else median
        self._used = self._seen
