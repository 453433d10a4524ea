"""What marks some rows: the values, and pairs of values, under which they are most likely."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.base.errors import log
from eddyline.features.encoder import Encoder
from eddyline.insights.contrast import (
    BEYOND_CHANCE,
    ItemCounts,
    Items,
    LogOddsSketch,
    Marks,
    least_share,
    paired,
    parts,
    surprise,
)
from eddyline.insights.explain.marking import Marking
from eddyline.insights.items import ItemRows, in_slices, is_level
from eddyline.insights.passes import Passes

#: In a wider table, only the columns with the strongest single values are paired.
PAIRED_COLUMNS = 12
#: Findings are chosen by their risk this many standard deviations nearer to 1.
_CAUTION = 2.0
_RATE = 0.1
#: The standard errors on either side of a 95% interval.
_95_PERCENT = 1.959964


@dataclass(frozen=True)
class Marker:
    name: str
    #: The log of the odds ratio. Half a row is added to each count where one of them is 0.
    weight: float
    #: P(marked | this) / P(marked | not this). Infinite if no other row is marked.
    relative_risk: float
    #: Its 95% interval (Katz and others, 1978).
    lower: float
    upper: float
    #: How many rows have this, and how many of those are marked.
    support: int
    marked: int
    beyond_chance: bool


class Explanation:
    def __init__(self, passes: Passes, marking: Marking, encoder: Encoder, budget: int) -> None:
        self._passes = passes
        self._marking = marking
        self._encoder = encoder
        self._budget = budget
        self._log_odds = np.log(marking.marked / (marking.rows - marking.marked))

    def markers(self, top: int, min_count: int) -> tuple[list[Marker], list[Marker]]:
        """Those that raise the risk, highest first; and those that lower it, lowest first.

        The values are read first and then the pairs, so that each has the whole budget.
        """
        values = self._nominate(lambda rows: (rows.items, rows.owners))
        terms = [
            i for i, term in enumerate(self._encoder.terms) if len(term) == 1 and is_level(term)
        ]
        if len(terms) > PAIRED_COLUMNS:
            terms = self._strongest(terms, values)
        couples = list(combinations(terms, 2))
        pairs = self._nominate(lambda rows: _pairs(rows, couples)) if couples else values[:0]

        tally = ItemCounts(values, pairs, *parts(pairs))
        for rows, marks in self._rows("Counting"):
            tally.add(rows.items, marks[rows.owners], rows.item_names)
            if couples:
                items, owners = _pairs(rows, couples)
                tally.add(items, marks[owners])
        risky = self._chosen(tally, values, pairs, top, min_count, outcome=1)
        safe = self._chosen(tally, values, pairs, top, min_count, outcome=0)
        risky.sort(key=lambda m: (not m.beyond_chance, -m.relative_risk, -m.lower))
        safe.sort(key=lambda m: (m.relative_risk, m.upper))
        return risky, [marker for marker in safe if marker.beyond_chance]

    def _chosen(
        self, tally: ItemCounts, values: Items, pairs: Items, top: int, least: int, outcome: int
    ) -> list[Marker]:
        """The items whose rows are most often marked or, for `outcome` 0, least often.

        A value is judged against the other rows, and a pair against the more extreme of its parts.
        """
        rows = self._marking.rows
        counts = tally.counts(np.concatenate([values, pairs]))
        support = counts.sum(axis=0)
        hits = counts[outcome]
        all_hits = self._marking.marked if outcome else rows - self._marking.marked
        elsewhere = np.maximum(all_hits - hits, 0.5) / np.maximum(rows - support, 1)
        expected = np.where(support < rows, elsewhere, 1)
        of_pairs = expected[len(values) :]
        for part in map(tally.counts, parts(pairs)):
            np.maximum(of_pairs, part[outcome] / part.sum(axis=0), out=of_pairs)
        cautious = least_share(hits, support, _CAUTION)
        score = cautious / expected if outcome else (1 - expected) / (1 - cautious)
        sure = surprise(hits, support, expected) > BEYOND_CHANCE
        # There are so many pairs that one must prove itself to be shown at all.
        shown = (support >= least) & (score > 1) & (sure | (np.arange(len(sure)) < len(values)))
        order = np.lexsort((-score, ~sure))
        names = tally.names(values)
        names += map(" & ".join, zip(*map(tally.names, parts(pairs)), strict=True))
        return [
            self._marker(names[i], int(support[i]), int(counts[1, i]), bool(sure[i]))
            for i in order[shown[order]][:top].tolist()
        ]

    def _marker(self, name: str, support: int, marked: int, beyond_chance: bool) -> Marker:
        others = self._marking.rows - support
        elsewhere = self._marking.marked - marked
        risk = marked / support / (elsewhere / others) if elsewhere else math.inf
        cells = np.array([[marked, support - marked], [elsewhere, others - elsewhere]], np.float64)
        (a, b), (c, d) = cells if cells.all() else cells + 0.5
        ratio = a / (a + b) / (c / (c + d))
        reach = math.exp(_95_PERCENT * math.sqrt(1 / a - 1 / (a + b) + 1 / c - 1 / (c + d)))
        lower = min(float(ratio / reach), risk)
        upper = max(float(ratio * reach), risk)
        return Marker(
            name, math.log(a * d / b / c), risk, lower, upper, support, marked, beyond_chance
        )

    def _nominate(self, items_of: Callable[[ItemRows], tuple[Items, Integers]]) -> Items:
        sketch = LogOddsSketch(self._budget, self._log_odds, _RATE)
        for rows, marks in self._rows("Learning"):
            items, owners = items_of(rows)
            sketch.update(items, marks[owners])
        return sketch.nominees()[0]

    def _strongest(self, terms: list[int], values: Items) -> list[int]:
        """The terms whose values, of those in the first rows, say most about the marks."""
        tally = ItemCounts(values)
        for rows, marks in self._rows("Choosing pairs"):
            tally.add(rows.items, marks[rows.owners])
        rows, _ = next(self._rows("Choosing pairs"))
        base_rate = self._marking.marked / self._marking.rows
        strengths = []
        for keys in map(rows.of_term, terms):
            counts = tally.counts(np.intersect1d(values, keys))
            surprises = surprise(counts[1], counts.sum(axis=0), base_rate)
            strengths.append(surprises[surprises > BEYOND_CHANCE].sum())
        chosen = sorted(
            terms[index]
            for index in np.argsort(-np.array(strengths), kind="stable")[:PAIRED_COLUMNS]
        )
        names = dict.fromkeys(self._encoder.terms[term][0].column for term in chosen)
        log.info(f"Pairs are sought among {', '.join(names)}. Add others with --cross.")
        return chosen

    def _rows(self, activity: str) -> Iterator[tuple[ItemRows, Marks]]:
        terms = len(self._encoder.terms)
        for table in in_slices(
            self._passes(activity), terms + min(terms, PAIRED_COLUMNS) ** 2 // 2
        ):
            marks = self._marking.marks(table)
            if (known := ~np.isnan(marks)).any():
                yield ItemRows(self._encoder, table.filter(known)), marks[known] > 0


def _pairs(rows: ItemRows, couples: list[tuple[int, int]]) -> tuple[Items, Integers]:
    keys = {term: rows.of_term(term) for term in set().union(*couples)}
    items = np.column_stack([paired(keys[left], keys[right]) for left, right in couples])
    return items.ravel(), np.repeat(np.arange(len(rows)), len(couples))
