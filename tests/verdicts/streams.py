"""Simulated days of rows, in which x = 50 + 10z decides another model's score and the label."""

import numpy as np
import pyarrow as pa

import eddyline
from eddyline.base.units import DAY

START = 1_736_121_600_000_000  # Monday 6 January 2025


def sigmoid(log_odds):
    return 1 / (1 + np.exp(-log_odds))


class Stream:
    def __init__(self, days=60, change=45, seed=0, rows=1000):
        self.rng = np.random.default_rng(seed)
        self.size = days * rows
        self.day = np.arange(self.size) // rows
        self.late = self.day >= change
        self.times = START + np.arange(self.size) * (DAY // rows)
        self.z = self.rng.normal(size=self.size)
        self.score = sigmoid(3 * self.z)
        self.y = self.drawn(self.score)

    def drawn(self, chances):
        return (self.rng.random(self.size) < chances).astype(np.int64)

    def random_where(self, rows):
        return np.where(rows, self.drawn(0.5), self.y)

    def table(self, **columns):
        times = pa.array(self.times, pa.timestamp("us", "UTC"))
        plain = {"time": times, "x": 50 + 10 * self.z, "score": self.score, "y": self.y}
        return pa.table({k: v for k, v in (plain | columns).items() if v is not None})


def monitor(table, **options):
    return eddyline.monitor(table, **{"time": "time", "score": "score", "label": "y"} | options)


def day_of(time):
    return None if time is None else (time - START) / DAY


def confirmed(result):
    return [incident for incident in result.incidents if incident.status == "confirmed"]


def statistics(incident):
    return {signal.statistic for signal in incident.signals}
