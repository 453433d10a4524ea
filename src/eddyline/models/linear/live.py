"""The live member of `auto`: the blend of its fast rates, corrected by history, fading with age."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.errors import InputError
from eddyline.base.jit import inline, jit
from eddyline.base.summary import require_sound
from eddyline.base.units import format_bytes
from eddyline.features.rows import Rows
from eddyline.models.history.correction import Correction
from eddyline.models.history.families import Family
from eddyline.models.history.features import HistoryFeatures
from eddyline.models.history.freshness import Freshness
from eddyline.models.learner import Call, Schedule, Supervision, bound
from eddyline.models.linear.descent import Trace
from eddyline.models.linear.losses import BLEND, LASTING, Margins, side_of

#: Every family is tried for this many labels. Those that haven't helped by then are dropped.
AUDITION = 32_768
#: History takes this share of the budget, if that comes to the least that is of any use.
_SHARE = 1 / 4
_LEAST_BYTES = 4096
#: A margin from fewer labels than this is left out of history. Under a long delay there are many,
#: and the correction would make up for errors that the weights have since mended.
_INFANCY = 64
#: Before history, the correction reads the blend's margin, the lasting member's less that, and 1.
_BLEND, _LASTING, _CONSTANT, _OWN = range(4)


class LiveMember:
    freshness: Freshness
    #: Both are None with no history.
    history: HistoryFeatures | None
    correction: Correction | None

    def __init__(self) -> None:
        self.freshness = Freshness()
        self.history = None
        self.correction = None

    @property
    def width(self) -> int:
        """The columns that it needs at the end of `prediction_state`."""
        return self.correction.width if self.correction else 0

    @property
    def nbytes(self) -> int:
        return self.history.nbytes + Correction.size(self.width) if self.history else 0

    @property
    def labels_to_review(self) -> int | None:
        """How many more labels the families' audition lasts, if it is under way."""
        left = AUDITION - self.correction.labels if self.correction else 0
        return left if left > 0 else None

    def follow(self, families: list[Family], timed: bool, budget: int) -> None:
        """Take up as many of the families as the model's budget has room for."""
        room = int(budget * _SHARE)
        widths = _OWN + np.cumsum([family.width for family in families], dtype=np.int64)
        count = int(np.count_nonzero([Correction.size(w) <= room / 2 for w in widths.tolist()]))
        count *= room >= _LEAST_BYTES
        if any(family.fixed and family.key for family in families[count:]):
            raise InputError(
                f"--budget {format_bytes(budget)} has no room for the keys of --history. Raise it."
            )
        if count:
            self.correction = Correction(int(widths[count - 1]))
            room -= Correction.size(self.width)
            self.history = HistoryFeatures(families[:count], timed, room)

    def plan(
        self,
        rows: Rows,
        supervision: Supervision,
        schedule: Schedule,
        loss: int,
        trace: Trace,
        steps: Integers,
        *,
        counting: bool,
    ) -> list[Call]:
        """The calls, after descent, that make the blend in `trace.predicted` this member's margins.

        `steps` counts the labels that the weights have learned.
        """
        calls: list[Call] = []
        margins = trace.predicted
        if self.history and self.correction:
            state = supervision.prediction_state
            first = state.shape[1] - self.width
            calls += [
                bound(_note, state, first, *schedule, margins, trace.learned, steps),
                self.history.plan(rows, supervision, schedule, loss, first, counting=counting),
                self.correction.plan(loss, supervision, schedule, margins),
            ]
        follow, shares = self.freshness.plan(rows, schedule, counting=counting)
        return [*calls, follow, bound(_fade, margins, shares)]

    def review(self) -> None:
        """At the end of the audition, drop the families that haven't helped."""
        if self.labels_to_review:  # some labels didn't count
            return
        assert self.history and self.correction
        families = self.history.families
        fixed = {-1, *(index for index, family in enumerate(families) if family.fixed)}
        earning = self.correction.earning(self._owners(), fixed)
        self.correction.use_only(np.isin(self._owners(), list(earning)))
        self.history.keep([index in earning for index in range(len(families))])

    def restart(self) -> None:
        """Every family gets another audition."""
        if self.history and self.correction:
            self.history.keep([True] * len(self.history.families))
            self.correction.restart()

    def describe(self, outcome: str, unit: float, top: int) -> list[dict[str, Any]]:
        """The strongest feature of each family that helps, and what it usually adds to a margin."""
        if not (self.history and self.correction and self.correction.trusted):
            return []
        owners = self.history.owners
        effects = self.correction.effects(_CONSTANT)[_OWN:] * unit
        names = self.history.names(outcome)
        earning = self.correction.earning(self._owners(), {-1}) - {-1}
        best = [np.argmax(np.abs(effects) * (owners == family)) for family in sorted(earning)]
        best.sort(key=lambda feature: -abs(effects[feature]))
        return [{"name": names[index], "effect": float(effects[index])} for index in best[:top]]

    def _owners(self) -> np.ndarray:
        """Each of the correction's features' family, or -1."""
        assert self.history
        return np.concatenate([np.full(_OWN, -1), self.history.owners])

    def _restore(self) -> None:
        require_sound(self.width == (_OWN + self.history.width if self.history else 0))


@jit(_nrt=False)
def _note(
    state: Margins,
    first: int,
    start: int,
    learn: Integers,
    learned: Integers,
    predicted_margins: Margins,
    learned_margins: Margins,
    steps: Integers,
) -> None:
    """Write the features that come before history: for each row predicted, or learned unseen."""
    infants = _INFANCY - (steps[0] - len(learn))
    for index in range(len(learned)):
        _write(state, start + index, first, predicted_margins, index, learned[index] < infants)
    for index in range(len(learn)):
        if np.isnan(state[learn[index], first + _CONSTANT]):
            _write(state, learn[index], first, learned_margins, index, index < infants)


@inline
def _write(
    state: Margins, row: int, first: int, margins: Margins, index: int, infant: bool
) -> None:
    """Margins are the log odds of class 1 against class 0."""
    blend = margins[index, side_of(margins), BLEND]
    lasting = margins[index, side_of(margins), LASTING]
    if margins.shape[1] > 1:
        blend -= margins[index, 0, BLEND]
        lasting -= margins[index, 0, LASTING]
    state[row, first + _BLEND] = np.float32(np.nan) if infant else blend
    state[row, first + _LASTING] = lasting - blend
    state[row, first + _CONSTANT] = 1


@jit(_nrt=False)
def _fade(margins: Margins, shares: NDArray[np.float32]) -> None:
    """Keep only a share of what the blend adds to the lasting member."""
    for row in range(len(shares)):
        if shares[row] < 1:
            for head in range(margins.shape[1]):
                lasting = margins[row, head, LASTING]
                margins[row, head, BLEND] = lasting + shares[row] * (
                    margins[row, head, BLEND] - lasting
                )
