"""What every kind of model implements, so that commands needn't know which kind they have."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import Values, as_numbers
from eddyline.base.errors import InputError
from eddyline.base.jit import Index, inline
from eddyline.base.summary import Summary
from eddyline.features.encoder import Encoder
from eddyline.features.roles import Role
from eddyline.features.rows import ArrayRows, Rows
from eddyline.models.abilities import Abilities
from eddyline.models.classes import Classes

Task = Literal["classify", "regress"]

#: A row for each row: its predicted quantity, or the probability of each class by index.
Scores = NDArray[np.float64]

#: A quantity beyond this is taken as missing: its square would not fit in a model's sums.
LARGEST_TARGET = 1e30
#: A row counts for no more than this many, so that the square of its gradient fits in 32 bits.
HEAVIEST = 1e6


class Supervision(NamedTuple):
    """What is known of each row, beside its features."""

    #: A quantity or a class index. Only rows where it isn't NaN are learned.
    targets: NDArray[np.float64]
    weights: NDArray[np.float64]
    #: A learner may write here when it predicts a row, and read it when it learns the row, however
    #: much later that is. NaN where it wrote nothing.
    prediction_state: NDArray[np.float32]


NO_SUPERVISION = Supervision(np.empty(0), np.empty(0), np.empty((0, 0), np.float32))


class Schedule(NamedTuple):
    """Predict the rows from `start` on and learn the rows in `learn`, interleaved.

    Before the i-th prediction, the first `learned[i]` of `learn` are learned. Any others follow the
    last prediction.
    """

    start: int
    learn: NDArray[np.int64]
    learned: NDArray[np.int64]

    @classmethod
    def learning(cls, rows: NDArray[np.int64]) -> Self:
        return cls(0, rows, np.empty(0, np.int64))

    @classmethod
    def predicting(cls, start: int, stop: int) -> Self:
        return cls(start, np.empty(0, np.int64), np.zeros(stop - start, np.int64))

    @property
    def stop(self) -> int:
        return self.start + len(self.learned)

    def split(self, learns: int, predictions: int | None = None) -> tuple[Self, Self]:
        """The part up to a number of rows learned, and the rest.

        The first part has every prediction made before that number is reached, unless
        `predictions` says how many.
        """
        if predictions is None:
            predictions = int(np.searchsorted(self.learned, learns))
        cls = type(self)
        middle = self.start + predictions
        return (
            cls(self.start, self.learn[:learns], self.learned[:predictions]),
            cls(middle, self.learn[learns:], self.learned[predictions:] - learns),
        )

    def chunks(self, size: int) -> Iterator[Self]:
        """Parts that predict at most `size` rows and learn at most as many."""
        rest = self
        while max(len(rest.learn), len(rest.learned)) > size:
            if len(rest.learned) > size and rest.learned[size] < size:
                part, rest = rest.split(int(rest.learned[size]), size)
            else:
                part, rest = rest.split(size)
            yield part
        yield rest


@inline
def is_predicting(schedule: Schedule, predicted: Index, learned: Index) -> bool:
    """For a kernel that has predicted and learned so many rows: whether a prediction is next."""
    return predicted < len(schedule.learned) and schedule.learned[predicted] <= learned


#: A kernel that returns nothing, with its arguments `bound`.
Call = Callable[[], object]


def bound(kernel: Any, *arguments: Any) -> Call:
    return partial(kernel, *arguments)


class Work(NamedTuple):
    """Calls that carry out a schedule, and the array in which they leave its predictions.

    They depend on the shapes of the rows and labels, and not on their contents. So a caller that
    has one event at a time can refill the same arrays, and run the same work again.
    """

    calls: list[Call]
    scores: Scores

    def run(self) -> Scores:
        for call in self.calls:
            call()
        return self.scores


@dataclass(frozen=True)
class Feature:
    name: str
    weight: float
    #: The class that the weight speaks for, where there are more than two.
    label: str | None = None
    #: What it is ranked by, if not its weight: that times the root of its Σ gradient².
    evidence: float | None = None

    def to_dict(self) -> dict[str, Any]:
        more = {"class": self.label, "evidence": self.evidence}
        given = {key: value for key, value in more.items() if value is not None}
        return {"name": self.name, "weight": self.weight, **given}


class Learner(Summary):
    """A model of encoded rows. A kind implements `step`, and gets the array methods for free."""

    abilities: ClassVar[Abilities] = Abilities()

    task: Task
    classes: Classes

    def __init__(self, task: Task) -> None:
        self.task = task
        self.classes = Classes()

    @property
    def state_width(self) -> int:
        """How many numbers it keeps in `Supervision.prediction_state` for each row.

        That never changes, and is the same for its `warm_clone`.
        """
        return 0

    def prepare(self, encoder: Encoder) -> None:
        """Called once, before any row, with the encoder that will make them."""

    def can_expect(self, roles: dict[str, Role]) -> bool:
        """Whether it would gain by counting the values of these columns ahead."""
        return False

    def expect(self, batches: Iterable[Rows]) -> None:
        """Look over the rows to come, if it `can_expect`. End with `expect(())`."""

    def announce(self) -> None:
        """Warn, once, of what the fit left out."""

    def renumber(self, places: Integers) -> None:
        """For a kind that `names_rows`: the rows that it learned were at these places."""

    def end_first_pass(self) -> None:
        """The rows that follow have been learned before, so they are no test of anything."""

    @abstractmethod
    def step(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Scores:
        """Carry out the schedule and return its predictions, `outputs` columns wide.

        The rows predicted are the stream's next events, and a learner may count them. To read a
        learner and change nothing, call `scores`.

        `classes` already holds every class of the batch; to keep batches from mattering, give no
        probability to an index above the highest learned so far.
        """

    def finish(self, rows: Rows) -> None:
        """Called after the last `step` on `rows`, before the learner is read, copied or saved."""

    @abstractmethod
    def warm_clone(self) -> Self:
        """A challenger: a learner with these settings and classes, ready for a changed stream."""

    def restart(self) -> None:
        """The stream has changed for good: keep what was learned, but be quick to unlearn it."""

    def for_predicting(self) -> Self:
        """A copy that answers requests while this learner goes on learning."""
        return self.copy()

    def snapshot(self) -> Self:
        """A copy that is only ever asked for `scores`, and needn't hold more than that takes."""
        return self.for_predicting()

    def caught_up(self) -> Self:
        """This learner, or a copy that has learned the rows that it was keeping back."""
        return self

    def for_export(self) -> Self:
        """The learner that goes on as its C header would. For a kind that `exports`."""
        return self

    def intervals(self, predictions: Floats, level: float) -> tuple[Floats, Floats]:
        """Bounds round predictions from `scores`, between which `level` of the labels fall."""
        raise InputError(
            f"A model of kind {self.kind} keeps no errors, so it can't give an --interval."
        )

    def calibrate(self, predictions: Floats, labels: Floats) -> None:
        """Have `intervals` go by these errors, in place of those that it has kept."""

    def left_alone(self) -> dict[str, float] | None:
        """The progressive score of what `scores` uses, where `step` uses more than that."""
        return None

    def reset_left_alone(self) -> None:
        """Have `left_alone` speak only of the labels that are learned from now on."""

    def unlearn(self, rows: Rows, supervision: Supervision) -> None:
        """Forget rows that were learned."""
        raise InputError(
            f"A model of kind {self.kind} can't forget rows. Table models and neighbours can."
        )

    def set_coefficients(
        self, keys: NDArray[np.uint32], weights: Floats, intercepts: Floats
    ) -> None:
        """For a linear kind that has met these features: take `[feature, margin]` weights."""
        raise InputError(f"A model of kind {self.kind} has no weights to set.")

    def recoded(self, old: Encoder, new: Encoder) -> Self:
        """This learner, fit to merge with one of another encoder. For kinds with no ancestor."""
        return self

    def branch(self, rows: int) -> None:
        """Go on from the model as it is now, which was given this many rows."""

    def shared_rows(self, other: Self) -> int:
        """How many rows a merge with `other` knows that both have learned, and counts once."""
        return 0

    def emptied(self, rows: Rows, supervision: Supervision) -> Self:
        """A learner of no rows, whose copies merge exactly. `rows` are the stream's first."""
        return self.warm_clone()

    @property
    def first_step_rows(self) -> int:
        """How many rows copies must have learned together before they can be averaged."""
        return 0

    def count_once(self, ancestor: Self) -> None:
        """After a merge of two that went on from `ancestor`, stop counting its rows twice."""

    def move_to(self, device: str) -> None:
        if device not in self.abilities.devices:
            raise InputError(f"--device {device} is only for --model knn.")

    def top_features(self, count: int = 10) -> list[Feature]:
        """The features that matter most: by evidence, if the kind keeps any."""
        return []

    def heaviest_features(self, count: int = 10) -> list[Feature]:
        """The features with the largest weights, however rare they are."""
        return self.top_features(count)

    def explain(self, rows: Rows, count: int) -> list[str]:
        """For each row, the `count` things that most moved its prediction, in words."""
        raise InputError(f"A model of kind {self.kind} can't explain its predictions.")

    @property
    def bytes_beside(self) -> dict[str, int]:
        """Bounded memory that the budget doesn't count, such as names, by what it is for."""
        return {}

    @property
    def outputs(self) -> int:
        return 1 if self.task == "regress" else len(self.classes)

    def supervision(self, labels: Values, weights: Values | None = None) -> Supervision:
        labelled = self.labelled(labels, weights)
        return self.with_state(len(labelled.targets), labelled)

    def labelled(self, labels: Values, weights: Values | None = None) -> Supervision:
        """`supervision` with no room for `prediction_state`, for a caller that makes its own."""
        if self.task == "classify":
            targets = self.classes.encode(labels)
        else:
            targets = as_numbers(labels)
            targets = np.where(np.abs(targets) <= LARGEST_TARGET, targets, np.nan)
        no_state = np.empty((len(targets), 0), np.float32)
        if weights is None:
            return Supervision(targets, np.ones(len(targets)), no_state)
        scaled = np.nan_to_num(as_numbers(weights))
        if len(scaled) != len(targets) or (scaled < 0).any():
            raise InputError("There must be one weight for each row, and none below 0.")
        return Supervision(targets, scaled, no_state)

    def with_state(self, rows: int, supervision: Supervision) -> Supervision:
        """With a `prediction_state` to write in, even if the caller keeps none."""
        count, width = supervision.prediction_state.shape
        if count >= rows and width >= self.state_width:
            return supervision
        blank = np.full((rows, self.state_width), np.nan, np.float32)
        return supervision._replace(prediction_state=blank)

    def learn(self, rows: Rows, supervision: Supervision) -> None:
        """Learn every row that has a label, in order."""
        self.step(
            rows, supervision, Schedule.learning(np.flatnonzero(~np.isnan(supervision.targets)))
        )
        self.finish(rows)

    def scores(self, rows: Rows, start: int = 0, stop: int | None = None) -> Scores:
        """What the model says when it is left alone. No row's answer depends on another row."""
        schedule = Schedule.predicting(start, len(rows) if stop is None else stop)
        return self.step(rows, NO_SUPERVISION, schedule)

    def scores_under(self, rows: Rows, settings: list[dict[str, Any]]) -> Iterable[Scores]:
        """`scores` under each of these choices of its `prediction_settings`."""
        return [self.scores(rows)] * len(settings)

    def live_scores(self, rows: Rows) -> Scores:
        """What `step` would say of each row if it were the next event. Nothing changes."""
        return self.scores(rows)

    def partial_fit(self, X: Any, y: Values, sample_weight: Values | None = None) -> Self:
        """Learn the rows of a NumPy or SciPy sparse matrix, in order."""
        rows = ArrayRows(X)
        if len(rows) != len(y):
            raise InputError(f"X has {len(rows):,} rows and y has {len(y):,}. They must match.")
        self.learn(rows, self.supervision(y, sample_weight))
        return self

    def predict(self, X: Any) -> np.ndarray:
        scores = self.scores(ArrayRows(X))
        if self.task == "regress":
            return scores[:, 0]
        return self.classes.choose(scores).to_numpy(zero_copy_only=False)

    def predict_proba(self, X: Any) -> Scores:
        """A column for each of `classes_`."""
        return self.probabilities(self.scores(ArrayRows(X)))

    @property
    def classes_(self) -> np.ndarray:
        return np.array([self.classes.labels[index] for index in self.classes.order])

    def probabilities(self, scores: Scores) -> Scores:
        """Scores in the order of `classes_`; two columns until two classes have been met."""
        if self.task == "regress":
            raise InputError("This model predicts a quantity, so it has no probabilities.")
        order = self.classes.order
        in_order = len(order) < 2 or (order == [0, 1] and scores.shape[1] == 2)
        return scores if in_order else scores.take(order, axis=1)


class BlockLearner(Learner):
    """For a kind that learns many rows at once.

    It sets rows aside with `keep`, and learns them with `fit_block` each time there are `block` of
    them. Predictions in a schedule don't see the remainder, so batches don't matter. A plain read
    (`scores`) does see it, through a copy.
    """

    block: int
    _kept: int

    def __init__(self, task: Task, block: int) -> None:
        super().__init__(task)
        self.block = block
        self._kept = 0

    @property
    def first_step_rows(self) -> int:
        return self.block

    @abstractmethod
    def keep(self, rows: Rows, supervision: Supervision, chosen: NDArray[np.int64]) -> None:
        """Add the chosen rows to the remainder, which is saved with the learner."""

    @abstractmethod
    def fit_block(self) -> None:
        """Learn the remainder, and empty it."""

    @abstractmethod
    def score(self, rows: Rows, start: int, stop: int) -> Scores:
        """Predict some rows from what has been digested, which may be nothing yet."""

    def step(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Scores:
        scores = [np.empty((0, self.outputs))]
        while len(schedule.learn) or len(schedule.learned):
            part, schedule = schedule.split(self.block - self._kept)
            if len(part.learned):
                scores.append(self.score(rows, part.start, part.stop))
            if len(part.learn):
                self.keep(rows, supervision, part.learn)
                self._kept += len(part.learn)
            if self._kept == self.block:
                self.fit_block()
                self._kept = 0
        return np.concatenate(scores)

    def scores(self, rows: Rows, start: int = 0, stop: int | None = None) -> Scores:
        return self.caught_up().score(rows, start, len(rows) if stop is None else stop)

    def for_predicting(self) -> Self:
        return self.caught_up().copy()

    def caught_up(self) -> Self:
        if not self._kept:
            return self
        twin = self.copy()
        twin.fit_block()
        twin._kept = 0
        return twin
