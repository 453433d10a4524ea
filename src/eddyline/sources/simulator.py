"""A simulated shop's clickstream, with changes of known timing."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import numpy as np
import pyarrow as pa

from eddyline.base.units import DAY, HOUR, SECOND

START = int(datetime(2025, 1, 6, tzinfo=UTC).timestamp()) * SECOND  # a Monday

#: A visit that has led to no purchase in this long is known not to.
PATIENCE = DAY


@dataclass(frozen=True)
class SimulatedChange:
    kind: Literal["campaign", "crawler", "redesign", "buyers"]
    day: int
    #: How many days it lasts; None for good.
    days: int | None = None

    @property
    def at(self) -> int:
        return START + self.day * DAY

    @property
    def harmful(self) -> bool:
        """Whether it changes who buys, given what a model can see."""
        return self.kind != "campaign"

    def holds(self, day: int) -> bool:
        return self.day <= day and (self.days is None or day < self.day + self.days)


CHANGES = (
    SimulatedChange("campaign", day=42, days=7),  # e-mail brings more visitors, of the usual kind
    SimulatedChange("crawler", day=63, days=10),  # it browses like a keen customer, and never buys
    SimulatedChange("redesign", day=91),  # pages get new names, and visits get shorter
    SimulatedChange("buyers", day=119),  # the same visitors come, but others among them buy
)

# For each value: its share of visits, and what it adds to the log odds of a purchase.
_CHOICES = {
    "country": {
        "US": (0.38, 0.2),
        "GB": (0.17, 0.1),
        "DE": (0.15, 0),
        "IN": (0.2, -0.6),
        "BR": (0.1, -0.3),
    },
    "device": {"phone": (0.55, -0.6), "desktop": (0.37, 0.6), "tablet": (0.08, 0)},
    "source": {
        "search": (0.42, 0),
        "direct": (0.3, 0.6),
        "social": (0.2, -1.0),
        "email": (0.08, 0.5),
    },
    "page": {"home": (0.35, -0.7), "product": (0.35, 0.5), "blog": (0.2, -1.8), "cart": (0.1, 2.0)},
}
_REDESIGNED = {"home": "start", "product": "item", "blog": "stories", "cart": "bag"}
_BY_WEEKDAY = (1.0, 1.05, 1.05, 1.0, 0.95, 0.7, 0.8)
_BY_HOUR = 1 + 0.8 * np.sin(2 * np.pi * (np.arange(24) - 9) / 24)


def clickstream(
    days: int = 147,
    visits: int = 2000,
    changes: tuple[SimulatedChange, ...] = CHANGES,
    seed: int = 0,
) -> Iterator[pa.Table]:
    """A table for each day, of about `visits` rows, with daily and weekly cycles.

    `bought` is the label, and `known_at` when it is known: at the purchase, or a day later.
    """
    rng = np.random.default_rng(seed)
    first = 0
    for day in range(days):
        table = _day(rng, day, visits, {change.kind for change in changes if change.holds(day)})
        yield table.add_column(0, "visit", pa.array(first + np.arange(len(table))))
        first += len(table)


def _day(rng: np.random.Generator, day: int, visits: int, changes: set[str]) -> pa.Table:
    extra = 1 + 0.25 * len(changes & {"campaign", "crawler"})
    rows = rng.poisson(visits * _BY_WEEKDAY[day % 7] * extra)
    hours = rng.choice(24, rows, p=_BY_HOUR / _BY_HOUR.sum())
    times = START + day * DAY + np.sort(hours * HOUR + rng.integers(3600, size=rows) * SECOND)
    crawler = rng.random(rows) < 0.2 * ("crawler" in changes)
    columns = {"time": _timestamps(times)}
    log_odds = np.full(rows, -2.4)
    for name, choices in _CHOICES.items():
        values = list(choices)
        shares, effects = np.array(list(choices.values())).T
        if name == "device" and day % 7 >= 5:
            shares[0] *= 1.5
        if name == "source" and "campaign" in changes:
            shares[-1] += 0.25
        picked = rng.choice(len(values), rows, p=shares / shares.sum())
        if "buyers" in changes and name in ("device", "source"):
            effects = -effects
        if name != "country":
            picked[crawler] = 1  # a desktop, straight to a product
        if name == "page" and "redesign" in changes:
            values = [_REDESIGNED[value] for value in values]
        columns[name] = pa.array(values).take(picked)
        log_odds += effects[picked]
    interest = np.where(crawler, 1.5, 1) * rng.normal(size=rows) + crawler
    pages = 1 + rng.poisson(np.exp(0.6 * interest) * (1.5 if "redesign" in changes else 4))
    seconds = np.round(
        np.exp((3 if "redesign" in changes else 4) + 0.5 * interest + rng.normal(0, 0.5, rows)), 1
    )
    bought = (rng.random(rows) < 1 / (1 + np.exp(-log_odds - interest))) & ~crawler
    waits = np.where(bought, np.minimum(rng.exponential(2 * HOUR, rows), PATIENCE), PATIENCE)
    known_at = _timestamps(times + waits.astype(np.int64) // SECOND * SECOND)
    return pa.table(
        {**columns, "pages": pages, "seconds": seconds, "bought": bought, "known_at": known_at}
    )


def _timestamps(times: np.ndarray) -> pa.Array:
    return pa.array(times, pa.timestamp("us", "UTC"))
