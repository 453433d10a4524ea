"""k nearest neighbours (Cover and Hart, "Nearest neighbor pattern classification", 1967)."""

import copy
import operator
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.columns import Values
from eddyline.base.errors import InputError, log, require_choice
from eddyline.base.summary import require_sound
from eddyline.base.units import parse_bytes
from eddyline.features import dense
from eddyline.features.encoder import Encoder
from eddyline.features.rows import ArrayRows, Rows
from eddyline.models.abilities import Abilities
from eddyline.models.ancestry import AdditiveLearner
from eddyline.models.learner import Schedule, Scores, Supervision, Task
from eddyline.models.neighbors import votes
from eddyline.models.neighbors.distance import METRICS, Indices, Matrix, Nearest
from eddyline.models.neighbors.finder import Finder
from eddyline.models.neighbors.gpu import card
from eddyline.models.neighbors.recoding import recode
from eddyline.models.neighbors.store import PointStore

MAX_NEIGHBORS = 10_000
#: Values are cut off here, so that squared distances stay finite.
_LARGEST = 1e150
#: This many points or fewer are always searched exactly.
_FEW = 1_000
#: The most rows learned between searches.
_STRETCH = 1 << 16
#: The most neighbours listed by one search.
_LISTED = 1 << 20
#: The recall that a search aims for when only `pca` is given.
_RECALL_AFTER_PCA = 0.95


class KNeighbors(AdditiveLearner):
    """Predicts from the `k` stored rows nearest to a query.

    The search is exact: it finds what double-precision brute force finds, and of two points at one
    distance takes the earlier.

    Parameters
    ----------
    k
        How many neighbours vote.
    metric
        "euclidean", "manhattan" or "cosine".
    weights
        "uniform", or "distance" to weight each vote by the inverse of its distance.
    smooth
        Whether a class that gets no vote keeps a small probability. The default is yes for tables
        and no for arrays.
    keep
        Once the budget is full, keep a sliding "window" or a uniform "reservoir".
    recall
        Search approximately, in only as many cells as will find this share of the neighbours.
    pca
        Project the points to this many columns for an approximate search.
    columns
        Limit the distance to these columns, by index.
    device
        "cpu", or "cuda" for exact searches on a GPU.
    budget
        The most memory for stored rows, in bytes or as "64MB". The default holds 100,000 rows.
    task
        "classify" or "regress".
    seed
        Seeds the reservoir.

    Examples
    --------
    >>> knn = KNeighbors(k=2, metric="manhattan")
    >>> knn.partial_fit([[0, 0], [1, 1], [5, 5]], ["low", "low", "high"]).predict([[1, 0]])
    array(['low'], dtype=object)
    >>> knn.kneighbors([[4, 5]])
    (array([[1., 7.]]), array([[2, 1]]))
    """

    kind = "knn"
    abilities = Abilities(
        needs_ancestor=False,
        exact_in_one_pass=True,
        votes=True,
        names_rows=True,
        prediction_settings=("k", "weights"),
        devices=("cpu", "cuda"),
    )

    k: int
    metric: str
    weights: str
    smooth: bool | None
    recall: float
    pca: int | None
    columns: tuple[int, ...]
    #: The number of columns in a row, before any are chosen; 0 until a row is learned.
    _width: int
    _store: PointStore
    #: How many rows had been learned at `branch`.
    _inherited: int

    def __init__(
        self,
        k: int = 5,
        metric: str = "euclidean",
        weights: str = "uniform",
        *,
        smooth: bool | None = None,
        keep: str = "window",
        recall: float | None = None,
        pca: int | None = None,
        columns: Sequence[int] = (),
        device: str = "cpu",
        budget: str | int | None = None,
        task: Task = "classify",
        seed: int = 0,
    ) -> None:
        super().__init__(task)
        require_choice("metric", metric, METRICS)
        require_choice("weighting", weights, votes.WEIGHTINGS)
        require_choice("way to keep rows", keep, ("window", "reservoir"))
        if pca is not None and pca not in range(1, 10_000):
            raise InputError(f"pca is a number of components, such as 64, not {pca}.")
        if recall is not None and not 0 < recall <= 1:
            raise InputError(f"recall is a share above 0 and up to 1, such as 0.95, not {recall}.")
        self.k = _checked(k)
        self.metric = metric
        self.weights = weights
        if smooth not in (None, True, False):
            raise InputError(f"smooth is true or false, not {smooth}.")
        self.smooth = None if smooth is None else bool(smooth)
        self.recall = recall or (_RECALL_AFTER_PCA if pca else 1.0)
        self.pca = int(pca) if pca else None
        self.columns = tuple(map(operator.index, np.ravel(columns)))
        self._width = 0
        self._inherited = 0
        self._forget_ancestors()
        self._store = PointStore(None if budget is None else parse_bytes(budget), keep, seed)
        self._restore()
        self.move_to(device)

    def __len__(self) -> int:
        return len(self._store)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._store.points)

    def move_to(self, device: str) -> None:
        """Run exact searches on "cpu" or "cuda". That belongs to the machine, so it isn't saved."""
        require_choice("device", device, ("cpu", "cuda"))
        if device == "cuda":
            card()
        self._finder.device = device

    def kneighbors(self, X: Any, k: int | None = None) -> tuple[Floats, Indices]:
        """The distances and ids of each row's neighbours, nearest first. Ids count rows learned."""
        nearest = self._read(self._values(ArrayRows(X)), _checked(self.k if k is None else k))
        return nearest.true_distances(self.metric), self._store.points.ids[nearest.numbers]

    def forget(self, X: Any, y: Values) -> None:
        """Drop the stored point that equals each row, in features and label."""
        known = copy.deepcopy(self.classes)
        supervision = self.supervision(y)
        self.classes = known  # forgetting a label mustn't introduce it
        self.unlearn(ArrayRows(X), supervision)

    def unlearn(self, rows: Rows, supervision: Supervision) -> None:
        labelled = np.flatnonzero(~np.isnan(supervision.targets))
        values = self._values(rows)[labelled]
        held = self._store.points.targets
        removed = self._store.remove(values, supervision.targets[labelled]) if len(self) else 0
        self._finder.reset()
        if self.task == "classify" and removed:
            gone = np.setdiff1d(held, self._store.points.targets)
            self.classes.drop(gone.astype(np.int64).tolist())
        self._end_branch()  # a relative may still hold these rows
        if removed < len(labelled):
            log.warning(f"{len(labelled) - removed:,} of the rows to forget weren't in the model.")

    def step(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Scores:
        # Rows are stored ahead of the predictions, each of which sees only as far as its horizon.
        if len(schedule.learn):
            self._widen(rows)
        values = self._values(rows)
        store = self._store
        scores = [np.empty((0, self.outputs))]
        while len(schedule.learn) or len(schedule.learned):
            admitted = store.admissible(min(len(schedule.learn), _STRETCH), values.shape[1])
            horizons = len(store) + np.append(0, admitted.cumsum())
            predictions = int(np.searchsorted(schedule.learned, len(admitted), "right"))
            part, schedule = schedule.split(len(admitted), predictions)
            if len(part.learn):
                store.add(
                    values[part.learn],
                    supervision.targets[part.learn],
                    supervision.weights[part.learn],
                )
                self._width = rows.dense.shape[1]
                if self.smooth is None:
                    self.smooth = not isinstance(rows, ArrayRows)
            for batch in self._batches(predictions):
                queries = values[part.start : part.stop][batch]
                nearest = self._finder.exact(store, queries, self.k, horizons[part.learned[batch]])
                scores.append(self._vote(nearest, self.k, self.weights))
            if len(schedule.learn) and not len(admitted):
                store.make_room()
                self._finder.reset()
        return np.concatenate(scores)

    def scores(self, rows: Rows, start: int = 0, stop: int | None = None) -> Scores:
        values = self._values(rows)[start:stop]
        batches = (self._read(values[batch], self.k) for batch in self._batches(len(values)))
        scores = [self._vote(nearest, self.k, self.weights) for nearest in batches]
        return np.concatenate([np.empty((0, self.outputs)), *scores])

    def scores_under(self, rows: Rows, settings: list[dict[str, Any]]) -> Iterator[Scores]:
        """The scores that each choice of `k` and `weights` would give, from one search."""
        own: dict[str, Any] = {"k": self.k, "weights": self.weights}
        ways = [own | setting for setting in settings]
        choices = [(int(way["k"]), str(way["weights"])) for way in ways]
        nearest = self._read(self._values(rows), max(k for k, _ in choices))
        for k, weighting in choices:
            first = Nearest(nearest.distances[:, :k], nearest.numbers[:, :k], nearest.horizons)
            yield self._vote(first, k, weighting)

    def explain(self, rows: Rows, count: int) -> list[str]:
        nearest = self._read(self._values(rows), _checked(count))
        points = self._store.points
        names = self.classes.names()
        label = "{:.6g}".format if self.task == "regress" else lambda index: names[int(index)]
        return [
            "; ".join(
                f"row {points.ids[number] + 1} ({label(points.targets[number])}) at {distance:.3g}"
                for number, distance in zip(numbers, distances, strict=True)
            )
            for numbers, distances in zip(
                nearest.numbers, nearest.true_distances(self.metric), strict=True
            )
        ]

    def renumber(self, places: Indices) -> None:
        """The latest rows came shuffled. Put them back in the order of their `places`."""
        self._store.renumber(np.argsort(np.argsort(places)))
        self._finder.reset()

    def fingerprint(self) -> str:
        return self._recoded_from or super().fingerprint()

    def _contents(self) -> list[np.ndarray]:
        return list(self._store.points)

    def _row_count(self) -> int:
        return self._store.seen

    def _start_branch(self) -> None:
        self._inherited = self._store.seen

    def _added(self) -> Self:
        twin = self.copy()
        twin._store.drop_first(self._inherited)
        return twin

    def _become(self, other: Self) -> None:
        super()._become(other)
        self._restore()
        self.move_to(other._finder.device)

    def _require_mergeable(self, other: Self) -> None:
        self._require_same(other, "task", "k", "metric", "weights", "columns")
        if self._store.keep != other._store.keep:
            raise InputError("Can't merge: one keeps a window and the other a reservoir.")
        if self._width and other._width:
            self._require_same(other, "_width")

    def _absorb(self, other: Self) -> None:
        if not len(other):
            return
        self._store.capacity(other._store.width)
        targets = other._store.points.targets
        if self.task == "classify":
            targets = self.classes.encode(other.classes.labels)[targets.astype(np.int64)]
        self._store.merge(other._store, targets)
        self._width = other._width
        self.smooth = other.smooth if self.smooth is None else self.smooth
        self._finder.reset()

    def recoded(self, old: Encoder, new: Encoder) -> Self:
        """A copy whose points, which `old` encoded, are as `new` would have encoded them."""
        if self.columns and dense.names(old) != dense.names(new):
            raise InputError("Can't merge: their chosen columns are different features.")
        twin = self.copy()
        twin._recoded_from = self.fingerprint()
        if len(self):
            whole = np.zeros((len(self), len(dense.names(old))), np.float32)
            whole[:, self.columns or slice(self._width)] = self._store.points.values
            whole = recode(whole, old, new)
            twin._store.rewrite(whole[:, self.columns or slice(None)])
            twin._width = whole.shape[1]
        return twin

    def warm_clone(self) -> Self:
        twin = self.copy()
        twin._store = PointStore(self._store.budget, self._store.keep, self._store.seed)
        twin._forget_ancestors()
        return twin

    def describe(self, top: int = 10) -> dict[str, Any]:
        store = self._store
        about = {"k": self.k, "metric": self.metric, "weights": self.weights, "keep": store.keep}
        about |= {"points": len(store), "columns": store.width}
        if self._approximate:
            index = self._finder.approximate(store, self.k, self.recall, self.pca)
            about |= {"cells": index.cells, "probes": index.probes, "measured_recall": index.recall}
        return super().describe(top) | about

    @property
    def _approximate(self) -> bool:
        return self.recall < 1 and len(self) > _FEW

    def _read(self, queries: Matrix, k: int) -> Nearest:
        k = min(k, len(self))
        if self._approximate:
            index = self._finder.approximate(self._store, self.k, self.recall, self.pca)
            return index.nearest(queries, k)
        return self._finder.exact(self._store, queries, k, np.full(len(queries), len(self)))

    def _vote(self, nearest: Nearest, k: int, weighting: str) -> Scores:
        points = self._store.points
        numbers = nearest.numbers
        if len(self):
            distances = nearest.true_distances(self.metric)
            targets = points.targets[numbers]
            shares = votes.shares(distances, points.weights[numbers] * (numbers >= 0), weighting)
        else:
            targets = shares = np.zeros((len(numbers), 1))
        if self.task == "regress":
            return votes.mean_target(targets, shares)
        scores = votes.class_shares(targets, shares, self.outputs)
        if self.smooth and len(scores):
            return votes.backed_off(scores, points.targets, nearest.horizons, k)
        return scores

    def _batches(self, count: int) -> list[slice]:
        size = _LISTED // self.k
        return [slice(at, at + size) for at in range(0, count, size)]

    def _widen(self, rows: Rows) -> None:
        """Columns that the encoder has taken up since are 0 for the points stored."""
        extra = rows.dense.shape[1] - self._width
        if self._width and extra > 0 and not isinstance(rows, ArrayRows):
            self._width += extra
            if not self.columns:
                self._store.widen(extra)
                self._finder.reset()

    def _values(self, rows: Rows) -> Matrix:
        values = rows.dense if isinstance(rows, ArrayRows) else rows.dense[:, : self._width or None]
        values = np.ascontiguousarray(values)
        width = values.shape[1]
        if width != (self._width or width):
            raise InputError(f"X has {width} columns, and the model learned {self._width}.")
        if not all(0 <= column < width for column in self.columns):
            raise InputError(f"columns must be indexes from 0 to {width - 1}.")
        values = values[:, self.columns] if self.columns else values
        if values.itemsize > 4 and values.size and max(values.max(), -values.min()) > _LARGEST:
            return values.clip(-_LARGEST, _LARGEST)
        return values

    def _restore(self) -> None:
        self._finder = Finder(self.metric)
        #: A copy that was recoded for a merge is still known by its original's fingerprint.
        self._recoded_from: str | None = None
        width = len(self.columns) or self._width
        require_sound(self.k > 0 and (not len(self) or self._store.width == width))


def _checked(k: int) -> int:
    if k not in range(1, MAX_NEIGHBORS + 1):
        raise InputError(f"k is a whole number of neighbours from 1 to {MAX_NEIGHBORS:,}, not {k}.")
    return int(k)
