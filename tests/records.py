"""Made-up records of runs, for the tests of the report."""

import numpy as np
import pyarrow as pa

from eddyline.base.options import Watching
from eddyline.base.units import DAY
from eddyline.drift.calendar import Calendar
from eddyline.drift.incidents.records import Evidence, Harm, Incident, Signal
from eddyline.loop.record import Record
from eddyline.loop.window_log import SCHEMA
from eddyline.models.metrics import Calibration

START = 19_723 * DAY  # Monday, 1 January 2024
HOSTILE = '</script><img src=x onerror="window.hacked=1"><a href="//x">%{x}</a>&amp;'


def windows(starts, length, *, loss=0.3, expected=0.3, columns=("price", "country"), state="quiet"):
    count, rng = len(starts), np.random.default_rng(0)
    sizes = [pa.array(rng.random(count * len(columns), np.float32)) for _ in range(4)]
    signal = SCHEMA.field("signals").type.value_type
    signals = pa.StructArray.from_arrays(
        [pa.array(list(columns) * count, pa.string()), *sizes], fields=list(signal)
    )
    labelled = loss is not None
    table = pa.table(
        {
            "start": starts,
            "end": starts + length,
            "rows": [100] * count,
            "state": [state] * count,
            "labelled": [100 * labelled] * count,
            "loss": np.broadcast_to(loss, count) if labelled else [None] * count,
            "baseline_loss": [0.5 if labelled else None] * count,
            "expected_loss": [expected] * count,
            "signals": pa.ListArray.from_arrays(np.arange(count + 1) * len(columns), signals),
            "rebuilding": [[]] * count,
        },
        SCHEMA,
    )
    ratio = pa.array(np.broadcast_to(loss, count) / 0.5) if labelled else pa.nulls(count, "double")
    estimate = pa.array([expected and expected / 0.5] * count, "double")
    return table.append_column("loss_ratio", ratio).append_column("estimated_loss_ratio", estimate)


def record(count=100, length=DAY, *, timezone="UTC", timed=True, history=None, **fields):
    """`history` holds the options of `windows`."""
    starts = START * timed + np.arange(count) * length
    watching = Watching(window=f"{length // 10**6}s" if timed else str(length))
    history = history or {}
    if history.get("loss", 0) is not None:
        fields = {
            "label": "bought",
            "labelled_rows": 100 * count,
            "progressive": {"log_loss": 0.3, "baseline_log_loss": 0.5, "error": 0.1, "auc": None},
            "calibration": Calibration([0.1, 0.6], [0.12, 0.55], [500, 500]),
            **fields,
        }
    return Record(
        **{
            "source": "events.csv",
            "rows": 100 * count,
            "skipped_rows": 0,
            "calendar": Calendar.infer(starts, watching, timed=timed, timezone=timezone),
            "windows": windows(starts, length, **history),
            "incidents": [],
            "task": "classify",
            **fields,
        }
    )


def harmful(number, day, *, days=3, course="passed", **fields):
    """The loss ratio goes from 60% to 90%."""
    start = START + day * DAY
    harm = Harm("loss_ratio", 0.6, 0.9, start, start + (days or 3) * DAY, start + DAY, course)
    return incident(number, day, days=days, status="confirmed", harm=harm, **fields)


def incident(number, day, *, days=3, column="price", signals=1, **fields):
    start, bins = START + day * DAY, tuple(f"{column} {n}" for n in range(13))
    detail = f"{column}: mean rose from 10 to 20; the share above 100 rose from 1.2% to 14%"
    return Incident(
        number,
        start,
        start + DAY,
        None if days is None else start + days * DAY,
        signals=[Signal((column,), "ks", 0.4, 0.1, detail, 0.3, 0.2, 10.0)] * signals,
        evidence=[Evidence(column, bins, (1 / 13,) * 13, (1 / 14,) * 13)] * min(signals, 8),
        markers=[f"{column}=high rose from 1% to 9%"],
        **fields,
    )
