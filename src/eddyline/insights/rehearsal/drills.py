"""Simulated streams with another model's scores, and faults whose every day is known."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers
from eddyline.base.units import DAY, SECOND
from eddyline.insights.rehearsal.faults import FAULTS, ExposedRows, FaultSpell

_START = datetime(2025, 1, 6, tzinfo=UTC)
#: Each country's share of the rows. A fault in one segment strikes the last.
COUNTRIES = {"US": 0.35, "DE": 0.25, "GB": 0.2, "IN": 0.12, "BR": 0.08}
_DEVICES = {"phone": 0.55, "desktop": 0.35, "tablet": 0.1}
CLASSES = ("cat", "dog", "fish", "hen")
#: In a clustered stream, so many rows share a session and most of what decides their labels.
_SESSION = 8


class Pace(NamedTuple):
    """How a stream's rows come. A step is a day or, for a monthly stream, a month."""

    rows: int
    steps: int
    monthly: bool = False
    clustered: bool = False


PACES = {
    "busy": Pace(5000, 90),
    "steady": Pace(1000, 90),
    "quiet": Pace(150, 90),
    "clustered": Pace(1000, 90, clustered=True),
    "monthly": Pace(2000, 30, monthly=True),
}

Outcomes = dict[str, np.ndarray]
Random = np.random.Generator


def _balanced(z: Floats, luck: Floats, rng: Random) -> Outcomes:
    score = _sigmoid(3 * z)
    return {"score": score, "y": (luck < score).astype(np.int64)}


def _rare(z: Floats, luck: Floats, rng: Random) -> Outcomes:
    """About one row in 70 is positive, and the model was trained with class weights."""
    log_odds = 2.2 * z - 6.2
    return {"score": _sigmoid(log_odds + 4.3), "y": (luck < _sigmoid(log_odds)).astype(np.int64)}


def _many_classes(z: Floats, luck: Floats, rng: Random) -> Outcomes:
    odds = np.exp(np.outer(z, [-4, -1.3, 1.3, 4]) - np.array([2, 0, 0, 2]))
    chances = odds / odds.sum(axis=1, keepdims=True)
    chosen = (luck[:, None] > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    scores = {f"p_{name}": chances[:, index] for index, name in enumerate(CLASSES)}
    return scores | {"y": np.array(CLASSES)[chosen]}


def _heavy_tailed(z: Floats, luck: Floats, rng: Random) -> Outcomes:
    """A log-normal label with σ = 2, and a model that predicts its mean."""
    return {"score": np.exp(1.8 * z + 0.38), "y": np.exp(1.8 * z + 0.87 * rng.normal(size=len(z)))}


LABELS: dict[str, Callable[[Floats, Floats, Random], Outcomes]] = {
    "balanced": _balanced,
    "rare": _rare,
    "many classes": _many_classes,
    "heavy-tailed": _heavy_tailed,
}


@dataclass(frozen=True)
class Drill:
    """A stream with one of `FAULTS`, which begins halfway through.

    Parameters
    ----------
    pace
        One of `PACES`.
    label
        One of `LABELS`.
    fault
        One of `FAULTS`.
    seed
        Gives another stream of the same kind.

    Examples
    --------
    >>> drill = Drill("quiet", "balanced", "passing harm", seed=0)
    >>> [(episode.first, episode.stop) for episode in drill.episodes], drill.scores
    ([(45, 55)], ['score'])
    """

    pace: str
    label: str
    fault: str
    seed: int

    @property
    def steps(self) -> int:
        return PACES[self.pace].steps

    @property
    def scores(self) -> list[str]:
        return [f"p_{name}" for name in CLASSES] if self.label == "many classes" else ["score"]

    @property
    def episodes(self) -> list[FaultSpell]:
        return FAULTS[self.fault](self.steps)

    def starts(self) -> Integers:
        """When each step begins, and the last ends."""
        if not PACES[self.pace].monthly:
            return int(_START.timestamp()) * SECOND + np.arange(self.steps + 1) * DAY
        months = np.datetime64(_START.date(), "M") + np.arange(self.steps + 1)
        return months.astype("M8[us]").astype(np.int64)

    def tables(self) -> list[pa.Table]:
        """A table for each step."""
        rng = np.random.default_rng(self.seed)
        tables = []
        for step, start in enumerate(self.starts()[:-1]):
            rows = ExposedRows(self._table(int(start), rng), "y", "amount", ("country", "BR"))
            for episode in self.episodes:
                if episode.first <= step < episode.stop:
                    rows = rows._replace(table=episode.strike(rows, rng))
            tables.append(rows.table)
        return tables

    def _table(self, start: int, rng: Random) -> pa.Table:
        pace = PACES[self.pace]
        rows = rng.poisson(pace.rows)
        seconds = (
            np.zeros(rows, np.int64) if pace.monthly else np.sort(rng.integers(86_400, size=rows))
        )
        z = rng.normal(size=rows)
        luck = rng.random(rows)
        if pace.clustered:
            session = np.arange(rows) // _SESSION
            z = 0.8 * rng.normal(size=rows)[session] + 0.6 * z
            luck = np.where(rng.random(rows) < 0.7, rng.random(rows)[session], luck)
        columns = {
            "time": pa.array(start + seconds * SECOND, pa.timestamp("us", "UTC")),
            "x": 50 + 10 * z,
            "amount": rng.lognormal(3, 0.5, rows),
            "country": rng.choice(list(COUNTRIES), rows, p=list(COUNTRIES.values())),
            "device": rng.choice(list(_DEVICES), rows, p=list(_DEVICES.values())),
        }
        return pa.table(columns | LABELS[self.label](z, luck, rng))


def _sigmoid(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds))
