"""Numbers that stand for "unknown", such as an age of -999. They may be too rare to move a test."""

import math
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from eddyline.drift.checks.check import Breach, Check
from eddyline.drift.phrases import figures, rows_among
from eddyline.drift.profiles.keys import numbers_of
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.drift.reference.expectation import Reference
from eddyline.drift.reference.histogram import TargetKind
from eddyline.drift.reference.recent_windows import RecentWindows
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

    def __init__(self, reference: Reference, targets: TestTargets, recent: RecentWindows) -> None:
        super().__init__(reference, targets, recent)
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
        self._channels = laid["channel"].take(self._watched)
        self._least = laid["least"].take(self._watched)
        self._most = laid["most"].take(self._watched)
        ranges = self._most - self._least
        self._ranges = np.where(ranges > 0, ranges, np.maximum(np.abs(self._most), 1))
        self._lowest = self._least - _APART * self._ranges
        self._highest = self._most + _APART * self._ranges

    def suspects(self, windows: ProfileStack) -> NDArray[np.bool_]:
        too_low, too_high = self._beyond(windows)
        return np.count_nonzero(too_low | too_high, axis=1) > 0

    def breaches(self, now: ProfileStack) -> Iterator[Breach]:
        for side, is_beyond in zip(("least", "most"), self._beyond(now), strict=True):
            for index in is_beyond[0].nonzero()[0].tolist():
                if breach := self._breach(index, side, now):
                    yield breach

    def _beyond(self, windows: ProfileStack) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """By window and watched column: whether its least is too low, and its greatest too high."""
        totals = windows.totals.take(self._channels, axis=1)
        has_values = totals["present"] > 0
        too_low = totals["least"] < self._lowest
        too_high = totals["most"] > self._highest
        return has_values & too_low, has_values & too_high

    def _breach(self, index: int, side: str, now: ProfileStack) -> Breach | None:
        target = self._watched[index]
        value = float(now.totals[side][0, self._channels[index]])
        needed = self._rows_needed(index, value, now)
        if needed == math.inf:
            return None
        windows = self.column(target, now, earlier=self.reference.calendar.quiet_windows)
        totals = windows.totals[:, 0]
        counts = totals[f"{side}_rows"] * (totals[side] == value)
        if counts.sum() < needed:
            return None
        since = windows[counts.nonzero()[0][0] :]
        found = rows_among(counts.sum(), since.rows.sum())
        low, high = figures(self._least[index], self._most[index])
        words = f"{value:.12g} in {found}, where values ran from {low} to {high}"
        rows = float(counts.sum())
        return Breach(target, "placeholder", rows, needed - 1, words, since.first)

    def _rows_needed(self, index: int, value: float, now: ProfileStack) -> float:
        """How many rows must have a value, for it to be a placeholder."""
        edge = min(max(value, self._least[index]), self._most[index])
        numbers = numbers_of(now.items.of(self._channels[index]).keys)
        ways = (numbers - edge) / (value - edge)  # 0 at the edge of the range, and 1 at the value
        if np.any((ways > 0.5) & (ways < 1)):
            return math.inf  # others have gone most of the way too, so the column has moved
        is_far = abs(value - edge) >= _FAR * self._ranges[index]
        if _CODES.fullmatch(f"{value:.12g}"):
            return 1 if is_far else _ROWS_OF_A_CODE_APART
        has_usual_values = np.any(ways <= 0)
        return _ROWS_OF_ANY_FAR if is_far and has_usual_values else math.inf
