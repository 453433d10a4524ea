"""A change in plain words, and the shares that show it."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import compress, pairwise

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.drift.incidents.records import Effect, Evidence, Signal
from eddyline.drift.profiles.keys import Keys, numbers_of
from eddyline.drift.profiles.layout import PREDICTED
from eddyline.drift.profiles.profile import Total, pooled
from eddyline.drift.reference.binning import Binning
from eddyline.drift.reference.effects import effect_sizes
from eddyline.drift.reference.expectation import Change
from eddyline.drift.reference.histogram import (
    ABSENT,
    CELLS,
    CHANNEL,
    EDGES,
    FEW_VALUES,
    GROUPS,
    KIND,
    NEW,
    PRESENT,
    ROWS,
    SIZE,
    SQUARES,
    SUM,
    VARIETY,
    Kind,
)
from eddyline.drift.reference.statistics import Statistic, correlation, rake
from eddyline.drift.reference.targets import TestTargets
from eddyline.drift.reference.thresholds import STATISTIC, THRESHOLD, VALUE

#: Bins by name, and each one's share before and after.
Shares = tuple[list[str], Floats, Floats]

_OF_NEW_VALUES = (Statistic.NEW_SHARE, Statistic.NEW_VALUES)


def percent(share: float) -> str:
    """
    >>> [percent(share) for share in (0, 0.058, 0.25, 0.00031, 0.997)]
    ['0', '5.8%', '25%', '0.031%', '99.7%']
    """
    digits = 3 if 0.95 < share < 1 else 2
    return f"{float(f'{100 * share:.{digits}g}'):g}%" if share >= 1e-6 else "0"


def moved(before: float, after: float) -> str:
    return f"{'rose' if after > before else 'fell'} from {percent(before)} to {percent(after)}"


def figures(*numbers: float) -> list[str]:
    """Numbers with three digits, or as many more as it takes to tell them apart.

    >>> figures(1039.91, 1143.9), figures(0.50001, 0.50004)
    (['1,040', '1,144'], ['0.50001', '0.50004'])
    """
    for digits in range(3, 18):
        texts = [
            f"{n:,.0f}" if 10 ** (digits - 1) <= abs(n) < 1e15 else f"{n:,.{digits}g}"
            for n in numbers
        ]
        if len(set(texts)) == len(set(numbers)):
            break
    return texts


class Account:
    """Tells how one subject changed."""

    def __init__(self, subject: int, change: Change, grid: Binning, subjects: TestTargets) -> None:
        self.subject, self.grid, self.subjects = subject, grid, subjects
        self.seen, self.due = change.seen, change.due
        self.profiles = [window.profile for window in change.windows]
        self.kind, self.channel, self.used = grid.subjects[subject, [KIND, CHANNEL, EDGES]]
        #: A band's words are kept by the first subject of its channel.
        self.keeper = int(np.argmax(grid.subjects[:, CHANNEL] == self.channel))
        self.comparable = self.kind < Kind.PAIR and self.seen[SIZE] > 0 and self.due[SIZE] > 0

    def signal(self, finding: Floats) -> Signal:
        statistic = Statistic(int(finding[STATISTIC]))
        scale = 0.5 if statistic == Statistic.KS else 1
        value, threshold = (scale * math.sqrt(finding[part]) for part in (VALUE, THRESHOLD))
        columns = self.subjects.columns(self.subject)
        if any(channel.gate > PREDICTED for channel in self.subjects.channels[self.subject]):
            columns.append(str(self.subjects.layout.segment))
        detail = f"{self.subjects.title(self.subject)}: {'; '.join(self._clauses(statistic))}"
        effect = self._effect() if self.comparable else ()
        return Signal(tuple(columns), statistic.name.lower(), value, threshold, detail, *effect)

    def evidence(self) -> Evidence | None:
        if self.kind == Kind.RATE or self.kind >= Kind.PAIR:
            return None
        names, *sides = self._ranges() if self.kind == Kind.NUMBER else self._values()
        absent = [tally[ABSENT] / tally[ROWS] for tally in (self.due, self.seen)]
        before, after = (np.append(s * (1 - a), a) for s, a in zip(sides, absent, strict=True))
        shown = before + after > 1e-6
        bins = tuple(compress([*names, "(missing)"], shown))
        title = self.subjects.title(self.subject)
        return Evidence(title, bins, tuple(before[shown].tolist()), tuple(after[shown].tolist()))

    def _effect(self) -> Effect:
        grid, one, sizes = self.grid, slice(self.subject, self.subject + 1), np.empty((1, 3))
        seen, due = (tally[None].astype(np.float32) for tally in (self.seen, self.due))
        only = np.zeros(1, np.int64)
        effect_sizes(grid.subjects[one], grid.edges[one], grid.frames[one], only, seen, due, sizes)
        return Effect.of(sizes[0].tolist())

    def _clauses(self, statistic: Statistic) -> Iterator[str]:
        seen, due = self.seen, self.due
        if self.kind == Kind.RATE:
            now = {0: "no events", 1: "1 event"}.get(round(seen[0]), f"{seen[0]:,.0f} events")
            yield f"{now} where about {due[0]:,.0f} are usual"
            return
        if self.kind >= Kind.PAIR:
            yield self._dependence()
            return
        before, after = due[ABSENT] / due[ROWS], seen[ABSENT] / seen[ROWS]
        missing = statistic == Statistic.MISSING_SHARE or not self.comparable
        if missing or abs(after - before) > 0.05:
            event = "appeared; " if not due[PRESENT] else "" if seen[PRESENT] else "vanished; "
            yield f"{event}missing values {moved(before, after)}"
        if not missing:
            yield from self._numbers() if self.kind == Kind.NUMBER else self._categories(statistic)

    def _dependence(self) -> str:
        raked = np.empty(CELLS)
        rake(self.seen, self.due, raked)
        before: float = correlation(raked)
        after: float = correlation(self.seen)
        if self.kind == Kind.NUMBER_PAIR and abs(after - before) >= 0.1:
            return f"rank correlation went from {before:.2f} to {after:.2f}"
        before, after = _mutual_information(self.due), _mutual_information(self.seen)
        verb = "weakened" if after < 0.7 * before else "grew" if before < 0.7 * after else "changed"
        return f"their dependence {verb} (from {before:.2f} to {after:.2f} bits in common)"

    def _numbers(self) -> Iterator[str]:
        origin, scale = self.grid.frames[self.subject]
        sums = np.array([[t[SUM], t[SQUARES]] / t[PRESENT] for t in (self.due, self.seen)])
        means, spread = sums[:, 0], math.sqrt(max(*(sums[:, 1] - sums[:, 0] ** 2), 0))
        if shifted := abs(means[1] - means[0]) > 0.08 * spread:
            digits = 5 - math.floor(math.log10(scale))  # tallies have few more
            before, after = figures(*(round(float(origin + scale * m), digits) + 0 for m in means))
            yield f"mean {'rose' if means[1] > means[0] else 'fell'} from {before} to {after}"
        names, was, now = self._ranges()
        top = np.argmax(np.abs(np.sqrt(now) - np.sqrt(was)))
        if not shifted or abs(now[top] - was[top]) > 0.1:
            yield f"the share {names[top]} {moved(was[top], now[top])}"

    def _categories(self, statistic: Statistic) -> Iterator[str]:
        seen, due = self.seen, self.due
        keys, before, after = self._shares
        movement = np.abs(np.sqrt(after) - np.sqrt(before))
        # Among many rare values, some will have moved by chance, and none matters on its own.
        chance = math.sqrt((2 * math.log(len(keys)) + 4) / 4 / seen[SIZE])
        matters = np.maximum(before, after) >= (0.005 if self.kind == Kind.CATEGORY else 0.0005)
        clear = matters & (movement >= max(0.35 * movement[matters].max(initial=0), chance))
        movers = sorted(np.flatnonzero(clear), key=lambda index: -movement[index])[:8]
        movers = [index for index in movers if self._name(keys[index], "")][:4] or movers[:1]
        told = [
            f"{self._name(keys[i])} {moved(before[i], after[i])}"
            if before[i]
            else f"{self._name(keys[i])} is new at {percent(after[i])}"
            for i in sorted(movers, key=lambda index: after[index] > before[index])
        ]
        fresh = np.where(before == 0, after, 0)
        if statistic == Statistic.DISTINCT_COUNT:
            growth = math.exp(seen[VARIETY] / seen[PRESENT] - due[VARIETY] / due[PRESENT])
            count = max(profile.totals[self.channel, Total.DISTINCT] for profile in self.profiles)
            usual = max(1, (count + FEW_VALUES) / growth - FEW_VALUES)
            verb = "rose" if growth > 1 else "fell"
            yield f"distinct values {verb} from about {usual:,.0f} to {count:,.0f}"
        elif statistic in _OF_NEW_VALUES and fresh.sum() > 2 * fresh[movers].sum():
            names = [self._name(keys[i], "") for i in np.argsort(-fresh)[:3] if fresh[i]]
            examples = f", such as {', '.join(filter(None, names))}," if any(names) else ""
            yield f"new values{examples} {moved(due[NEW] / due[SIZE], seen[NEW] / seen[SIZE])}"
        elif not told:
            yield f"many values moved a little (PSI {self._effect().psi:.2f})"
        if told:
            yield ", ".join(told)

    @cached_property
    def _shares(self) -> tuple[Keys, Floats, Floats]:
        """Each value of either side, and its share before and after."""
        sides = self.grid.known.of(self.keeper), pooled(self.profiles, self.channel)[:2]
        keys = np.sort(np.append(sides[0][0], sides[1][0]))
        keys = keys[np.append(True, np.diff(keys) > 0)[: len(keys)]]
        before, after = np.zeros((2, len(keys)))
        for shares, (held, weights) in zip((before, after), sides, strict=True):
            shares[np.searchsorted(keys, held)] = weights / (weights.sum() or 1)
        if self.due[SIZE]:
            # For popular values, the share at these phases is known.
            popular = np.searchsorted(keys, self.grid.edges[self.subject, : self.used])
            before[popular] = np.maximum(self.due[: self.used] / self.due[SIZE], 1e-9)
        return keys, before * bool(self.due[SIZE]), after

    def _values(self) -> Shares:
        """The values that moved most and the most common ones."""
        keys, before, after = self._shares
        movers = np.argsort(-np.abs(np.sqrt(after) - np.sqrt(before)))[:6]
        shown = list(dict.fromkeys([*movers, *np.argsort(-before - after)[:12]]))
        shown = [index for index in shown if self._name(keys[index], "")][:12]
        shown.sort(key=lambda index: (-before[index], -after[index]))
        before, after = (
            np.append(s[shown], max(s.any() - s[shown].sum(), 0)) for s in (before, after)
        )
        return [*(self._name(keys[index]) for index in shown), "(other)"], before, after

    def _ranges(self) -> Shares:
        """About ten ranges that share the reference evenly, and those beyond it."""
        used = self.used
        before, after = (tally[: used + 1] / (tally[SIZE] or 1) for tally in (self.due, self.seen))
        if not used:
            return ["any value"], before, after
        edges = numbers_of(self.grid.edges[self.subject, :used])
        tenths = np.floor(before.cumsum() * 10 + 0.15)
        ends = np.array(sorted({0, *np.flatnonzero(np.diff(tenths, prepend=0)[:used]), used - 1}))
        texts = figures(edges[1], *edges[ends[1:]])
        names = [f"over {low} up to {high}" for low, high in pairwise(texts)]
        names[0] = f"at {texts[0]}" if ends[1] == 1 else f"from {texts[0]} up to {texts[1]}"
        before, after = (np.add.reduceat(side, np.append(0, ends + 1)) for side in (before, after))
        return [f"below {texts[0]}", *names, f"above {texts[-1]}"], before, after

    def _name(self, key: np.uint64, otherwise: str = "an unnamed value") -> str:
        source = self.subjects.channels[self.subject][0].source
        return self.subjects.layout.name(source, int(key)) or otherwise


def _mutual_information(tally: Floats) -> float:
    """In bits, less the bias of a sample (Miller, 1955)."""
    table = tally[:CELLS].reshape(GROUPS, GROUPS) / tally[SIZE]
    across, down = table.sum(axis=1), table.sum(axis=0)
    held = table > 0
    nats = table[held] @ np.log(table[held] / np.outer(across, down)[held])
    bias = (held.sum() - np.count_nonzero(across) - np.count_nonzero(down) + 1) / (2 * tally[SIZE])
    return max(0.0, float(nats - bias)) / math.log(2)
