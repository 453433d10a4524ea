"""A change in plain words, and the shares that show it."""

import math
from collections.abc import Iterator

import numpy as np

from eddyline.drift import profile as totals_of
from eddyline.drift.grid import (
    ABSENT,
    CELLS,
    CHANNEL,
    EDGES,
    KIND,
    NEW,
    PRESENT,
    ROWS,
    SIZE,
    SQUARES,
    SUM,
    VARIETY,
    Kind,
    effects,
)
from eddyline.drift.keys import Floats, Keys, numbers_of
from eddyline.drift.layout import PREDICTED, Channel, Layout
from eddyline.drift.profile import pooled
from eddyline.drift.records import Evidence, Signal
from eddyline.drift.reference import Change, Reference
from eddyline.drift.statistics import Statistic, correlation, rake
from eddyline.drift.thresholds import STATISTIC, THRESHOLD, VALUE

EVENT_RATE = "event rate"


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


def channels_of(subject: int, reference: Reference, layout: Layout) -> list[Channel]:
    indexes = reference.grid.subjects[reference.sides(subject), CHANNEL]
    return [layout.channels[index] for index in indexes if index >= 0]


def title(channel: Channel, layout: Layout) -> str:
    if channel.gate < 0:
        return channel.column
    column = "predicted class" if channel.gate == PREDICTED else layout.segment
    return f"{channel.column} where {column}={layout.name(channel.gate, channel.key)}"


class Account:
    """Tells how one subject changed."""

    def __init__(self, subject: int, change: Change, reference: Reference, layout: Layout) -> None:
        self.subject, self.reference, self.layout = subject, reference, layout
        self.seen, self.due = change.seen, change.due
        self.profiles = [window.profile for window in change.windows]
        self.kind, self.index, self.used = reference.grid.subjects[subject, [KIND, CHANNEL, EDGES]]
        self.channels = channels_of(subject, reference, layout)
        self.title = " and ".join(title(channel, layout) for channel in self.channels)
        if self.kind == Kind.NUMBER and self.channels[0].column in layout.glossaries:
            self.title = f"length of {self.title}"
        self.comparable = self.kind < Kind.PAIR and self.seen[SIZE] > 0 and self.due[SIZE] > 0

    def signal(self, finding: Floats) -> Signal:
        statistic = Statistic(int(finding[STATISTIC]))
        scale = 0.5 if statistic == Statistic.KS else 1
        value, threshold = (scale * math.sqrt(finding[part]) for part in (VALUE, THRESHOLD))
        columns = [channel.column for channel in self.channels]
        if columns and self.channels[0].gate > PREDICTED:
            columns.append(str(self.layout.segment))
        detail = f"{self.title or EVENT_RATE}: {'; '.join(self._clauses(statistic))}"
        name = statistic.name.lower()
        return Signal(tuple(columns), name, value, threshold, detail, *self._effects())

    def evidence(self) -> Evidence | None:
        if self.kind == Kind.RATE or self.kind >= Kind.PAIR:
            return None
        names, before, after = self._ranges() if self.kind == Kind.NUMBER else self._values()
        absent = [tally[ABSENT] / tally[ROWS] for tally in (self.due, self.seen)]
        shares = [np.append(s * (1 - a), a) for s, a in zip((before, after), absent, strict=True)]
        shown = np.flatnonzero(shares[0] + shares[1] > 1e-6)
        bins = tuple([*names, "(missing)"][index] for index in shown)
        return Evidence(self.title, bins, *(tuple(side[shown].tolist()) for side in shares))

    def _effects(self) -> list[float | None]:
        if not self.comparable:
            return []
        grid, rows = self.reference.grid, slice(self.subject, self.subject + 1)
        tallies = (tally[None].astype(np.float32) for tally in (self.seen, self.due))
        only = np.zeros(1, np.int64)
        found = effects(grid.subjects[rows], grid.edges[rows], grid.frames[rows], only, *tallies)
        return [None if math.isnan(size) else size for size in found[0].tolist()]

    def _clauses(self, statistic: Statistic) -> Iterator[str]:
        seen, due = self.seen, self.due
        if self.kind == Kind.RATE:
            now, usual = (f"{count:,.0f}" for count in (seen[0], due[0]))
            yield f"{now if seen[0] else 'no'} events where about {usual} are usual"
        elif self.kind >= Kind.PAIR:
            yield self._dependence()
        else:
            before, after = due[ABSENT] / due[ROWS], seen[ABSENT] / seen[ROWS]
            if (
                not self.comparable
                or statistic == Statistic.MISSING_SHARE
                or abs(after - before) > 0.05
            ):
                event = "appeared; " if not due[PRESENT] else "" if seen[PRESENT] else "vanished; "
                yield f"{event}missing values {moved(before, after)}"
            if self.comparable and statistic != Statistic.MISSING_SHARE:
                yield from (
                    self._numbers() if self.kind == Kind.NUMBER else self._categories(statistic)
                )

    def _dependence(self) -> str:
        before, after = correlation(rake(self.seen, self.due)), correlation(self.seen)
        if self.kind == Kind.NUMBER_PAIR and abs(after - before) >= 0.1:
            return f"rank correlation went from {before:.2f} to {after:.2f}"
        before, after = _mutual_information(self.due), _mutual_information(self.seen)
        verb = "weakened" if after < 0.7 * before else "grew" if before < 0.7 * after else "changed"
        return f"their dependence {verb} ({before:.2f} to {after:.2f} bits in common)"

    def _numbers(self) -> Iterator[str]:
        origin, scale = self.reference.grid.frames[self.subject]
        before, after = (tally[SUM] / tally[PRESENT] for tally in (self.due, self.seen))
        spreads = [
            math.sqrt(max(tally[SQUARES] / tally[PRESENT] - mean**2, 0))
            for tally, mean in ((self.due, before), (self.seen, after))
        ]
        if shifted := abs(after - before) > 0.1 * max(spreads):
            texts = figures(origin + scale * before, origin + scale * after)
            yield f"mean {'rose' if after > before else 'fell'} from {texts[0]} to {texts[1]}"
        names, was, now = self._ranges()
        top = np.argmax(np.abs(np.sqrt(now) - np.sqrt(was)))
        if not shifted or abs(now[top] - was[top]) > 0.05:
            yield f"the share {names[top]} {moved(was[top], now[top])}"

    def _categories(self, statistic: Statistic) -> Iterator[str]:
        seen, due = self.seen, self.due
        keys, before, after = self._shares()
        movement = np.abs(np.sqrt(after) - np.sqrt(before))
        # Among many rare values, some will have moved by chance.
        chance = math.sqrt((2 * math.log(len(keys)) + 6) / 4 / seen[SIZE])
        movers = [
            i for i in np.argsort(-movement)[:4] if movement[i] >= max(0.5 * movement.max(), chance)
        ]
        told = [
            f"{self._name(keys[i])} {moved(before[i], after[i])}"
            if before[i]
            else f"{self._name(keys[i])} is new at {percent(after[i])}"
            for i in sorted(movers, key=lambda i: after[i] > before[i])
        ]
        if statistic == Statistic.DISTINCT_COUNT:
            growth = math.exp(seen[VARIETY] / seen[PRESENT] - due[VARIETY] / due[PRESENT])
            counts = [p.totals[self.index, totals_of.DISTINCT] for p in self.profiles]
            yield f"about {max(counts):,.0f} distinct values where {max(counts) / growth:,.0f} are usual"
        elif (
            statistic == Statistic.NEW_SHARE and after[before == 0].sum() > 2 * after[movers].sum()
        ):
            yield f"unfamiliar values {moved(due[NEW] / due[SIZE], seen[NEW] / seen[SIZE])}"
        elif not told:
            top = np.argmax(movement)
            yield f"many values moved a little; {self._name(keys[top])} {moved(before[top], after[top])}"
        if told:
            yield ", ".join(told)

    def _shares(self) -> tuple[Keys, Floats, Floats]:
        """Each value of either side, and its share before and after."""
        sides = self.reference.known.of(self.subject), pooled(self.profiles, self.index)[:2]
        keys = np.union1d(sides[0][0], sides[1][0])
        before, after = np.zeros((2, len(keys)))
        for shares, (held, weights) in zip((before, after), sides, strict=True):
            shares[np.searchsorted(keys, held)] = weights / (weights.sum() or 1)
        if self.due[SIZE]:
            # For popular values, the share at these phases is known.
            popular = np.searchsorted(keys, self.reference.grid.edges[self.subject, : self.used])
            before[popular] = np.maximum(self.due[: self.used] / self.due[SIZE], 1e-9)
        return keys, before, after

    def _values(self) -> tuple[list[str], Floats, Floats]:
        keys, before, after = self._shares()
        movers = np.argsort(-np.abs(np.sqrt(after) - np.sqrt(before)), kind="stable")[:6]
        common = np.argsort(-before - after, kind="stable")[:12]
        shown = list(dict.fromkeys([*movers, *common]))[:12]
        shown.sort(key=lambda i: (-before[i], -after[i]))
        names = [self._name(keys[index]) for index in shown]
        rest = [np.append(s[shown], max(s.any() - s[shown].sum(), 0)) for s in (before, after)]
        return [*names, "(other)"], *rest  # type: ignore[return-value]

    def _ranges(self) -> tuple[list[str], Floats, Floats]:
        """About ten ranges that share the reference evenly, and those beyond it."""
        used = self.used
        before, after = (t[: used + 1] / (t[SIZE] or 1) for t in (self.due, self.seen))
        if not used:
            return ["any value"], before, after
        edges = numbers_of(self.reference.grid.edges[self.subject, :used])
        tenths = np.floor(before.cumsum() * 10 + 0.15)
        ends = np.unique([0, *np.flatnonzero(np.diff(tenths, prepend=0)[:used]), used - 1])
        texts = figures(edges[1], *edges[ends[1:]])
        names = [f"below {texts[0]}"]
        for low, high, end in zip(texts, texts[1:], ends[1:], strict=False):
            first = len(names) == 1
            names.append(
                f"at {high}" if end == 1 else f"{'from' if first else 'over'} {low} to {high}"
            )
        starts = np.append(0, ends + 1)
        return [*names, f"above {texts[-1]}"], *(
            np.add.reduceat(s, starts) for s in (before, after)
        )  # type: ignore[return-value]

    def _name(self, key: np.uint64) -> str:
        return self.layout.name(self.channels[0].source, int(key)) or "a rare value"


def _mutual_information(tally: Floats) -> float:
    """In bits, less the bias of a sample (Miller, 1955)."""
    table = tally[:CELLS].reshape(8, 8) / tally[SIZE]
    across, down = table.sum(axis=1), table.sum(axis=0)
    held = table > 0
    nats = table[held] @ np.log(table[held] / np.outer(across, down)[held])
    bias = (held.sum() - np.count_nonzero(across) - np.count_nonzero(down) + 1) / (2 * tally[SIZE])
    return max(0.0, float(nats - bias)) / math.log(2)
