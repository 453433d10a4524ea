"""Crosses that find themselves.

Each time the labels learned have doubled, a sample of the latest half is searched for pairs of
columns whose joint values explain what the model still gets wrong. A pair is fitted on the earlier
half of the sample and tested on the later, and the other way round, so that neither noise nor one
unusual day can earn it a place.
"""

from itertools import combinations
from typing import NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.hashing import Hashes
from eddyline.base.jit import jit
from eddyline.base.kernel_scalar import array_of, kernel_scalar
from eddyline.base.summary import require_sound
from eddyline.features.encoder import Encoder
from eddyline.features.rows import Rows
from eddyline.features.terms import Facet, Term
from eddyline.models.history.features import facets_of
from eddyline.models.learner import Call, bound
from eddyline.models.linear.losses import LASTING, LOGISTIC, SQUARED, Margins, side_of

#: The most crosses that a model finds, in all and in one search.
MOST_CROSSES = 12
_MOST_AT_ONCE = 4
#: The search costs the square of this.
_MOST_FACETS = 32
#: The first search comes after this many labels, and none waits longer than the second number.
_FIRST_SEARCH = 512
_LONGEST_WAIT = 1 << 18
#: The sample takes this share of the budget, and is of no use with fewer rows than the least.
_SHARE = 1 / 8
_FEWEST_ROWS = 256
_MOST_ROWS = 8192
#: A scaled number is kept in 16 bits, as this many steps for each standard deviation.
_STEPS = 2048
#: A cell's effect is shrunk as if it had this much curvature with no residual.
_PRIOR = 4.0
#: A cross must save this many nats for each unit of curvature, which is about 0.5% of the loss,
#: and this many in all, which noise doesn't reach in hundreds of tries.
_LEAST_SHARE = 0.003
_LEAST_GAIN = 8.0


class _Column(NamedTuple):
    """A term over the sample: each row's cell, from 0 to `cells`, and its value."""

    codes: Integers
    cells: int
    values: Floats

    def crossed(self, other: "_Column") -> "_Column":
        codes = self.codes * other.cells + other.codes
        return _Column(codes, self.cells * other.cells, self.values * other.values)


class CrossSearch:
    facets: list[Facet]
    #: The labels learned since the search began, and the counts between which it now samples.
    labels: int = kernel_scalar(np.int64)
    opened: int
    closes: int
    #: `[facet, row]`: the low bits of a level, or a scaled number.
    sample: NDArray[np.int16]
    #: Each sampled row's target, and the lasting member's margin before it learned the row.
    targets: NDArray[np.float32]
    margins: NDArray[np.float32]

    # Not saved: the facets of the latest rows, which `_sources` is for.
    _known = cast(object, None)

    def __init__(self, facets: list[Facet], rows: int) -> None:
        self.facets = facets
        self.sample = np.zeros((len(facets), rows), np.int16)
        self.targets = np.zeros(rows, np.float32)
        self.margins = np.zeros(rows, np.float32)
        self.restart()

    @classmethod
    def within(cls, encoder: Encoder, budget: int) -> Self | None:
        """None if there is nothing to cross, or no room in the model's budget."""
        usable = [f for f in encoder.facets if f.view in ("category", "hour", "weekday")]
        usable += [facet for facet in encoder.facets if facet.view in ("bin", "scaled")]
        facets = usable[:_MOST_FACETS]
        rows = min(int(budget * _SHARE) // (2 * len(facets) + 8), _MOST_ROWS)
        return cls(facets, rows) if rows >= _FEWEST_ROWS and _pairs(facets) else None

    @property
    def nbytes(self) -> int:
        return self.sample.nbytes + self.targets.nbytes + self.margins.nbytes

    @property
    def labels_to_review(self) -> int:
        return self.closes - self.labels

    def restart(self) -> None:
        self.labels = 0
        self.opened = _FIRST_SEARCH // 4
        self.closes = _FIRST_SEARCH

    def plan(self, rows: Rows, learned: Integers, targets: Floats, margins: Margins) -> Call:
        """The call that takes the next rows learned, which are no more than `labels_to_review`."""
        known, facets = facets_of(rows)
        if known != self._known:
            self._known = known
            # A facet is unknown while its column has another role.
            places = [known.index(facet) if facet in known else -1 for facet in self.facets]
            self._sources = np.array([places, [facet.view == "scaled" for facet in self.facets]])
        counting = array_of(self, "labels"), self.opened, self._stride
        given = learned, self._sources, *facets, targets, margins
        return bound(_sample, *counting, *given, self.sample, self.targets, self.margins)

    def review(self, loss: int, terms: list[Term], most: int) -> list[Term]:
        """At most so many crosses that would help a model of these terms. Begins a new sample."""
        count = max(-((self.opened - self.labels) // self._stride), 0)
        self.opened = self.labels
        self.closes = self.labels + min(max(self.labels, _FIRST_SEARCH), _LONGEST_WAIT)
        if count < _FEWEST_ROWS // 2 or most <= 0:
            return []
        columns = {
            facet: _column(line[:count], facet)
            for facet, line in zip(self.facets, self.sample, strict=True)
        }
        pairs = [
            (first, second)
            for first, second in _pairs(self.facets)
            if columns[first].cells * columns[second].cells <= count
        ]
        present = [pair for pair in pairs if pair in terms or pair[::-1] in terms]
        fit = _Residuals(loss, self.targets[:count], self.margins[:count])
        for column in [
            *columns.values(),
            *(columns[a].crossed(columns[b]) for a, b in present),
        ] * 2:
            fit.remove(column)
        found: list[Term] = []
        hopeful = [pair for pair in pairs if pair not in present]
        while hopeful and len(found) < min(most, _MOST_AT_ONCE):
            gains = {(a, b): fit.gain(columns[a].crossed(columns[b])) for a, b in hopeful}
            hopeful = [pair for pair in hopeful if gains[pair] > fit.least_gain]
            if hopeful:
                best = max(hopeful, key=gains.__getitem__)
                fit.remove(columns[best[0]].crossed(columns[best[1]]))
                hopeful.remove(best)
                found.append(best)
        return found

    @property
    def _stride(self) -> int:
        return -((self.opened - self.closes) // len(self.targets))

    def _restore(self) -> None:
        require_sound(self.sample.shape == (len(self.facets), len(self.targets)))
        require_sound(self.targets.shape == self.margins.shape and len(self.targets))
        require_sound(self.opened < self.closes and self.labels < self.closes)


@jit(_nrt=False)
def _sample(
    labels: Integers,
    opened: int,
    stride: int,
    learned: Integers,
    sources: Integers,
    levels: Hashes,
    values: NDArray[np.float32],
    targets: Floats,
    margins: Margins,
    sample: NDArray[np.int16],
    sampled_targets: NDArray[np.float32],
    sampled_margins: Margins,
) -> None:
    """`sources` has each facet's place in the rows, or -1; and whether it is a scaled number."""
    waiting = opened - labels[0]
    first = max(waiting, waiting % stride)
    place = (first - waiting) // stride
    labels[0] += len(learned)
    for index in range(first, len(learned), stride):
        row = learned[index]
        sampled_targets[place] = targets[row]
        sampled_margins[place] = margins[index, side_of(margins), LASTING]
        for facet in range(len(sample)):
            source = sources[0, facet]
            if source < 0:
                sample[facet, place] = 0
            elif sources[1, facet]:
                sample[facet, place] = np.int64(values[source, row] * _STEPS)
            else:
                sample[facet, place] = levels[source, row]
        place += 1


class _Residuals:
    """The loss over a sample, to second order in what is added to the margins."""

    def __init__(self, loss: int, targets: Margins, margins: Margins) -> None:
        expected = margins.astype(np.float64)
        self.curvatures = np.ones(len(targets))
        if loss == LOGISTIC:
            expected = (1 + np.tanh(expected / 2)) / 2
            self.curvatures = expected * (1 - expected)
        elif loss != SQUARED:
            expected = self.curvatures = np.exp(np.minimum(expected, 30))
        self.residuals = targets - expected
        if loss == LOGISTIC:
            self.residuals[targets > 1] = 0  # a third class has turned up
            self.curvatures = (self.curvatures + self.residuals**2) / 2
        else:
            noise = max(np.sum(self.residuals**2) / np.sum(self.curvatures), 1e-12)
            self.residuals /= np.sqrt(noise)
        self.least_gain = max(_LEAST_GAIN, _LEAST_SHARE * self.curvatures.sum())
        self._later = np.arange(len(targets)) >= len(targets) // 2

    def remove(self, column: _Column) -> None:
        """Take out what a term can explain."""
        pulls, curvatures = self._sums(column.codes, column.cells, column.values)
        effects = pulls / (curvatures + _PRIOR)
        self.residuals = self.residuals - self.curvatures * column.values * effects[column.codes]

    def gain(self, column: _Column) -> float:
        """The loss that a term saves on each half of the sample, when fitted on the other."""
        codes = column.codes + self._later * column.cells
        sums = self._sums(codes, 2 * column.cells, column.values)
        pulls, curvatures = (part.reshape(2, -1) for part in sums)
        effects = (pulls / (curvatures + _PRIOR))[::-1]
        return float(np.sum(effects * pulls - effects**2 * curvatures / 2))

    def _sums(self, codes: Integers, cells: int, values: Floats) -> tuple[np.ndarray, np.ndarray]:
        pulls = np.bincount(codes, self.residuals * values, cells)
        return pulls, np.bincount(codes, self.curvatures * values**2, cells)


def _column(line: NDArray[np.int16], facet: Facet) -> _Column:
    if facet.view == "scaled":
        return _Column(np.zeros(len(line), np.int64), 1, line / _STEPS)
    levels, codes = np.unique(line, return_inverse=True)
    return _Column(codes, len(levels), np.ones(len(line)))


def _pairs(facets: list[Facet]) -> list[tuple[Facet, Facet]]:
    """Every pair but a number's bin with its own value."""
    pairs = combinations(facets, 2)
    return [(a, b) for a, b in pairs if not (a.column == b.column and b.view == "scaled")]
