"""Incidents, and the model's performance."""

import numpy as np
import pyarrow as pa

from eddyline.base.format.trees import (
    Arrays,
    Tree,
    add_array,
    add_table,
    objects_with,
    read_table,
    summaries,
)

# The shape of version 2's tallies, and the places of the sums that version 1 has or lacks.
_SUMS = 19
_PLANES = 4
_BINS = 256
_SCORED = 0
_LABELLED = 2
_BOUNDED = 5
_UNKNOWN = slice(7, 14)

_MOST_PERIODS = 28
_NAN = {"float": "nan"}
_ESTIMATED = (
    "loss_ratio",
    "log_loss",
    "auc",
    "average_precision",
    "brier",
    "error",
    "precision",
    "recall",
)
_FIGURES = (
    *("loss", "baseline_loss", "expected_loss", "label_mean"),
    *(*_ESTIMATED, "bias", "rmse", "mae"),
    *(f"estimated_{metric}" for metric in _ESTIMATED),
)
_DEFAULT_WATCHING: Tree = {
    **dict.fromkeys(("window", "reference", "segment", "threshold")),
    "sensitivity": "normal",
    "rule": [],
    "metric": "loss_ratio",
    "detector": "none",
}


def update(tree: Tree, arrays: Arrays) -> None:
    for watching in objects_with(tree, "sensitivity", "detector"):
        watching.update(rule=[], metric="loss_ratio", threshold=None)
        if watching["detector"] == "adwin":  # the default, which now is to ask no detector
            watching["detector"] = "none"
    for metrics in objects_with(tree, "task", "sums", "histogram", "pairs"):
        metrics["recent"] = None
    for scores in summaries(tree, "given-scores"):
        scale = {"kind": "probabilities", "centre": 0.0, "spread": 1.0}
        scores.update(scale=scale, stand_for=[], rival=None, awaits_labels=False)
    for incident in objects_with(tree, "alarm_at", "signals", "evidence"):
        _update_incident(incident)
    for owner in objects_with(tree, "watch", "history", "confirmation"):
        owner["performance"] = _performance(owner, arrays)
        del owner["history"]["sums"]


def _update_incident(incident: Tree) -> None:
    for signal in incident["signals"]:
        signal.update(before=None, during=None)
    for evidence in incident["evidence"]:
        evidence.update(before_period=None, during_period=None)
    incident.update(
        seen_until=incident["alarm_at"] if incident["end"] is None else incident["end"],
        harm=None,
        segments=[],
        acknowledged_severity=None,
        acknowledged_columns=None,
        accepted=False,
    )


def _performance(owner: Tree, arrays: Arrays) -> Tree:
    """The monitor that takes the place of `confirmation`, and of the losses in the window log.

    Version 1 kept only each window's two losses. For classes, those of the first reference give
    the level again. A quantity's squared errors can't be bounded, so it gathers a new reference.
    """
    watch = owner["watch"]
    confirmation = owner["confirmation"]
    calendar = watch["calendar"]
    horizon = max(calendar["full_windows"], 6)
    is_of_classes = (owner.get("snapshot") or owner["course"]["metrics"])["task"] == "classify"
    windows, sums, expected = _window_losses(owner, arrays)
    if is_of_classes:
        sums[:, _BOUNDED : _BOUNDED + 2] = sums[:, _LABELLED + 1 : _LABELLED + 3]
    counts = np.zeros((len(windows), _PLANES, _BINS if is_of_classes else 0), np.int32)
    retired = _retired(windows[:-1], sums[:-1], expected, is_of_classes)

    judged = _first_unjudged(confirmation, watch["next"]) if is_of_classes else watch["next"]
    shifts = _open_harm(owner, arrays, windows, sums) if is_of_classes else []
    judged = max(min([judged, *(shift["first"] for shift in shifts)]), watch["reference_start"])
    is_usable = (
        (windows >= watch["reference_start"]) & (windows < judged) & (sums[:, _LABELLED] > 0)
    )
    usable = np.flatnonzero(is_usable)
    first = usable[windows[usable] < windows[usable[:1]].sum() + horizon]
    periods: list[Tree] = [
        {
            "first": int(windows[rows[0]]),
            "last": int(windows[rows[-1]]),
            "tally": {
                "sums": add_array(sums[rows].sum(axis=0), arrays),
                "counts": add_array(counts[0], arrays),
            },
        }
        for rows in np.array_split(first, max(min(len(first), _MOST_PERIODS), 1))
        if len(rows)
    ]
    is_whole = len(periods) >= 3 and (bool(shifts) or judged - periods[0]["first"] >= horizon)
    start = int(windows[usable[0]]) if len(usable) else judged
    judged = judged if is_whole else start
    live = windows >= judged
    clock = owner["course"]["clock"] if "course" in owner else {"delay": 0, "hold": 0}
    wait = -(-max(clock["delay"], clock["hold"]) // calendar["window"])
    retraining = owner.get("retraining", {"policy": "online"})
    return {
        "watching": confirmation["watching"] if confirmation else dict(_DEFAULT_WATCHING),
        "learning": bool(retraining) and retraining["policy"] == "online",
        "standard": {
            "metric": "loss_ratio",
            "harm": _chart([1], horizon, arrays) | {"shifts": shifts},
            "estimates": _chart([1], horizon, arrays),
            "label_level": _chart([1, -1], horizon, arrays),
            "coverage": _chart([-1], horizon, arrays),
            "periods": periods if is_whole else [],
            "calibration": None,
            "gathering_from": None if is_whole else judged,
            "labelled": [],
            "scored": [],
            "is_stuck": False,
        },
        "ledger": {
            "windows": add_array(windows[live], arrays),
            "sums": add_array(sums[live], arrays),
            "counts": add_array(counts[live], arrays),
            "delays": add_array(np.zeros((horizon + wait, 2)), arrays),
        },
        "figures": {"retired": [add_table(retired, arrays)] if len(retired) else []},
        "sample": {"parts": []},
        "scale": {
            "centre": _NAN,
            "cap": _NAN,
            "is_squared": False,
            "recent": [],
            "seen": 0,
            "used": 0,
        },
        "clock": {"wait": wait, "waiting_from": judged, "usual_wait": wait},
        "rivalry": None,
        "scored": {"next": max(watch["next"] + 1, watch["reference_start"])},
        "labelled": {"next": judged},
        "due": {"next": max(watch["next"] + 1, watch["reference_start"])},
        "next": watch["next"],
        "met": confirmation["met"] if confirmation else 0,
    }


def _window_losses(owner: Tree, arrays: Arrays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The numbers and sums of the closed windows and the open one, and the former's estimates."""
    watch = owner["watch"]
    history = owner["history"]
    names = ("start", "rows", "labelled", "loss", "baseline_loss", "expected_loss")
    tables = [read_table(batch, arrays) for batch in history["batches"]]
    starts, rows, labelled, loss, baseline, expected = (
        np.concatenate([[], *(table[name].to_numpy() for table in tables)]) for name in names
    )
    before_last = np.round((starts[-1:] - starts) / watch["calendar"]["window"]).astype(np.int64)
    windows = np.append(watch["next"] - 1 - before_last, watch["next"])
    closed = np.nan_to_num(np.column_stack([labelled, labelled * loss, labelled * baseline]))
    if "scorecard" in owner:  # a service's labels came after the log was written
        scorecard = arrays[owner["scorecard"]["sums"]["array"]]
        shared = min(len(scorecard), len(closed))
        closed[len(closed) - shared :] = scorecard[len(scorecard) - shared :]
    unclosed = arrays[history["sums"]["array"]]
    losses = np.vstack([closed, unclosed[:3]])
    sums = np.zeros((len(windows), _SUMS))
    sums[:, _UNKNOWN] = np.where(losses[:, :1] > 0, np.nan, 0)
    sums[:, _SCORED] = np.maximum(np.append(rows, unclosed[3]), losses[:, 0])
    sums[:, _LABELLED : _LABELLED + 3] = losses
    return windows, sums, expected


def _open_harm(owner: Tree, arrays: Arrays, windows: np.ndarray, sums: np.ndarray) -> list[Tree]:
    """A shift for the latest confirmed incident, unless that is long over or was retrained for.

    Version 1 didn't ask whether the model was back. Its windows are judged again, to find out.
    """
    watch = owner["watch"]
    length, horizon = (watch["calendar"][name] for name in ("window", "full_windows"))
    incidents = objects_with(watch, "alarm_at", "signals", "evidence")
    confirmed = [incident for incident in incidents if incident["status"] == "confirmed"]
    if not confirmed or not owner["history"]["batches"]:
        return []
    incident = max(confirmed, key=lambda each: each["start"])
    now = read_table(owner["history"]["batches"][-1], arrays)["end"][-1].as_py()
    is_over = incident["end"] is not None and (
        incident["retrained_at"] is not None or now - incident["end"] > horizon * length
    )
    first = watch["next"] - round((now - incident["start"]) / length)
    is_usable = (windows >= watch["reference_start"]) & (sums[:, _LABELLED] > 0)
    before, during = (
        sums[is_usable & side, _BOUNDED : _BOUNDED + 2]
        for side in (windows < first, windows >= first)
    )
    if is_over or len(before) < 3 or not len(during):
        return []
    level, mean = (float(np.divide(*part.sum(axis=0))) for part in (before[:horizon], during))
    incident["harm"] = {
        "metric": "loss_ratio",
        "before": level,
        "during": mean,
        "start": incident["start"],
        "until": now,
        "confirmed_at": incident["alarm_at"],
        "course": "new",
    }
    total, weight = during.sum(axis=0).tolist()
    shift = {"incident": incident["number"], "first": first, "last": max(first, watch["next"] - 1)}
    return [
        shift
        | {"before": level, "sign": 1, "total": total, "weight": weight, "has_relapsed": False}
    ]


def _first_unjudged(confirmation: Tree, open_window: int) -> int:
    if not confirmation:
        return open_window
    outcomes = confirmation["outcomes"]
    waiting = [period for _, period in outcomes["maturing"]] + [outcomes["gathering"]]
    return min([open_window, *(period["first"] for period in waiting if period)])


def _retired(
    windows: np.ndarray, sums: np.ndarray, expected: np.ndarray, is_of_classes: bool
) -> pa.Table:
    labelled = sums[:, _LABELLED]
    loss, baseline = sums[:, _LABELLED + 1 : _LABELLED + 3].T / np.where(labelled, labelled, np.nan)
    figures = dict.fromkeys(_FIGURES, np.full(len(windows), np.nan))
    figures |= {"loss": loss, "baseline_loss": baseline, "expected_loss": expected}
    if is_of_classes:
        ratio = loss / np.where(baseline > 0, baseline, np.nan)
        figures |= {"loss_ratio": ratio, "log_loss": loss, "estimated_log_loss": expected}
    else:
        figures["rmse"] = np.sqrt(loss)
    columns = {name: pa.array(values, from_pandas=True) for name, values in figures.items()}
    return pa.table({"window": windows, "labelled": labelled.astype(np.int64), **columns})


def _chart(signs: list[int], horizon: int, arrays: Arrays) -> Tree:
    no_points = {"rows": add_array(np.empty((0, 4)), arrays)}
    return {
        "signs": signs,
        "horizon": horizon,
        "level": None,
        "least": 0.0,
        "guess": 0.0,
        "reference": no_points,
        "points": no_points,
        "tested_from": None,
        "shifts": [],
        "lapsed": None,
    }
