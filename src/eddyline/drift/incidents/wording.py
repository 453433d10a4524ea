"""A change in plain words, and the shares that show it."""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import compress

import numpy as np

from eddyline.drift.checks import Breach
from eddyline.drift.incidents.records import Evidence, Signal
from eddyline.drift.incidents.sides import Bins, Sides
from eddyline.drift.phrases import figures, moved, percent
from eddyline.drift.profiles.keys import PREDICTED, Record
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.drift.reference.expectation import Change, Reference
from eddyline.drift.reference.histogram import CELLS, FEW_VALUES, GROUPS, TargetKind
from eddyline.drift.reference.statistics import Statistic, correlation, rake
from eddyline.drift.reference.targets import TestTargets

_PAIRS = (TargetKind.PAIR, TargetKind.NUMBER_PAIR)
_OF_WORDS = (TargetKind.WORDS, TargetKind.BAND)
_OF_NEW_VALUES = (Statistic.NEW_SHARE, Statistic.NEW_VALUES)

#: What is worth a clause: a change in the share that is missing or in one range, a shift of the
#: mean in standard deviations, and a change in a correlation.
_MISSING_CHANGE = 0.05
_RANGE_CHANGE = 0.1
_MEAN_SHIFT = 0.08
_CORRELATION_CHANGE = 0.1
#: A dependence has weakened when it is under this share of what it was.
_WEAKENED = 0.7

#: A value is named if it has this share of the rows, or of the words, and has moved this share as
#: far as the one that moved most.
_VALUE_MATTERS = 0.005
_WORD_MATTERS = 0.0005
_NEARLY_AS_FAR = 0.35
#: The most values in a sentence, in a list of examples, and in evidence.
_TOLD = 4
_EXAMPLES = 3
_SHOWN = 12
#: So many of the commonest values, old and new, are looked through for respellings.
_SPELLINGS = 512
_PUNCTUATION = re.compile(r"(?<=.)[_-]|\s")
#: The rest are left out of evidence if their bar would be so many times the longest.
_DWARFS = 3
#: A bin with less on both sides is left out.
_EMPTY = 1e-6


class Account:
    """Tells how one target changed in some windows, from what they and their peers held.

    `own_target` is its number in `reference`, if that is an interim one.
    """

    def __init__(
        self,
        target: int,
        targets: TestTargets,
        windows: ProfileStack,
        reference: Reference,
        own_target: int | None = None,
    ) -> None:
        self.target = target
        self.windows = windows
        self._targets = targets
        self._reference = reference
        self._own = target if own_target is None else own_target
        self._kind = TargetKind(reference.binning.targets["kind"][self._own])
        self.period = reference.period(self._own)
        self._during = self._dates(*windows.windows[[0, -1]].tolist())
        dated = self.period and self.period.windows
        self._before = self._dates(*dated) if dated else None

    @cached_property
    def sides(self) -> Sides | None:
        """None for the event rate, a pair or a rule."""
        if self._kind in (TargetKind.RATE, TargetKind.RULE, *_PAIRS):
            return None
        return Sides(self._reference, self._own, self.windows, are_words=self._kind in _OF_WORDS)

    def signal(self, finding: Record) -> Signal:
        statistic = Statistic(finding["statistic"])
        scale = 0.5 if statistic == Statistic.KS else 1  # its distance is twice the gap, squared
        value = scale * math.sqrt(finding["distance"])
        threshold = scale * math.sqrt(finding["threshold"])
        words = "; ".join(self._clauses(statistic))
        return self._signal(statistic.name.lower(), value, threshold, words)

    def signal_of(self, breach: Breach) -> Signal:
        return self._signal(breach.statistic, breach.value, float(breach.threshold), breach.words)

    def evidence(self) -> Evidence | None:
        if self.sides is None:
            return None
        bins = self.sides.ranges if self._kind == TargetKind.NUMBER else self._telling_values()
        before = np.append(bins.before, self.sides.before.missing)
        during = np.append(bins.during, self.sides.during.missing)
        shown = before + during > _EMPTY
        return Evidence(
            self._targets.title(self.target),
            tuple(compress([*bins.names, "(missing)"], shown)),
            tuple(before[shown].tolist()),
            tuple(during[shown].tolist()),
            before_period=self._before,
            during_period=self._during,
        )

    def _dates(self, first: int, last: int) -> tuple[int, int]:
        calendar = self._reference.calendar
        return calendar.bounds(first)[0], calendar.bounds(last)[1]

    def _signal(self, statistic: str, value: float, threshold: float, words: str) -> Signal:
        columns = self._targets.columns(self.target)
        if any(channel.gate > PREDICTED for channel in self._targets.channels[self.target]):
            columns.append(str(self._targets.layout.segment))
        effect = self.sides and self.sides.effect
        return Signal(
            tuple(columns),
            statistic,
            value,
            threshold,
            f"{self._targets.title(self.target)}: {words}",
            **(effect._asdict() if effect else {}),
            before=self._before,
            during=self._during,
        )

    @cached_property
    def _change(self) -> Change:
        return self._reference.change(self._own, self.windows)

    def _clauses(self, statistic: Statistic) -> Iterator[str]:
        if self.sides is None:
            yield self._event_rate() if self._kind == TargetKind.RATE else self._dependence()
            return
        before = self.sides.before.missing
        during = self.sides.during.missing
        only_missing = statistic == Statistic.MISSING_SHARE or not self.sides.have_values
        if only_missing or abs(during - before) > _MISSING_CHANGE:
            event = "appeared; " if before == 1 else "vanished; " if during == 1 else ""
            yield f"{event}missing values {moved(before, during)}"
        if only_missing:
            return
        if self._kind == TargetKind.NUMBER:
            yield from _numbers(self.sides)
        else:
            yield from self._categories(self.sides, statistic)

    def _event_rate(self) -> str:
        seen = round(self._change.seen["size"])
        events = {0: "no events", 1: "1 event"}.get(seen, f"{seen:,} events")
        return f"{events} where about {self._change.due['size']:,.0f} are usual"

    def _dependence(self) -> str:
        seen, due = self._change
        raked = np.empty(CELLS)
        rake(seen, due, raked)
        before: float = correlation(raked)
        during: float = correlation(seen["cells"])
        if self._kind == TargetKind.NUMBER_PAIR and abs(during - before) >= _CORRELATION_CHANGE:
            return f"rank correlation went from {before:.2f} to {during:.2f}"
        before = _mutual_information(due)
        during = _mutual_information(seen)
        verb = "changed"
        if min(before, during) < _WEAKENED * max(before, during):
            verb = "weakened" if during < before else "grew"
        return f"their dependence {verb} (from {before:.2f} to {during:.2f} bits in common)"

    def _categories(self, sides: Sides, statistic: Statistic) -> Iterator[str]:
        values = sides.values
        respellings = self._respellings(sides)
        for old, new in list(respellings.items())[:_EXAMPLES]:
            share = percent(values.during[new])
            yield f'"{self._name(old)}" is respelled "{self._name(new)}" in {share} of rows'
        if len(respellings) > _EXAMPLES:
            yield f"so are {len(respellings) - _EXAMPLES:,} more"
        explained = {*respellings, *respellings.values()}
        movers = [index for index in self._movers if index not in explained]
        fresh = values.during * values.is_new
        if statistic == Statistic.DISTINCT_COUNT:
            yield self._distinct_count()
        elif statistic in _OF_NEW_VALUES and fresh.sum() > 2 * fresh[[*movers, *explained]].sum():
            yield self._new_values(sides)
        elif not movers and not respellings and sides.effect:
            yield f"many values moved a little (PSI {sides.effect.psi:.2f})"
        if movers:
            movers.sort(key=lambda index: values.during[index] > values.before[index])
            yield ", ".join(
                f"{self._name(index)} is new at {percent(values.during[index])}"
                if values.is_new[index]
                else f"{self._name(index)} {moved(values.before[index], values.during[index])}"
                for index in movers
            )

    @cached_property
    def _movers(self) -> list[int]:
        """The few values that clearly moved, furthest first."""
        assert self.sides is not None
        values = self.sides.values
        movement = values.movement
        # Among many rare values, some will have moved by chance, and none matters on its own. The
        # root of a share has a variance of 1 / 4n, and the largest of k lies √(2 ln k) σ out.
        size = max(self.sides.during.totals["worth"], 1)
        chance = math.sqrt((2 * math.log(max(len(movement), 1)) + 4) / (4 * size))
        least = _WORD_MATTERS if self._kind in _OF_WORDS else _VALUE_MATTERS
        matters = np.maximum(values.before, values.during) >= least
        enough = max(_NEARLY_AS_FAR * movement[matters].max(initial=0), chance)
        clear = np.flatnonzero(matters & (movement >= enough)).tolist()
        clear.sort(key=lambda index: -movement[index])
        return list(compress(clear, self._names(clear)))[:_TOLD] or clear[:1]

    def _respellings(self, sides: Sides) -> dict[int, int]:
        """Old values, each with a new one that differs only in letter case, spaces or dashes."""
        values = sides.values
        if self._kind != TargetKind.CATEGORY:
            return {}
        candidates = np.flatnonzero(values.is_new & (values.during > 0))
        candidates = candidates[np.argsort(-values.during[candidates], kind="stable")]
        candidates = candidates[:_SPELLINGS].tolist()
        if not any(names := self._names(candidates)):
            return {}
        commonest = np.argsort(-values.before, kind="stable")[:_SPELLINGS]
        old = commonest[values.before[commonest] > 0].tolist()
        olds = dict(zip(_plain_spellings(self._names(old)), old, strict=True))
        found: dict[int, int] = {}
        for new, spelling in zip(candidates, _plain_spellings(names), strict=True):
            if spelling and spelling in olds:
                found.setdefault(olds[spelling], new)
        # A stray one among many new values isn't what happened.
        is_the_news = (
            2 * values.during[list(found.values())].sum() >= values.during[candidates].sum()
        )
        return found if is_the_news else {}

    def _distinct_count(self) -> str:
        seen, due = self._change
        growth = math.exp(seen["variety"] / seen["present"] - due["variety"] / due["present"])
        channel = self._reference.binning.targets["channel"][self._own]
        count = self.windows.totals["distinct"][:, channel].max()
        usual = max(1, (count + FEW_VALUES) / growth - FEW_VALUES)
        verb = "rose" if growth > 1 else "fell"
        return f"distinct values {verb} from about {usual:,.0f} to {count:,.0f}"

    def _new_values(self, sides: Sides) -> str:
        fresh = sides.values.during * sides.values.is_new
        commonest = np.argsort(-fresh, kind="stable")[:_EXAMPLES].tolist()
        names = list(filter(None, self._names([index for index in commonest if fresh[index]])))
        examples = f", such as {', '.join(names)}," if names else ""
        return f"new values{examples} {moved(self._usually_new(sides), fresh.sum())}"

    def _usually_new(self, sides: Sides) -> float:
        """The share of the reference's rows whose value none of its other windows had."""
        due = self._change.due
        return float(due["new"] / due["size"] * (1 - sides.before.missing)) if due["size"] else 0.0

    def _telling_values(self) -> Bins:
        """The values in the sentence, those that moved most besides, and all the new ones."""
        assert self.sides is not None
        values = self.sides.values
        furthest = np.argsort(-values.movement, kind="stable")[: 4 * _SHOWN].tolist()
        named = list(compress(furthest, self._names(furthest)))
        shown = list(dict.fromkeys([*self._movers, *named]))[:_SHOWN]
        shown.sort(key=lambda index: (-values.before[index], -values.during[index]))
        names = [self._name(index) for index in shown]
        before = values.before[shown].tolist()
        during = values.during[shown].tolist()
        other_new = values.is_new.copy()
        other_new[shown] = False
        if other_new.any():
            names.append("(all new values)")
            before.append(self._usually_new(self.sides))
            during.append(float(values.during[values.is_new].sum()))
        rest = np.delete([values.before, values.during * ~other_new], shown, axis=1).sum(axis=1)
        if rest.max() < _DWARFS * max([0.0, *before, *during]):
            names.append("(other)")
            before.append(rest[0])
            during.append(rest[1])
        return Bins(names, np.array(before), np.array(during))

    def _names(self, indexes: list[int]) -> list[str | None]:
        """Of some of `sides.values`."""
        assert self.sides is not None
        source = self._targets.channels[self.target][0].source
        return self._targets.layout.names(source, self.sides.values.keys[indexes].tolist())

    def _name(self, index: int) -> str:
        return self._names([index])[0] or "an unnamed value"


def _numbers(sides: Sides) -> Iterator[str]:
    before = sides.before
    during = sides.during
    ranges = sides.ranges
    is_flag = len(sides.values.keys) == 2 == len(before.keys)
    spread = max(before.deviation, during.deviation)
    has_shifted = abs(during.mean - before.mean) > _MEAN_SHIFT * spread and not is_flag
    if has_shifted:
        was, now = figures(before.mean, during.mean)
        yield f"mean {'rose' if during.mean > before.mean else 'fell'} from {was} to {now}"
    top = np.argmax(np.abs(np.sqrt(ranges.during) - np.sqrt(ranges.before)))
    if not has_shifted or abs(ranges.during[top] - ranges.before[top]) > _RANGE_CHANGE:
        yield f"the share {ranges.names[top]} {moved(ranges.before[top], ranges.during[top])}"


def _plain_spellings(names: list[str | None]) -> list[str]:
    """Without letter case, spaces, or dashes that aren't a sign."""
    folded = [(name or "").casefold() for name in names]
    return [name if name.isalnum() else _PUNCTUATION.sub("", name) for name in folded]


def _mutual_information(histogram: Record) -> float:
    """In bits, less the bias of a sample (Miller, 1955)."""
    size = histogram["size"]
    if not size:
        return 0.0
    table = histogram["cells"].reshape(GROUPS, GROUPS) / size
    across = table.sum(axis=1)
    down = table.sum(axis=0)
    held = table > 0
    nats = table[held] @ np.log(table[held] / np.outer(across, down)[held])
    bias = (held.sum() - np.count_nonzero(across) - np.count_nonzero(down) + 1) / (2 * size)
    return max(0.0, float(nats - bias)) / math.log(2)
