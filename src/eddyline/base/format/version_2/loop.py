"""The loop, and the checkpoints of runs and services."""

import copy

import numpy as np

from eddyline.base.format.trees import (
    Arrays,
    Tree,
    add_array,
    objects_with,
    read_table,
    rename,
    summaries,
)

_SECOND = 1_000_000
_HOUR = 3600 * _SECOND
_DAY = 24 * _HOUR
_YEAR = 366 * _DAY
_DAWN = -(2**62)
_NOT_EVER = 3_000_000 * _DAY
_REPLAY_ROWS = 50_000
_LABEL_COUNTS = ("matched", "early", "repeated", "orphan", "late", "timed_out", "undecided")


def update(tree: Tree, arrays: Arrays) -> None:
    for labels in objects_with(tree, "label_delay", "label_timeout"):
        labels.update(wait=None, positive=None)
    if "ancestor" in tree and "watcher" in tree:
        _service_to_checkpoint(tree, arrays)
    for loop in summaries(tree, "loop"):
        _update_loop(loop, arrays)
    for checkpoint in summaries(tree, "checkpoint"):
        _update_checkpoint(checkpoint)


def _update_checkpoint(checkpoint: Tree) -> None:
    silence = checkpoint.pop("silence")
    opening = checkpoint.pop("opening")
    interruptions = [
        {"events": rows, "labels": 0, "silence": {"waited": waited, "limit": limit}, "model": None}
        for rows, waited, limit in silence["early"]
    ]
    warm_up: Tree = {"first_rows": {"table": opening}, "labels": None, "first_model": None}
    warm_up["interruptions"] = interruptions
    if loop := checkpoint["loop"]:
        loop["silence"] = silence["incident"]
    events = {name: checkpoint.pop(name) for name in ("skipped_rows", "seen", "watermark")}
    for stretch in events["seen"]["stretches"]:
        del stretch["labels"]
        stretch["total"] = 0
    labels = {"skipped_rows": 0, "watermark": None}
    labels["seen"] = events["seen"] | {"stretches": [], "inputs": [], "unfinished": []}
    checkpoint.setdefault("served", None)
    checkpoint.update(
        source="the run's events",
        changes="[]",
        kept_from=None,
        warm_up=None if loop else warm_up,
        events=events,
        labels=labels,
        label_files=[],
    )


def _update_loop(loop: Tree, arrays: Arrays) -> None:
    rename(loop, course="validator")
    loop.pop("confirmation", None)
    loop["windows"].pop("witnesses")
    validator = loop["validator"]
    clock = validator["clock"]
    trainer = validator["trainer"]
    model = validator["model"]
    clock.setdefault("offset", 0)
    clock["stream_time"] = _stream_time(clock, loop, arrays)
    rename(trainer, spool="replay_buffer")
    trainer["has_learned"] = True
    trainer["seated_at"] = [0 if trainer["learning"] else clock["rows"]] * 2
    for segment in trainer["waiting"]["segments"]:
        unclaimed = add_array(np.empty(0, np.uint8), arrays)
        segment.update(left=segment["size"], key_range=None, claimed=unclaimed)
    loop.update(silence=None, rewind=None, snapshot_row=clock["rows"])
    loop.setdefault("matcher", None)
    if clock["label_time"] == "label arrival":
        timeout = model["labels"]["label_timeout"] is not None
        patience = clock["hold"] if timeout else _YEAR
        matcher = _matcher(model["labels"]["id"], patience, validator["metrics"]["count"])
        known_until = clock["stream_time"]["now"] + (0 if timeout else _YEAR)
        loop["matcher"] = matcher | {"timeout": timeout, "known_until": known_until}
    if retraining := loop["retraining"]:
        if replaced := retraining["replaced"]:
            retraining["replaced"] = copy.deepcopy(model["pipeline"]) | {"learner": replaced}
        if contest := retraining["contest"]:
            retraining["contest"] = _contest(contest, clock["rows"], arrays)


def _stream_time(clock: Tree, loop: Tree, arrays: Arrays) -> Tree:
    """A clock that a wrong date had carried off is put back to the time of its last row."""
    calendar = loop["windows"]["calendar"]
    window = calendar["window"]
    long_gap = (min(max(2 * _DAY // window, 7), 100) + 1) * window
    closed = [read_table(batch, arrays)["end"] for batch in loop["history"]["batches"][-1:]]
    opened = closed[0][-1].as_py() if closed else calendar["origin"]
    now = clock.pop("now")
    last = clock.pop("last")
    if now - opened > long_gap and last - opened <= long_gap:
        now = last
    tolerance = max(min(window, _HOUR), round(20 * window / calendar["rows_per_window"]))
    limits = {"tolerance": tolerance, "long_gap": long_gap, "witnesses": 1}
    return {"now": max(now, opened), "leap": None, "limits": limits, "witnesses": 0}


def _contest(contest: Tree, next_row: int, arrays: Arrays) -> Tree:
    """Version 1 had booked the losses of pending rows already, and held them by their windows."""
    outcomes = contest["outcomes"]
    held = [period for _, period in outcomes["maturing"]] + [outcomes["gathering"]]
    periods = list(map(_period, contest["periods"]))
    windows = [[_DAWN + place, period] for place, period in enumerate(periods)]
    for period in filter(None, held):
        ours, theirs = arrays[period["losses"]["array"]].astype(np.float64).T
        sums = (len(ours), ours.sum(), theirs.sum(), ((theirs - ours) ** 2).sum())
        windows.append([period["last"], _period(sums)])
    return {"first_row": next_row, "periods": periods, "windows": windows}


def _period(sums: Tree) -> Tree:
    return dict(zip(("rows", "challenger", "champion", "squares"), map(float, sums), strict=True))


def _matcher(id: str | None, patience: int, matched: int) -> Tree:
    counts = dict.fromkeys(_LABEL_COUNTS, 0) | {"matched": matched}
    return {
        "id": id,
        "patience": patience,
        "timeout": False,
        "counts": counts,
        "known_until": _DAWN,
        "held": None,
    }


def _service_to_checkpoint(tree: Tree, arrays: Arrays) -> None:
    """A service's state, as version 1 would have saved a run's.

    One whose watch hadn't begun still has all its events in its journal, and takes them again.
    """
    saved = dict(tree)
    watcher = saved["watcher"]
    nothing = add_array(np.empty(0, np.uint64), arrays)
    seen = {"stretches": [], "inputs": [], "unfinished": [], "latest": nothing, "sample": nothing}
    seen["times"] = add_array(np.array([_DAWN]), arrays)
    turn = saved["learned"] if watcher else [0, 0]
    tree.clear()
    tree.update(
        {"is": "checkpoint"},
        settings=[list(pair) for pair in _service_settings(saved["settings"]).items()],
        name="eddyline-service",
        rows=watcher["rows"] if watcher else 0,
        skipped_rows=0,
        next_row=0,
        opening=None,
        loop=watcher and _service_loop(saved),
        silence={"incident": None, "early": []},
        seen=seen,
        positions=[],
        watermark=None,
        joined_files=[],
        served={"model_digest": saved["ancestor"], "label_turn": turn},
    )


def _service_settings(settings: Tree) -> dict[str, str]:
    wait = "wait" if settings["silence"] is None else "label_timeout"
    spans = {wait: settings["wait"], "label_delay": settings["delay"]}
    watching = {name: settings["watching"][name] for name in ("window", "reference", "segment")}
    return (
        {"command": "serve", "id": settings["id"]}
        | {name: f"{span / _SECOND:.15g}s" for name, span in spans.items() if span}
        | {name: value for name, value in watching.items() if value is not None}
    )


def _service_loop(saved: Tree) -> Tree:
    watcher = saved["watcher"]
    model = saved["model"]
    policy = saved["settings"]["policy"]
    rows = max(model["rows"], watcher["rows"])
    clock = {"time": model["reading"]["time"], "delay": 0, "label_time": None, "hold": 0}
    clock |= {"rows": rows, "offset": rows - watcher["rows"], "now": _DAWN, "last": _DAWN}
    clock |= {"early": 0, "undated": 0}
    trainer = {
        "challenger": None,
        "learning": policy == "online",
        "base_rate": saved["base_rate"],
        "waiting": {"segments": []},
        "spool": {"capacity": _REPLAY_ROWS, "batches": []} if policy == "online" else None,
        "seat": 0,
    }
    retraining = {"policy": policy, "calendar": watcher["windows"]["calendar"], "trials": []}
    retraining |= {"contest": None, "replaced": None, "since": 0}
    kept = ("windows", "watch", "history", "performance", "snapshot")
    return {
        "is": "loop",
        "course": {"model": model, "clock": clock, "trainer": trainer, "metrics": saved["metrics"]},
        "matcher": _matcher("\0served id", _NOT_EVER, saved["metrics"]["count"]),
        "retraining": retraining,
        "trained": True,
        **{name: watcher[name] for name in kept},
    }
