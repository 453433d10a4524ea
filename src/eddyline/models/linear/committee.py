"""The `auto` model: an AWM-Sketch that finds its own learning rates, crosses and history."""

import copy
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.errors import InputError, require_choice
from eddyline.base.options.group import Names, split_names
from eddyline.base.summary import require_sound
from eddyline.features.encoder import Encoder
from eddyline.features.rows import Rows
from eddyline.features.terms import Term
from eddyline.models.history.families import facet_title, families_of, outcome_name, require_history
from eddyline.models.learner import NO_SUPERVISION, Schedule, Scores, Supervision, Task, Work
from eddyline.models.linear.active_set import new_table, require_budget
from eddyline.models.linear.class_weights import ClassWeight
from eddyline.models.linear.crosses import MOST_CROSSES, CrossSearch
from eddyline.models.linear.learner import LinearLearner
from eddyline.models.linear.live import LiveMember
from eddyline.models.linear.losses import BLEND, LASTING, LOSSES, OF_QUANTITIES, Margins
from eddyline.models.linear.names import SlotNames
from eddyline.models.linear.race import RACERS, SEATS, Race
from eddyline.models.linear.rule import Rule
from eddyline.models.linear.standardiser import FARTHEST, Standardiser, Units
from eddyline.models.linear.tally import LossTally
from eddyline.models.linear.weights import Weights

if TYPE_CHECKING:
    from eddyline.features.table_rows import TableRows

#: The first race needs no more room than this. A larger table grows to its size afterwards.
_RACE_BYTES = 16 << 20


class Committee(LinearLearner):
    """A lasting member, which is good when left alone, and a live one, which follows the stream.

    Several learning rates share one table of weights. The lasting member is a slow average of
    them, and is all that `predict` uses. The live member blends them by their recent loss, adds
    what history says, and fades when labels stop.

    Parameters
    ----------
    budget
        The most memory to use, in bytes or such as "64KB". The default is 2 MB.
    history
        "auto", "none", or the columns and pairs to keep history by, such as "user,user:item".
    loss
        "poisson" for counts. The default is "logistic" for classes and "squared" for a quantity.
    lasting
        With False there is only the blend, in 256 KB by default: no history and no found crosses.
    class_weight
        "balanced", or a weight for each label.
    task
        "classify" or "regress". By default, the one that the loss is for.
    seed
        Only models with the same seed can merge.

    Examples
    --------
    >>> X = np.array([[1, 0], [0, 1]] * 200)
    >>> Committee(task="regress").partial_fit(X, [900, 100] * 200).predict(X[:2]).round(-2)
    array([900., 100.])
    """

    kind = "auto"
    abilities = replace(LinearLearner.abilities, exports=True, reads_history=True)

    loss: str
    history: Names
    race: Race
    standardiser: Standardiser | None
    #: None without a lasting member.
    live: LiveMember | None
    #: The crosses that it has found, and the search for more.
    crosses: list[Term]
    search: CrossSearch | None
    tally: LossTally
    #: How many times larger the table becomes when the race ends.
    growth: int

    # Not saved: the latest answer of `terms`, and what it was for.
    _terms = cast(tuple[Term, ...], ())
    _terms_for = cast(object, None)

    def __init__(
        self,
        budget: str | int | None = None,
        *,
        history: str | Names = "auto",
        loss: str | None = None,
        lasting: bool = True,
        class_weight: ClassWeight = None,
        task: Task | None = None,
        seed: int = 0,
    ) -> None:
        self.loss = loss or ("squared" if task == "regress" else "logistic")
        require_choice("loss", self.loss, ("logistic", *OF_QUANTITIES))
        default_budget = "2MB" if lasting else "256KB"
        budget = default_budget if budget is None else budget
        super().__init__(self._task_of(self.loss, task), budget, class_weight, seed)
        require_budget(self.budget)
        self.history = split_names(history)
        require_history(self.history)
        counts = self.loss == "poisson"
        self.standardiser = Standardiser(counts=counts) if self.task == "regress" else None
        self.live = LiveMember() if lasting else None
        self.crosses = []
        self.search = None
        self.tally = LossTally()
        if not lasting:
            self.floor = self.errors = None
        self._make_table()

    def prepare(self, encoder: Encoder) -> None:
        """History and crosses are for two classes or a quantity, and take part of the budget."""
        families = families_of(encoder, self.history)
        if self.live is None or self.outputs > 2 or self.weights.steps:
            if set(self.history) - {"auto", "none"}:
                raise InputError("--history takes keys only for two classes or a quantity.")
            return
        self.live.follow(families, bool(encoder.time), self.budget)
        if "none" not in encoder.columns.cross:
            self.search = CrossSearch.within(encoder, self.budget)
        self._make_table()

    @property
    def state_width(self) -> int:
        return len(RACERS) + (self.live.width if self.live else 0)

    @property
    def racing(self) -> bool:
        return self.race.running

    @property
    def reserved(self) -> int:
        return super().reserved + sum(part.nbytes for part in (self.live, self.search) if part)

    @property
    def nbytes(self) -> int:
        return super().nbytes - self._racer_bytes

    @property
    def bytes_beside(self) -> dict[str, int]:
        return {**super().bytes_beside, "racers": self._racer_bytes}

    @property
    def blend(self) -> Floats:
        shares = self.race.mixture.shares
        return (np.eye(len(shares))[0] if self.live else shares) * self._unit

    @property
    def offset(self) -> float:
        if not self.standardiser:
            return 0.0
        origin, size = self.standardiser.units
        return float(np.log(size or 1) if self.standardiser.counts else origin)

    @property
    def rule(self) -> Rule:
        return self._rule

    def terms(self, encoder: Encoder) -> tuple[Term, ...]:
        """The encoder's terms and the crosses found, less the date, which goes stale."""
        if not self.live:
            return tuple(encoder.terms)
        wanted = (encoder.terms, len(self.crosses))
        if self._terms_for != wanted:
            usable = {facet for facet in encoder.facets if facet.view != "date"}
            terms = [term for term in encoder.terms if term[0] in usable or len(term) > 1]
            self._terms = (*terms, *(cross for cross in self.crosses if usable.issuperset(cross)))
            self._terms_for = wanted
        return self._terms

    def features_of(self, rows: Rows) -> Rows:
        if rows.encoder is None or not (self.crosses or (self.live and rows.encoder.time)):
            return rows
        return cast("TableRows", rows).with_terms(self.terms(rows.encoder))

    @property
    def labels_to_review(self) -> int:
        """Whatever is decided is decided at a fixed count of labels, so batches don't matter."""
        parts = (self.race, self.live, self.search, self.standardiser if self.live else None)
        return min(part.labels_to_review or sys.maxsize for part in parts if part)

    def plan_step(
        self, rows: Rows, supervision: Supervision, schedule: Schedule, *, counting: bool = True
    ) -> Work:
        """Without `counting`, each row is predicted as if it were the next, and nothing changes."""
        calls = []
        standard = supervision
        units = None
        if self.standardiser:
            standardise, standard, units = self.standardiser.plan(supervision, schedule)
            calls.append(standardise)
        loss = self.rule.loss
        descend, trace = self.weights.plan_descent(
            self.rule, self.race.mixture, self.features_of(rows), standard, schedule, self.outputs
        )
        calls.append(descend)
        if self.live:
            steps = self.weights.progress.steps
            calls += self.live.plan(rows, standard, schedule, loss, trace, steps, counting=counting)
        scoring, scores = self._scoring_in(units, schedule.learned, trace.predicted, BLEND)
        calls += scoring if len(scores) else []
        calls += self._flooring(scores, supervision, schedule)
        if not len(schedule.learn):
            return Work(calls, scores)
        if self.live:
            scoring, lasting = self._scoring_in(units, None, trace.learned, LASTING)
            calls += [*scoring, self.tally.plan(lasting, supervision.targets, schedule.learn)]
            if self.errors:
                calls.append(self.errors.plan(lasting, supervision.targets, schedule.learn))
        if self.racing:
            calls.append(self.race.plan(loss, trace.learned, standard, schedule.learn))
        if self.search:
            calls.append(self.search.plan(rows, schedule.learn, standard.targets, trace.learned))
        return Work(calls, scores)

    def left_alone(self) -> dict[str, float] | None:
        return self.tally.results(self.task)

    def reset_left_alone(self) -> None:
        self.tally = LossTally()
        self.revision += 1

    def end_first_pass(self) -> None:
        self.search = None
        self.revision += 1

    def restart(self) -> None:
        super().restart()
        for part in (self.live, self.search):
            if part:
                part.restart()

    def warm_clone(self) -> Self:
        challenger = super().warm_clone()
        challenger.race.start(challenger.weights)
        challenger._restore()
        return challenger

    def end_race(self) -> None:
        """Seat the best team so far. Predictions stay as they are."""
        if self.racing:
            self.race.end(self.weights)
            self._after_review()

    def merge(self, other: Self) -> None:
        """The weights are averaged. History is of one stream, so the first model's is kept."""
        self._require_same(other, "budget", "loss")
        if self._shape() != other._shape():
            raise InputError("Can't merge: their budgets are shared out differently.")
        self._join(other)
        theirs = other.copy()
        if self.growth != other.growth:
            (self if self.growth > 1 else theirs).end_race()
        if not np.array_equal(self.race.mixture.members, theirs.race.mixture.members):
            theirs.weights.recombine(theirs.race.levelling(self.weights.table.lanes))
        if self.standardiser and theirs.standardiser:
            units = self.standardiser.held or theirs.standardiser.held
            for side in (self, theirs):
                if units and side.standardiser and side.standardiser.held != units:
                    side._hold_units(units)
        self.weights.merge(theirs.weights)
        self.crosses = list(dict.fromkeys([*self.crosses, *other.crosses]))[: 2 * MOST_CROSSES]
        self.tally.combine(other.tally)
        if self.standardiser and other.standardiser:
            self.standardiser.merge(other.standardiser)

    def count_once(self, ancestor: Self) -> None:
        super().count_once(ancestor)
        self.tally.combine(ancestor.tally, sign=-1)
        if self.standardiser and ancestor.standardiser:
            self.standardiser.count -= ancestor.standardiser.count

    def for_export(self) -> Self:
        """A copy that learns as a C header can: with no race, no history and no search."""
        twin = copy.deepcopy(self)
        twin.end_race()
        if twin.standardiser and not twin.standardiser.held:
            twin._hold_units(twin.standardiser.own)
        twin.live = twin.live and LiveMember()
        twin.search = None
        return twin

    def snapshot(self) -> Self:
        twin = self.for_predicting()
        twin.weights.names = SlotNames(twin.weights.names.size)
        if twin.live:
            twin.live = LiveMember()
            twin.search = None
            if twin.growth == 1:
                twin.end_race()
        return twin

    def describe(self, top: int = 10) -> dict[str, Any]:
        members, shares, _ = self.race.mixture
        rates = [
            {"rate": round(float(rates.max()), 3), "per_feature": bool(rates[1]), "share": share}
            for rates, share in zip(RACERS[members], shares.tolist(), strict=True)
        ]
        facts = {**super().describe(top), "racing": self.racing, "members": rates}
        if self.live:
            titles = (" & ".join(map(facet_title, cross)) for cross in self.crosses)
            facts["crosses"] = list(dict.fromkeys(titles))
            facts["history"] = self.live.describe(
                outcome_name(self.task, self.classes), self._unit, top
            )
        return facts

    @property
    def _unit(self) -> float:
        """What a margin of 1 is worth. The Poisson loss's margins are logarithms."""
        if self.standardiser is None or self.standardiser.counts:
            return 1.0
        return self.standardiser.units[1]

    @property
    def _racer_bytes(self) -> int:
        table = self.weights.table
        return table.entries[:, 0].nbytes * (table.lanes - self.race.seats)

    def _shape(self) -> tuple[int, ...]:
        table = self.weights.table
        return len(table.keys) * self.growth, table.cells * self.growth, self.race.seats

    def _make_table(self) -> None:
        lasting = self.live is not None
        self.growth = -(-self.budget // _RACE_BYTES) if lasting else 1
        reserved = -(-self.reserved // self.growth)
        seats = SEATS + lasting
        table = new_table(self.budget // self.growth, seats, True, reserved, len(RACERS) - seats)
        self.weights = Weights(table, self.task)
        self.race = Race(lasting=lasting)
        self._restore()

    def _plan_scores(self, rows: Rows, schedule: Schedule, *, live: bool) -> Work:
        if live or not self.live:
            blank = self.with_state(len(rows), NO_SUPERVISION) if self.live else NO_SUPERVISION
            return self.plan_step(rows, blank, schedule, counting=False)
        features = self.features_of(rows)
        read, margins = self.weights.plan_reading(self.rule, features, schedule, self.outputs)
        calls = [read]
        units = None
        if self.standardiser:
            measure, _, units = self.standardiser.plan(NO_SUPERVISION, schedule)
            calls.append(measure)
        scoring, scores = self._scoring_in(units, schedule.learned, margins, LASTING)
        return Work(calls + scoring + self._flooring(scores, NO_SUPERVISION, schedule), scores)

    def _scoring_in(
        self, units: Units | None, learned: Integers | None, margins: Margins, lane: int
    ) -> Work:
        """`learned` says which of the units each row has. With None, each has the next."""
        work = self._scoring(margins, lane)
        if units:
            work.calls.append(
                units.plan(work.scores, np.arange(len(margins)) if learned is None else learned)
            )
        return work

    def _step_to_review(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Scores:
        parts = (self.live, self.race, self.search, self.standardiser)
        due = [part for part in parts if part and part.labels_to_review == len(schedule.learn)]
        scores = super()._step_to_review(rows, supervision, schedule)
        if self.live and self.live in due:
            self.live.review()
        if self.race in due:
            self.race.review(self.weights)
            self._after_review()
        if self.search and self.search in due:
            terms = list(self.terms(rows.encoder)) if rows.encoder else self.crosses
            if found := self.search.review(self.rule.loss, terms, MOST_CROSSES - len(self.crosses)):
                self.finish(rows)  # features are named by their places, which will move
                self.crosses = [*self.crosses, *found]
        if self.standardiser and self.standardiser in due and self.standardiser.outgrown:
            self._hold_units(self.standardiser.own)
        return scores

    def _hold_units(self, units: tuple[float, float]) -> None:
        """Measure labels from another origin and in another size. No prediction changes."""
        origin, size = units
        if not (self.live and self.standardiser and size > 0):
            return
        old_origin, old_size = self.standardiser.units
        if self.standardiser.counts:
            self.weights.rescale(1, np.log((old_size or size) / size))
        elif max(old_size, abs(old_origin - origin)) < FARTHEST * size:
            self.weights.rescale(old_size / size, (old_origin - origin) / size)
        else:
            self.weights.rescale(0, 0)
        if self.standardiser.held and self.standardiser.outgrown:
            self.restart()
        self.standardiser.held = units

    def _after_review(self) -> None:
        if self.growth > 1 and not self.racing:
            self.weights.grow(self.growth)
            self.growth = 1
        self._restore()

    def _restore(self) -> None:
        super()._restore()
        require_sound((self.loss in OF_QUANTITIES) == (self.task == "regress"))
        require_sound(self.race.lasting == (self.live is not None) and self.growth > 0)
        self._rule = self.race.rule(LOSSES[self.loss])
