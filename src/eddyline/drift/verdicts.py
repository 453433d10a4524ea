"""What came of closed windows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.drift.incidents.records import Effect, Verdict
from eddyline.drift.reference.thresholds import ALARM, QUIET, UNTESTED, WARNING


class State(IntEnum):
    """A window's highest level, or why it wasn't tested."""

    QUIET = QUIET
    WARNING = WARNING
    ALARM = ALARM
    BURN_IN = 3
    REFERENCE = 4
    REBUILDING = 5
    PARTIAL = 6


#: Each `State`, as a `Verdict` has it.
STATES: list[Any] = [state.name.lower().replace("_", "-") for state in State]


@dataclass(frozen=True)
class Verdicts:
    """The `Verdict` of each of some windows, as arrays."""

    starts: Integers
    ends: Integers
    rows: Integers
    states: Integers
    columns: tuple[str, ...]
    #: By window and column; `UNTESTED` for none.
    strengths: Floats
    #: By window, column and field of `Effect`; NaN for none.
    effects: Floats
    rebuilding: tuple[str, ...]

    @classmethod
    def of(cls, verdict: Verdict) -> Self:
        columns = tuple(verdict.strengths)
        effects = [verdict.effects.get(name, (None, None, None)) for name in columns]
        return cls(
            np.array([verdict.start]),
            np.array([verdict.end]),
            np.array([verdict.rows]),
            np.array([STATES.index(verdict.state)]),
            columns,
            np.array([list(verdict.strengths.values())]),
            np.array(effects, float).reshape(1, len(columns), len(Effect._fields)),
            verdict.rebuilding,
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[Verdict]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Verdict:
        strengths = zip(self.columns, self.strengths[index].tolist(), strict=True)
        effects = zip(self.columns, self.effects[index].tolist(), strict=True)
        return Verdict(
            int(self.starts[index]),
            int(self.ends[index]),
            int(self.rows[index]),
            STATES[self.states[index]],
            {name: strength for name, strength in strengths if strength != UNTESTED},
            self.rebuilding,
            {name: Effect.of(sizes) for name, sizes in effects if not math.isnan(sizes[0])},
        )
