"""Every column's effect sizes in some windows, against whichever period is its reference."""

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.drift.reference.effects import EFFECT, Compared, effect_sizes
from eddyline.drift.reference.expectation import Reference
from eddyline.drift.reference.histogram import TargetKind
from eddyline.drift.reference.targets import TestTargets

_FIELDS = len(EFFECT.names or ())


class ColumnEffects:
    """Made anew when a reference is fitted. A vector's are those of its furthest component."""

    def __init__(
        self, reference: Reference, targets: TestTargets, rebuilding: tuple[str, ...]
    ) -> None:
        laid = reference.binning.targets
        is_text = set(np.flatnonzero(laid["kind"] == TargetKind.WORDS).tolist())
        left_out = {*rebuilding, *(targets.names[target] for target in is_text)}
        periods = np.where(reference.tested, reference.period_of, -1).tolist()
        of_period: dict[int, list[int]] = {}
        for target in targets.whole:
            name = targets.names[target]
            is_sized = name not in left_out or (target in is_text and name not in rebuilding)
            if is_sized and periods[target] >= 0:
                of_period.setdefault(periods[target], []).append(target)
        self._columns = len(targets.distinct_names)
        self._by_period = []
        for index, sized in of_period.items():
            period = reference.periods[index]
            channels = laid["channel"][sized]
            parts = (period, channels, period.places_of(channels), targets.places[sized].tolist())
            self._by_period.append(parts)

    def of(self, windows: ProfileStack) -> Floats:
        """By window, column and field of `EFFECT`; NaN where there are none."""
        sizes = np.full((len(windows), self._columns, _FIELDS), np.nan)
        starts = np.arange(len(windows))[:, None] * windows.width
        for period, channels, places, columns in self._by_period:
            pools = period.pools
            pool = period.of_phase[windows.places["phase"]][:, None]
            chosen = np.where((pool >= 0) & (places >= 0), pool * pools.width + places, -1)
            ours = Compared(windows.totals.ravel(), windows.items, (starts + channels).ravel())
            theirs = Compared(pools.totals.ravel(), pools.items, chosen.ravel())
            found = effect_sizes(ours, theirs).view(float).reshape(len(windows), -1, _FIELDS)
            for place, column in enumerate(columns):
                np.fmax(sizes[:, column], found[:, place], out=sizes[:, column])
        return sizes
