"""The live member of `auto`: the blend of its fast rates, corrected by history, fading with age."""

from typing import Any

import numpy as np

from eddyline.base.errors import InputError
from eddyline.base.summary import require_sound
from eddyline.base.units import format_bytes
from eddyline.features.rows import Rows
from eddyline.models.history.correction import Correction
from eddyline.models.history.families import Family
from eddyline.models.history.features import HistoryFeatures
from eddyline.models.history.freshness import Freshness
from eddyline.models.learner import Schedule, Supervision
from eddyline.models.linear.descent import Margins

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

    def step(
        self,
        rows: Rows,
        supervision: Supervision,
        schedule: Schedule,
        loss: int,
        blend: tuple[Margins, Margins],
        lasting: tuple[Margins, Margins],
        *,
        labels: int,
        counting: bool,
    ) -> Margins:
        """The margins to predict by. Each pair has those of the rows predicted, and learned.

        `labels` is how many the weights had learned before this schedule.
        """
        margins = blend[0]
        head = min(margins.shape[1], 2) - 1
        if self.history and self.correction:
            state = supervision.prediction_state
            first = state.shape[1] - self.width
            own = state[:, first:]
            unseen = np.flatnonzero(np.isnan(own[schedule.learn, _CONSTANT]))
            _note(own, schedule.learn[unseen], blend[1][unseen], lasting[1][unseen])
            _note(own, slice(schedule.start, schedule.stop), margins, lasting[0])
            if labels < _INFANCY:
                own[schedule.learn[unseen[labels + unseen < _INFANCY]], _BLEND] = np.nan
                early = schedule.learned.searchsorted(_INFANCY - labels)
                own[schedule.start : schedule.start + early, _BLEND] = np.nan
            self.history.step(rows, supervision, schedule, loss, first, counting=counting)
            auditioning = self.labels_to_review
            margins[:, head, 0] += self.correction.step(loss, supervision, schedule)
            if auditioning and not self.labels_to_review:
                self._drop_idle_families()
        shares = self.freshness.step(rows, schedule, counting=counting)
        if shares.min(initial=1) < 1:
            faded = np.flatnonzero(shares < 1)
            settled = lasting[0][faded]
            margins[faded] = settled + shares[faded, None, None] * (margins[faded] - settled)
        return margins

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

    def _drop_idle_families(self) -> None:
        assert self.history and self.correction
        families = self.history.families
        fixed = {-1, *(index for index, family in enumerate(families) if family.fixed)}
        earning = self.correction.earning(self._owners(), fixed)
        self.correction.use_only(np.isin(self._owners(), list(earning)))
        self.history.keep([index in earning for index in range(len(families))])

    def _owners(self) -> np.ndarray:
        """Each of the correction's features' family, or -1."""
        assert self.history
        return np.concatenate([np.full(_OWN, -1), self.history.owners])

    def _restore(self) -> None:
        require_sound(self.width == (_OWN + self.history.width if self.history else 0))


def _note(state: Margins, rows: Any, blend: Margins, lasting: Margins) -> None:
    """Write the features that come before history, as log odds of class 1 against class 0."""
    if len(blend):
        state[rows, _BLEND] = _contrast(blend)
        state[rows, _LASTING] = _contrast(lasting) - _contrast(blend)
        state[rows, _CONSTANT] = 1


def _contrast(margins: Margins) -> Margins:
    return margins[:, 0, 0] if margins.shape[1] == 1 else margins[:, 1, 0] - margins[:, 0, 0]
