"""History as features: a stream's families, over the tables that hold them."""

import math
from typing import Any, cast

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.base.summary import require_sound
from eddyline.features.hashed import Facets
from eddyline.features.rows import Rows
from eddyline.features.terms import Facet
from eddyline.models.history.families import BY_ROWS, BY_TIME, Family, Horizons, Kind
from eddyline.models.history.tables import (
    CLOCK,
    LEVEL,
    LONG_AGO,
    RUNS,
    SLOT,
    SOURCE,
    HistoryLayout,
    Tables,
    follow,
)
from eddyline.models.learner import Call, Schedule, Supervision, bound

#: With no categories the only keys are the stream, its 24 hours and its 168 hours of the week.
_SLOTS_FOR_CLOCKS = 2048
_NO_TIMES = np.empty(0, np.int64)


class HistoryFeatures:
    """Writes each row's features to the last `width` columns of its `prediction_state`."""

    families: list[Family]
    #: Which families are still computed. The features of the others are 0.
    kept: list[bool]
    timed: bool
    tables: Tables

    # Not saved: what `_layout` was made for.
    _laid_out_for = cast(object, None)

    def __init__(self, families: list[Family], timed: bool, budget: int) -> None:
        self.families = families
        self.kept = [True] * len(families)
        self.timed = timed
        levels = np.zeros(self._count("level"), LEVEL)
        runs = np.zeros(self._count("activity"), RUNS)
        count = (budget - levels.nbytes - runs.nbytes - CLOCK.itemsize) // SLOT.itemsize
        if not len(runs):
            count = min(count, _SLOTS_FOR_CLOCKS if timed else 1)
        slots = np.zeros(count, SLOT)
        slots["labelled_at"] = slots["seen_at"] = levels["seen_at"] = LONG_AGO
        self.tables = Tables(slots, levels, runs, np.zeros(1, CLOCK))
        self.tables.clock["now"] = LONG_AGO if timed else 0
        self._restore()

    @property
    def width(self) -> int:
        return sum(family.width for family in self.families)

    @property
    def nbytes(self) -> int:
        return sum(table.nbytes for table in self.tables)

    @property
    def spans(self) -> Horizons:
        return BY_TIME if self.timed else BY_ROWS

    @property
    def owners(self) -> Integers:
        """For each feature, the index of its family."""
        return np.repeat(np.arange(len(self.families)), [f.width for f in self.families])

    def names(self, outcome: str) -> list[str]:
        return [name for family in self.families for name in family.names(self.spans, outcome)]

    def keep(self, kept: list[bool]) -> None:
        self.kept = kept
        self._laid_out_for = None

    def plan(
        self,
        rows: Rows,
        supervision: Supervision,
        schedule: Schedule,
        loss: int,
        margin: int,
        *,
        counting: bool = True,
    ) -> Call:
        """The call that carries out the schedule.

        Outcomes are measured against the column `margin` of each row's `prediction_state`.
        Without `counting`, each row is read as if it were the next event, and nothing changes.
        """
        known, facets = facets_of(rows)
        wanted = (known, loss, margin, supervision.prediction_state.shape[1])
        if wanted != self._laid_out_for:
            self._laid_out_for = wanted
            self._layout = self._lay_out(*wanted)
        times = times_of(rows) if self.timed else _NO_TIMES
        return bound(
            follow, self.tables, self._layout, facets, times, supervision, schedule, counting
        )

    def _lay_out(
        self, facets: tuple[Facet, ...], loss: int, margin: int, stop: int
    ) -> HistoryLayout:
        """A family is left out while one of its columns has another role than it had."""
        places = {facet: index for index, facet in enumerate(facets)}
        sources: dict[str, list[tuple[int, ...]]] = {"outcomes": [], "activity": [], "level": []}
        keys = [family.key for family in self.families]
        column = start = stop - self.width
        for index, family in enumerate(self.families):
            if self.kept[index] and places.keys() >= set(family.key):
                first, second, *_ = (*(places[facet] for facet in family.key), -1, -1)
                salt = keys.index(family.key) + 1
                own = sum(earlier.kind == family.kind for earlier in self.families[:index])
                sources[family.kind].append((first, second, salt, column, own, family.fixed))
            column += family.width
        spans = self.spans
        return HistoryLayout(
            outcomes=np.array(sources["outcomes"], SOURCE),
            activity=np.array(sources["activity"], SOURCE),
            levels=np.array(sources["level"], SOURCE),
            rates=(math.log(2) / np.array(spans.half_lives)).astype(np.float32),
            tick=float(spans.tick),
            instant=0.0 if self.timed else 1.0,
            rewind=float(spans.half_lives[1]),
            loss=loss,
            margin=margin,
            start=start,
            stop=stop,
        )

    def _count(self, kind: Kind) -> int:
        return sum(family.kind == kind for family in self.families)

    def _restore(self) -> None:
        slots, levels, runs, clock = self.tables
        require_sound([table.dtype for table in self.tables] == [SLOT, LEVEL, RUNS, CLOCK])
        require_sound(slots.ndim == 1 and len(slots) and clock.shape == (1,))
        require_sound(levels.shape == (self._count("level"),))
        require_sound(runs.shape == (self._count("activity"),))
        require_sound(len(self.kept) == len(self.families) > 0)
        require_sound(all(family.key for family in self.families if family.kind == "level"))


def facets_of(rows: Any) -> tuple[tuple[Facet, ...], Facets]:
    """What the facets of some rows are, and their levels and values. A bare matrix has none."""
    if rows.encoder is None:
        shape = (0, len(rows))
        return (), Facets(np.empty(shape, np.uint64), np.empty(shape, np.float32))
    return tuple(rows.encoder.facets), rows.facets


def times_of(rows: Any) -> Integers:
    """The rows' times, or an empty array if rows are the clock."""
    if rows.encoder is None or not rows.encoder.time or rows.times is None:
        return _NO_TIMES
    return np.require(rows.times, np.int64, ["C", "W"])
