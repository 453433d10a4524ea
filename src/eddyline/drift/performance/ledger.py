"""For each window, mergeable sums and histograms of the scores and of the labels that came."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.jit import inline, jit
from eddyline.base.summary import require_sound

#: Bins of log odds x are even in x / (|x| + `_BEND`): 0.03 wide at even odds, 0.15 at 1 in 100.
BINS = 256
_BEND = 4.0
#: Log loss takes no probability as smaller than this.
_SUREST = 1e-7
#: In the bounded loss, a class counts as at least a hundredth as likely as the base rate made it.
_WORST_EXCESS = np.log(100)
#: Rows of a rare class are at most this much likelier to be sampled than the average row.
_MOST_FAVOUR = 200.0
_GOLDEN_RATIO = 0.6180339887498949
#: The arrays grow by this many windows at a time.
_GROWTH = 64


class Sum(IntEnum):
    """What is summed over a window's rows."""

    #: Rows that have a score, and the log loss that scores of many classes expect of themselves.
    SCORED = 0
    ENTROPY = 1
    #: The rest are over rows that have a label too. Losses are log loss or squared error.
    LABELLED = 2
    LOSS = 3
    BASELINE_LOSS = 4
    #: Losses that no single row can dominate. For a quantity, these are capped errors, and the
    #: baseline is the recent labels' centre.
    BOUNDED_LOSS = 5
    BOUNDED_BASELINE_LOSS = 6
    #: Wrong decisions, or absolute error.
    ERROR = 7
    BASELINE_ERROR = 8
    BRIER = 9
    #: The quantity or the positive class's probability, and what came of it.
    PREDICTED = 10
    ACTUAL = 11
    TRUE_POSITIVES = 12
    FALSE_POSITIVES = 13
    #: A quantity, kept within the cap of that centre, and the rows for which that was known.
    BOUNDED_ACTUAL = 14
    BOUNDED_ROWS = 15
    #: Scored rows that had more than two classes.
    MANY_CLASSES = 16
    #: The squares of a quantity.
    ACTUAL_SQUARED = 17
    #: Rows that had no score.
    UNSCORED = 18


class Plane(IntEnum):
    """The histograms. With many classes, a score is the highest probability, and `POSITIVE` means
    that its class came true."""

    NEGATIVE = 0
    POSITIVE = 1
    #: Every row that has a score, with a label or without.
    SCORED = 2
    #: Labels by their class's index, not by their score.
    CLASSES = 3


class Tally(NamedTuple):
    """Of one stretch of the stream or, along a first axis, of several."""

    #: `[Sum]`
    sums: Floats
    #: `[Plane, bin]`
    counts: NDArray[np.int32]


class Period(NamedTuple):
    """Windows that are judged together."""

    first: int
    last: int
    tally: Tally


class Matured(NamedTuple):
    """Rows whose labels have come, as their places in the arrays of a batch."""

    rows: Integers
    windows: Integers
    #: `[row, output]`, as they were when the row was predicted.
    scores: Floats
    baseline: Floats
    targets: Floats
    weights: Floats


class Terms(NamedTuple):
    """What is needed, beside the rows, to book them."""

    #: The index of the positive class, and the probability from which a row counts as one.
    positive: int
    threshold: float
    #: As in `LabelScale`.
    centre: float
    cap: float
    is_squared: bool
    open_window: int
    #: About this many of each window's rows are sampled.
    quota: float


class Sampled(NamedTuple):
    """Some of a `Matured`'s `rows`, with each class about equally common."""

    rows: Integers
    #: How many rows each stands for.
    weights: Floats
    bounded_losses: Floats
    #: Each row's place in the histograms, as `plane * BINS + bin`.
    cells: Integers


class Ledger:
    """The tallies of the windows that may still get labels or be judged."""

    #: In order. The arrays below may have spare rows.
    windows: Integers
    sums: Floats
    counts: NDArray[np.int32]
    #: `[window, 2]`: how many labels came that many windows after their events, by whether they
    #: were positive. The last row stands for all longer delays.
    delays: Floats

    def __init__(self, *, classes: bool) -> None:
        self.windows = np.empty(0, np.int64)
        self.sums = np.zeros((0, len(Sum)))
        self.counts = np.zeros((0, len(Plane), BINS if classes else 0), np.int32)
        self.delays = np.zeros((1, 2))

    def open(self, window: int) -> None:
        """Make room for a window, unless a later one is here already."""
        held = len(self.windows)
        if held and window <= self.windows[-1]:
            return
        self.windows = np.append(self.windows, window)
        if held == len(self.sums):
            self.sums = _extended(self.sums, _GROWTH)
            self.counts = _extended(self.counts, _GROWTH)
            self.delays = _extended(self.delays, max(len(self.sums) - len(self.delays), 0))

    def add_scores(self, scores: Floats, positive: int) -> None:
        """Rows of the latest window."""
        row = len(self.windows) - 1
        _add_scores(scores, positive, self.sums[row], self.counts[row, Plane.SCORED])

    def add_labels(self, matured: Matured, terms: Terms) -> Sampled:
        """Book rows against their windows. Those of a window that isn't here are left out."""
        rows = len(matured.rows)
        integers = np.empty((2, rows), np.int64)
        floats = np.empty((2, rows))
        sampled = Sampled(integers[0], floats[0], floats[1], integers[1])
        tallies = Tally(self.sums, self.counts)
        kept: int = _add_labels(matured, terms, self.windows, tallies, self.delays, sampled)
        return Sampled(integers[0, :kept], floats[0, :kept], floats[1, :kept], integers[1, :kept])

    def rows_of(self, first: int, last: int) -> slice:
        """Where the windows from `first` to `last` are in the arrays."""
        return slice(self.windows.searchsorted(first), self.windows.searchsorted(last, "right"))

    def tallies(self, rows: slice) -> Tally:
        return Tally(self.sums[rows], self.counts[rows])

    def period(self, first: int, last: int) -> Period:
        sums, counts = self.tallies(self.rows_of(first, last))
        if len(sums) == 1:
            return Period(first, last, Tally(sums[0].copy(), counts[0].copy()))
        return Period(first, last, Tally(sums.sum(axis=0), counts.sum(axis=0, dtype=np.int32)))

    def drop(self, count: int) -> None:
        """Forget the oldest windows."""
        self.windows = self.windows[count:]
        self.sums = self.sums[count:].copy()
        self.counts = self.counts[count:].copy()

    def decide_again(self, threshold: float) -> None:
        """Count two classes' decisions at another threshold, to the nearest bin."""
        two = self.sums[:, Sum.MANY_CLASSES] == 0
        self.sums[two] = decided(Tally(self.sums[two], self.counts[two]), threshold).sums

    def _restore(self) -> None:
        rows = len(self.sums)
        require_sound(self.sums.shape == (rows, len(Sum)) and len(self.windows) <= rows)
        require_sound(self.counts.shape in [(rows, len(Plane), bins) for bins in (0, BINS)])
        require_sound(self.delays.shape[1:] == (2,) and len(self.delays) > 0)


def bin_log_odds() -> Floats:
    """The log odds at the middle of each bin."""
    even = (2 * np.arange(BINS) + 1) / BINS - 1
    return np.clip(_BEND * even / (1 - np.abs(even)), np.log(_SUREST), -np.log(_SUREST))


def bin_probabilities() -> Floats:
    return 1 / (1 + np.exp(-bin_log_odds()))


def decided(tally: Tally, threshold: float) -> Tally:
    """The tally, with its decisions counted from its histograms."""
    sums = tally.sums.copy()
    flagged = tally.counts @ (bin_probabilities() >= threshold).astype(np.float64)
    right = flagged[..., Plane.POSITIVE]
    wrong = flagged[..., Plane.NEGATIVE]
    sums[..., Sum.TRUE_POSITIVES] = right
    sums[..., Sum.FALSE_POSITIVES] = wrong
    sums[..., Sum.ERROR] = wrong + sums[..., Sum.ACTUAL] - right
    return Tally(sums, tally.counts)


def _extended(array: NDArray[Any], rows: int) -> NDArray[Any]:
    return np.concatenate([array, np.zeros((rows, *array.shape[1:]), array.dtype)])


@inline
def _bin(probability: float) -> int:
    log_odds = np.log(np.float32(max(probability, _SUREST) / max(1 - probability, _SUREST)))
    return min(int((log_odds / (abs(log_odds) + _BEND) + 1) * (BINS / 2)), BINS - 1)


@inline
def _likeliest(scores: Floats, row: int) -> int:
    best = 0
    for head in range(1, scores.shape[1]):
        best = head if scores[row, head] > scores[row, best] else best
    return best


@jit(_nrt=False)
def _add_scores(scores: Floats, positive: int, sums: Floats, counts: NDArray[np.int32]) -> None:
    rows, outputs = scores.shape
    for row in range(rows):
        if np.isnan(scores[row, 0]):
            sums[Sum.UNSCORED.value] += 1
            continue
        sums[Sum.SCORED.value] += 1
        if outputs == 1 or not len(counts):
            continue
        if outputs == 2:
            counts[_bin(scores[row, positive])] += 1
            continue
        counts[_bin(scores[row, _likeliest(scores, row)])] += 1
        sums[Sum.MANY_CLASSES.value] += 1
        for chance in scores[row]:
            sums[Sum.ENTROPY.value] -= chance * np.log(np.float32(max(chance, _SUREST)))


@jit(_nrt=False)
def _add_labels(
    matured: Matured,
    terms: Terms,
    windows: Integers,
    tallies: Tally,
    delays: Floats,
    sampled: Sampled,
) -> int:
    outputs = matured.scores.shape[1]
    if not len(windows) or (outputs > 1 and not tallies.counts.shape[2]):
        return 0
    kept = 0
    place = len(windows) - 1
    for row in matured.rows:
        target = matured.targets[row]
        window = matured.windows[row]
        while place > 0 and windows[place] > window:
            place -= 1
        while place < len(windows) - 1 and windows[place] < window:
            place += 1
        is_known = not (np.isnan(target) or np.isnan(matured.scores[row, 0]))
        if windows[place] != window or not is_known or matured.weights[row] == 0:
            continue
        sums = tallies.sums[place]
        sums[Sum.LABELLED.value] += 1
        if outputs == 1:
            loss = _book_quantity(matured, row, terms, sums)
            cell = 0
            favour = 1.0
        else:
            loss, cell = _book_class(matured, row, terms, sums, tallies.counts[place])
            favour = 1 / max(outputs * matured.baseline[row, int(target)], 1 / _MOST_FAVOUR)
        delay = min(max(terms.open_window - window, 0), len(delays) - 1)
        delays[delay, int(outputs == 2 and target == terms.positive)] += 1
        # A window is taken to be as large as the one before, until it proves larger.
        labelled = sums[Sum.LABELLED.value]
        earlier = tallies.sums[place - 1, Sum.SCORED.value] if place else 0.0
        chance = min(terms.quota * favour / max(earlier, labelled), 1.0)
        draw = (labelled + window % 1000) * _GOLDEN_RATIO
        if draw - np.floor(draw) < chance and not np.isnan(loss):
            sampled.rows[kept] = row
            sampled.weights[kept] = 1 / chance
            sampled.bounded_losses[kept] = loss
            sampled.cells[kept] = cell
            kept += 1
    return kept


@inline
def _book_quantity(matured: Matured, row: int, terms: Terms, sums: Floats) -> float:
    """Returns the bounded loss."""
    predicted = matured.scores[row, 0]
    actual = matured.targets[row]
    sums[Sum.LOSS.value] += (predicted - actual) ** 2
    sums[Sum.BASELINE_LOSS.value] += (matured.baseline[row, 0] - actual) ** 2
    sums[Sum.ERROR.value] += abs(predicted - actual)
    sums[Sum.PREDICTED.value] += predicted
    sums[Sum.ACTUAL.value] += actual
    sums[Sum.ACTUAL_SQUARED.value] += actual**2
    if np.isnan(terms.cap):
        return np.nan
    deviation = min(max(actual - terms.centre, -terms.cap), terms.cap)
    loss = min(abs(predicted - actual), terms.cap)
    baseline_loss = abs(deviation)
    if terms.is_squared:  # over the cap, so that both stay in the label's unit
        loss *= loss / terms.cap
        baseline_loss *= baseline_loss / terms.cap
    sums[Sum.BOUNDED_LOSS.value] += loss
    sums[Sum.BOUNDED_BASELINE_LOSS.value] += baseline_loss
    sums[Sum.BOUNDED_ACTUAL.value] += terms.centre + deviation
    sums[Sum.BOUNDED_ROWS.value] += 1
    return loss


@inline
def _book_class(
    matured: Matured, row: int, terms: Terms, sums: Floats, counts: NDArray[np.int32]
) -> tuple[float, int]:
    """Returns the bounded loss, and the row's cell."""
    scores = matured.scores
    actual = int(matured.targets[row])
    loss = -np.log(max(scores[row, actual], _SUREST))
    baseline_loss = -np.log(max(matured.baseline[row, actual], _SUREST))
    bounded = min(loss, baseline_loss + _WORST_EXCESS)
    sums[Sum.LOSS.value] += loss
    sums[Sum.BASELINE_LOSS.value] += baseline_loss
    sums[Sum.BOUNDED_LOSS.value] += bounded
    sums[Sum.BOUNDED_BASELINE_LOSS.value] += baseline_loss
    sums[Sum.BASELINE_ERROR.value] += _likeliest(matured.baseline, row) != actual
    if scores.shape[1] == 2:
        score = scores[row, terms.positive]
        happened = actual == terms.positive
        flagged = score >= terms.threshold
        sums[Sum.ERROR.value] += flagged != happened
        sums[Sum.BRIER.value] += (score - happened) ** 2
        sums[Sum.PREDICTED.value] += score
        sums[Sum.ACTUAL.value] += happened
        sums[Sum.TRUE_POSITIVES.value] += flagged & happened
        sums[Sum.FALSE_POSITIVES.value] += flagged & (not happened)
    else:
        chosen = _likeliest(scores, row)
        score = scores[row, chosen]
        happened = chosen == actual
        sums[Sum.ERROR.value] += not happened
        sums[Sum.BRIER.value] += 1 - 2 * scores[row, actual]
        for chance in scores[row]:
            sums[Sum.BRIER.value] += chance**2
    place = _bin(score)
    counts[int(happened), place] += 1
    counts[Plane.CLASSES.value, min(actual, BINS - 1)] += 1
    return bounded, int(happened) * BINS + place
