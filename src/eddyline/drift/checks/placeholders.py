"""Numbers that stand for "unknown", such as an age of -999. They may be too rare to move a test."""

import math
import re
from collections.abc import Iterator

import numpy as np

from eddyline.drift.checks.check import Breach, Check
from eddyline.drift.phrases import figures, rows_among
from eddyline.drift.profiles.keys import numbers_of
from eddyline.drift.profiles.profile import ClosedWindow
from eddyline.drift.profiles.totals import padded_totals
from eddyline.drift.reference.expectation import Reference
from eddyline.drift.reference.histogram import TargetKind
from eddyline.drift.reference.targets import TestTargets

#: A value is apart from the reference, and far from it, by so many times the reference's range.
_APART = 0.15
_FAR = 2.0
#: The rows that one value needs, within a cycle. A heavy tail goes far too, but never repeats.
_ROWS_OF_ANY_FAR = 4
_ROWS_OF_A_CODE_APART = 3
#: A range says little until it comes from so many rows.
_FEWEST_REFERENCE_ROWS = 100

#: What programs write for "unknown": 0, -1, all nines, or the limit of an integer type.
_CODES = re.compile(r"0|-1|-9|-?9{2,}(\.9+|8)?|-?(255|32767|32768|65535|214748364[78]|4294967295)")


class Placeholders(Check):
    """A column's least or greatest value, if it stands alone beyond all that the reference saw."""

    def __init__(self, reference: Reference, targets: TestTargets) -> None:
        super().__init__(reference, targets)
        laid = reference.binning.targets
        is_known = reference.tested & (reference.tests.norms["total"] >= _FEWEST_REFERENCE_ROWS)
        is_known &= (laid["kind"] == TargetKind.NUMBER) & (laid["edge_count"] > 0)
        layout = targets.layout
        self._watched = [
            target
            for target, channel in targets.whole.items()
            if is_known[target] and layout.sources[channel.source].what != "component"
            if channel.column not in layout.value_names
        ]
        laid = laid[self._watched]
        self._channels = laid["channel"].copy()
        self._least = laid["least"].copy()
        self._most = laid["most"].copy()
        ranges = self._most - self._least
        self._ranges = np.where(ranges > 0, ranges, np.maximum(np.abs(self._most), 1))
        self._lowest = self._least - _APART * self._ranges
        self._highest = self._most + _APART * self._ranges

    def breaches(self, now: ClosedWindow, earlier: list[ClosedWindow]) -> Iterator[Breach]:
        if not self._watched:
            return
        totals = padded_totals(now.profile.totals, self.targets.layout_size, rows=0)
        too_low = totals["least"][self._channels] < self._lowest
        too_high = totals["most"][self._channels] > self._highest
        for index in (too_low | too_high).nonzero()[0].tolist():
            for side, is_beyond in (("least", too_low[index]), ("most", too_high[index])):
                if is_beyond and (breach := self._breach(index, side, now, earlier)):
                    yield breach

    def _breach(
        self, index: int, side: str, now: ClosedWindow, earlier: list[ClosedWindow]
    ) -> Breach | None:
        target = self._watched[index]
        if not self.totals(now, target)["present"]:
            return None
        value = float(self.totals(now, target)[side])
        needed = self._rows_needed(index, value, now)
        if needed == math.inf:
            return None
        windows = [*earlier[-self.reference.calendar.quiet_windows :], now]
        totals = (self.totals(window, target) for window in windows)
        counts = np.array([held[f"{side}_rows"] * (held[side] == value) for held in totals])
        if counts.sum() < needed:
            return None
        since = windows[counts.nonzero()[0][0] :]
        found = rows_among(counts.sum(), sum(window.profile.rows for window in since))
        low, high = figures(self._least[index], self._most[index])
        words = f"{value:.12g} in {found}, where values ran from {low} to {high}"
        rows = float(counts.sum())
        return Breach(target, "placeholder", rows, needed - 1, words, since[0].window)

    def _rows_needed(self, index: int, value: float, now: ClosedWindow) -> float:
        """How many rows must have a value, for it to be a placeholder."""
        edge = min(max(value, self._least[index]), self._most[index])
        numbers = numbers_of(now.profile.items.of(self._channels[index]).keys)
        ways = (numbers - edge) / (value - edge)  # 0 at the edge of the range, and 1 at the value
        if np.any((ways > 0.5) & (ways < 1)):
            return math.inf  # others have gone most of the way too, so the column has moved
        is_far = abs(value - edge) >= _FAR * self._ranges[index]
        if _CODES.fullmatch(f"{value:.12g}"):
            return 1 if is_far else _ROWS_OF_A_CODE_APART
        has_usual_values = np.any(ways <= 0)
        return _ROWS_OF_ANY_FAR if is_far and has_usual_values else math.inf
