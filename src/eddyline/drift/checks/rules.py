"""Rows that break a `--rule`."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from eddyline.drift.checks.check import Breach, Check
from eddyline.drift.phrases import rows_among
from eddyline.drift.profiles.rules import BROKEN
from eddyline.drift.profiles.stack import ProfileStack


class BrokenRules(Check):
    """One row is enough, from the first window on."""

    def suspects(self, windows: ProfileStack) -> NDArray[np.bool_]:
        is_broken = np.zeros(len(windows), bool)
        for target in self.targets.rules:
            items = self.column(target, windows).items
            is_broken[np.arange(len(windows)).repeat(items.lengths)[items.keys == BROKEN]] = True
        return is_broken

    def breaches(self, now: ProfileStack) -> Iterator[Breach]:
        for target in self.targets.rules:
            _, keys, weights = self.column(target, now).items
            broken = float(weights[keys == BROKEN].sum())
            if broken and self.targets.columns(target):
                words = f"broken by {rows_among(broken, now.rows.item())}"
                yield Breach(target, "rule", broken, 0, words, now.first)
