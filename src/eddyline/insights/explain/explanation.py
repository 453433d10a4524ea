"""What marks some rows: the values, and pairs of values, under which they are most likely."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from eddyline.base.errors import log
from eddyline.features.encoder import Encoder
from eddyline.insights.contrast import (
    BEYOND_CHANCE,
    Items,
    LogOddsSketch,
    Marks,
    Tally,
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
#: Findings are ranked by their risk this many standard deviations down.
_CAUTION = 2.0
_RATE = 0.1


@dataclass(frozen=True)
class Marker:
    name: str
    #: The sketch's estimate of the log odds ratio. It leans towards the latest rows.
    weight: float
    #: P(marked | this) / P(marked | not this). Half a row stands in for none.
    relative_risk: float
    #: How many rows have this, and how many of those are marked.
    support: int
    marked: int
    beyond_chance: bool


class Explanation:
    def __init__(self, passes: Passes, marking: Marking, encoder: Encoder, budget: int) -> None:
        self._passes, self._marking, self._encoder, self._budget = passes, marking, encoder, budget
        self._log_odds = np.log(marking.marked / (marking.rows - marking.marked))

    def markers(self, top: int, min_count: int) -> list[Marker]:
        """The values are read first and then the pairs, so that each has the whole budget."""
        values, value_weights = self._nominate(lambda rows: (rows.items, rows.owners))
        terms = [
            i for i, term in enumerate(self._encoder.terms) if len(term) == 1 and is_level(term)
        ]
        if len(terms) > PAIRED_COLUMNS:
            terms = self._strongest(terms, values)
        couples = list(combinations(terms, 2))
        pairs, pair_weights = values[:0], value_weights[:0]
        if couples:
            pairs, pair_weights = self._nominate(lambda rows: _pairs(rows, couples))

        tally = Tally(values, pairs, *parts(pairs))
        for rows, marks in self._rows("Counting"):
            tally.add(rows.items, marks[rows.owners], rows.item_names)
            if couples:
                items, owners = _pairs(rows, couples)
                tally.add(items, marks[owners])
        return self._ranked(tally, values, pairs, [*value_weights, *pair_weights], top, min_count)

    def _ranked(
        self, tally: Tally, values: Items, pairs: Items, weights: list[float], top: int, least: int
    ) -> list[Marker]:
        """A value is judged against the other rows, and a pair against the riskier of its parts."""
        counts = tally.counts(np.concatenate([values, pairs]))
        support, marked = counts.sum(axis=0), counts[1]
        others = np.maximum(self._marking.rows - support, 1)
        elsewhere = np.maximum(self._marking.marked - marked, 0.5) / others
        expected = np.where(support < self._marking.rows, elsewhere, 1)
        for part in map(tally.counts, parts(pairs)):
            expected[len(values) :] = np.maximum(
                expected[len(values) :], part[1] / part.sum(axis=0)
            )
        score = least_share(marked, support, _CAUTION) / expected
        sure = surprise(marked, support, expected) > BEYOND_CHANCE
        # There are so many pairs that one must prove itself to be shown at all.
        shown = (support >= least) & (score > 1) & (sure | (np.arange(len(sure)) < len(values)))
        order = np.lexsort((-score, ~sure))
        names = tally.names(values)
        names += map(" & ".join, zip(*map(tally.names, parts(pairs)), strict=True))
        risks = marked / np.maximum(support, 1) / elsewhere
        markers = [
            Marker(
                names[i],
                float(weights[i]),
                float(risks[i]),
                int(support[i]),
                int(marked[i]),
                bool(sure[i]),
            )
            for i in order[shown[order]][:top].tolist()
        ]
        return sorted(markers, key=lambda marker: (not marker.beyond_chance, -marker.relative_risk))

    def _nominate(
        self, items_of: Callable[[ItemRows], tuple[Items, NDArray[np.int64]]]
    ) -> tuple[Items, NDArray[np.float64]]:
        sketch = LogOddsSketch(self._budget, self._log_odds, _RATE)
        for rows, marks in self._rows("Learning"):
            items, owners = items_of(rows)
            sketch.update(items, marks[owners])
        return sketch.nominees()

    def _strongest(self, terms: list[int], values: Items) -> list[int]:
        """The terms whose values, of those in the first rows, say most about the marks."""
        tally = Tally(values)
        for rows, marks in self._rows("Choosing pairs"):
            tally.add(rows.items, marks[rows.owners])
        rows, _ = next(self._rows("Choosing pairs"))
        base_rate, strengths = self._marking.marked / self._marking.rows, []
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


def _pairs(rows: ItemRows, couples: list[tuple[int, int]]) -> tuple[Items, NDArray[np.int64]]:
    keys = {term: rows.of_term(term) for term in set().union(*couples)}
    items = np.column_stack([paired(keys[left], keys[right]) for left, right in couples])
    return items.ravel(), np.repeat(np.arange(len(rows)), len(couples))
