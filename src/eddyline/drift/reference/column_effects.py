"""Every column's effect sizes in a window, against whichever period is its reference."""

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.drift.profiles.profile import ClosedWindow
from eddyline.drift.reference.effects import EFFECT, Sizing, fill_effects
from eddyline.drift.reference.expectation import Reference
from eddyline.drift.reference.histogram import TargetKind
from eddyline.drift.reference.targets import TestTargets

_FIELDS = len(EFFECT.names or ())


class ColumnEffects:
    """Made anew when a reference is fitted. A vector's are those of its furthest component."""

    def __init__(self, reference: Reference, targets: TestTargets) -> None:
        kinds = reference.binning.targets["kind"]
        is_text = set(np.flatnonzero(kinds == TargetKind.WORDS).tolist())
        texts = {targets.names[target] for target in is_text}
        sized = [t for t in targets.whole if t in is_text or targets.names[t] not in texts]
        names = [targets.names[target] for target in sized]
        self.names = tuple(dict.fromkeys(names))
        places = {name: place for place, name in enumerate(self.names)}
        self._places = np.array([places[name] for name in names], np.int64)

        channels = reference.binning.targets["channel"][sized]
        periods = np.where(reference.tested[sized], reference.period_of[sized], -1)
        self._by_period = []
        for period in np.unique(periods[periods >= 0]).tolist():
            rows = np.flatnonzero(periods == period)
            self._by_period.append((reference.periods[period], Sizing.of(channels[rows], rows)))
        self._undefined = np.full((len(sized), _FIELDS), np.nan)

    def of(self, now: ClosedWindow) -> Floats:
        """A row for each of `names`, with the fields of `EFFECT`; NaN where there are none."""
        sizes = self._undefined.copy()
        if now.profile.rows:
            window = now.profile.contents
            effects = sizes.ravel().view(EFFECT)
            for period, sizing in self._by_period:
                if before := period.at(now.phase):
                    fill_effects(window, before.contents, sizing, effects)
        if len(sizes) == len(self.names):
            return sizes
        furthest = np.full((len(self.names), _FIELDS), np.nan)
        np.fmax.at(furthest, self._places, sizes)
        return furthest
