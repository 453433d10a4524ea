"""Rows that break a `--rule`."""

from collections.abc import Iterator

from eddyline.drift.checks.check import Breach, Check
from eddyline.drift.phrases import rows_among
from eddyline.drift.profiles.profile import ClosedWindow
from eddyline.drift.profiles.rules import BROKEN


class BrokenRules(Check):
    """One row is enough, from the first window on."""

    def breaches(self, now: ClosedWindow, earlier: list[ClosedWindow]) -> Iterator[Breach]:
        for target in self.targets.rules:
            channel = self.reference.binning.targets["channel"][target]
            keys, weights = now.profile.items.of(channel)
            broken = float(weights[keys == BROKEN].sum())
            if broken and self.targets.columns(target):
                words = f"broken by {rows_among(broken, now.profile.rows)}"
                yield Breach(target, "rule", broken, 0, words, now.window)
