"""Sketches, profiles, references, the drift monitor and the detectors.

Version 1 kept drift's records as numbered columns of plain arrays. Here they get their names.
"""

import numpy as np

from eddyline.base.format.trees import (
    Arrays,
    Tree,
    add_array,
    objects_with,
    read_array,
    rename,
    summaries,
)

_CELLS = 64
#: Version 1 had one fewer.
_STATISTICS = 12
#: A block of keys begins with so many rows for a model's output.
_SCORES = 2
#: The kind of a number's target.
_NUMBER = 1
#: Degrees of freedom weren't saved, and matter only if the sensitivity is changed. These are a
#: default reference's: 28 days, less one for each weekday.
_DEGREES = 21.0

_TOTALS = ["rows", "present", "mean", "squares", "distinct", "worth"]
_EXTREMES = ["least", "most", "least_rows", "most_rows"]
_NORMS = ["total", "typical", "warning_tail", "alarm_tail", "factor", "warnings"]
_SUMS = ["rows", "size", "spread", "absent", "present", "total", "squares", "variety", "new"]
_TARGET = np.dtype(
    [
        *((name, "i8") for name in ("kind", "channel", "source", "first", "second")),
        ("edges", "u8", (_CELLS,)),
        ("edge_count", "i8"),
        ("groups", "u8", (8,)),
        ("group_count", "i8"),
        *((name, "f8") for name in ("origin", "scale", "least", "most", "heaps_slope")),
    ]
)
_PLACE = np.dtype([("rows", "i8"), ("window", "i8"), ("phase", "i8"), ("exposure", "f8")])
_DETECTORS = {
    "adwin": ["count", "mean", "squares"],
    "cusum": ["count", "mean", "squares", "above", "below"],
    "ddm": ["count", "mistakes", "lowest", "deviation", "warned"],
    "page-hinkley": ["count", "total", "above", "below"],
}
_AS_SPELLED = dict.fromkeys(("fold_case", "flag", "numeric", "widen"), False)


def update(tree: Tree, arrays: Arrays) -> None:
    for calendar in objects_with(tree, "rows_per_window", "reference_windows", "reference_from"):
        calendar["saved_rows"] = None
    for detector in summaries(tree, *_DETECTORS):
        state = np.atleast_2d(arrays[detector["state"]["array"]])
        detector["state"] = add_array(_named(state, _DETECTORS[detector["is"]]), arrays)
    for moments in summaries(tree, "moments"):
        moments["sums"] = dict(
            zip(("mean", "second", "third", "fourth"), moments["sums"], strict=True)
        )
    for sketch in summaries(tree, "space-saving-sketch"):
        counters = sketch["counters"]
        sweep = arrays[counters["sweep"]["array"]][None]
        counters["sweep"] = add_array(_named(sweep, ["least", "slot"]), arrays)
    for profile in summaries(tree, "profile"):
        _update_profile(profile, arrays)
    for holder in summaries(tree, "profiles", "watch"):
        _update_profiler(holder["profiler"], arrays)
        _update_layout(holder["profiler"]["layout"], arrays)
    for owner in objects_with(tree, "watch", "history"):
        owner["history"]["verdicts"] = []
    for monitor in summaries(tree, "watch"):
        rename(monitor, history="recent", episodes="tracker")
        for window, profile in monitor.pop("supply")["next"]:
            if window == monitor["next"]:
                _take_supplied(monitor["profiler"], profile, arrays)
        monitor.update(muted=[], interim={"of_change": []}, latest=None)
        recent = monitor["recent"]
        recent["pending"] = [
            [target, {"since": since, "due": due, "spoiled": []}]
            for target, (since, due) in recent["pending"]
        ]
        _update_tracker(monitor["tracker"])
        _update_reference(monitor["reference"], recent["windows"], arrays)
        windows = recent.pop("windows")
        recent["parts"] = [_stack(windows, arrays)] if windows else []


def _named(matrix: np.ndarray, names: list[str]) -> np.ndarray:
    """Records, from a last axis of numbered columns."""
    return np.ascontiguousarray(matrix).view([(name, matrix.dtype) for name in names])[..., 0]


def _numbers_of(keys: np.ndarray) -> np.ndarray:
    sign = np.uint64(1 << 63)
    return np.where(keys & sign, keys ^ sign, ~keys).view(np.float64)


def _update_profile(profile: Tree, arrays: Arrays) -> None:
    profile["items"] = {part: profile.pop(part) for part in ("offsets", "keys", "weights")}
    offsets, keys, weights = (arrays[saved["array"]] for saved in profile["items"].values())
    old = arrays[profile["totals"]["array"]]
    totals = _named(np.pad(old, ((0, 0), (0, len(_EXTREMES)))), _TOTALS + _EXTREMES)
    numbers = np.flatnonzero((totals["distinct"] == 0) & (np.diff(offsets) > 0))
    for extreme, items in (("least", offsets[numbers]), ("most", offsets[numbers + 1] - 1)):
        totals[extreme][numbers] = _numbers_of(keys[items])
        totals[f"{extreme}_rows"][numbers] = weights[items]
    profile["totals"] = add_array(totals, arrays)


def _update_profiler(profiler: Tree, arrays: Arrays) -> None:
    """The counts of a large window that is still open move from its sketches to its totals."""
    names = _TOTALS + _EXTREMES
    totals = _named(np.zeros((len(profiler["sketches"]), len(names))), names)
    for total, sketches in zip(totals, profiler["sketches"], strict=True):
        total["rows"] = sketches.pop("rows")
        total["present"] = sketches.pop("present")
        if sketches["numbers"] and total["present"]:
            _, moments = sketches["numbers"]
            total["least"] = moments["min"]
            total["most"] = moments["max"]
            total["least_rows"] = total["most_rows"] = 1
    profiler["large"] = {
        "rows": profiler.pop("spilled"),
        "sample": profiler.pop("sample"),
        "totals": add_array(totals, arrays),
        "sketches": profiler.pop("sketches"),
    }
    filled = profiler.pop("filled")
    block = arrays[profiler["block"]["array"]]
    profiler["block"] = block.shape[1]
    profiler["held"] = {"keys": add_array(block[:, :filled], arrays), "words": []}
    for source, parts in profiler.pop("words"):
        keys = np.concatenate([arrays[part["array"]] for part in parts])
        offsets = np.append(np.zeros(filled, np.int64), len(keys))  # no row's own were kept
        words = {"offsets": add_array(offsets, arrays), "keys": add_array(keys, arrays)}
        profiler["held"]["words"].append([source, words])


def _take_supplied(profiler: Tree, profile: Tree, arrays: Arrays) -> None:
    """Workers had profiled the open window ahead, so the watch kept only the scores of its rows.

    The rows of the workers' sample stand in for them.
    """
    held = read_array(profiler["held"]["keys"], arrays)
    sample = read_array(profile["sample"], arrays)
    if held.size and not held[_SCORES:].any():
        rows = np.arange(profiler["large"]["rows"] + held.shape[1])
        scores = held[:_SCORES].take(rows, axis=1, mode="wrap")
        keys = np.vstack([scores, sample[_SCORES:].take(rows, axis=1, mode="wrap")])
        profiler["held"] = {"keys": add_array(keys, arrays), "words": []}
        no_totals = read_array(profiler["large"]["totals"], arrays)[:0]
        no_sample = add_array(keys[:, :0], arrays)
        profiler["large"].update(rows=0, sample=no_sample, sketches=[])
        profiler["large"]["totals"] = add_array(no_totals, arrays)


def _stack(windows: list[Tree], arrays: Arrays) -> Tree:
    """Windows that each had a profile, as one stack. Later ones may have more channels."""
    profiles = [window["profile"] for window in windows]
    places = [(w["profile"]["rows"], w["window"], w["phase"], w["exposure"]) for w in windows]
    each = [read_array(profile["totals"], arrays) for profile in profiles]
    totals = np.zeros((len(each), max(map(len, each))), each[0].dtype)
    lengths = np.zeros(totals.shape, np.int64)
    for index, (profile, own) in enumerate(zip(profiles, each, strict=True)):
        totals["rows"][index] = profile["rows"]
        totals[index, : len(own)] = own
        lengths[index, : len(own)] = np.diff(read_array(profile["items"]["offsets"], arrays))
    items = {"offsets": np.append(0, lengths.cumsum())}
    for part in ("keys", "weights"):
        items[part] = np.concatenate([read_array(p["items"][part], arrays) for p in profiles])
    blocks = [read_array(profile["sample"], arrays) for profile in profiles]
    sources = max(map(len, blocks))
    samples = {
        "offsets": np.cumsum([0, *(block.shape[1] for block in blocks)], dtype=np.int64),
        "keys": np.hstack([np.pad(block, ((0, sources - len(block)), (0, 0))) for block in blocks]),
    }
    return {
        "places": add_array(np.array(places, _PLACE), arrays),
        "totals": add_array(totals, arrays),
        "items": {name: add_array(array, arrays) for name, array in items.items()},
        "samples": {name: add_array(array, arrays) for name, array in samples.items()},
    }


def _update_layout(layout: Tree, arrays: Arrays) -> None:
    roles = layout.pop("roles")
    layout["watched"] = [
        [name, {"role": role, "reading": {**_AS_SPELLED, "missing": []}, "width": 0}]
        for name, role in roles
    ]
    sources = [("score", ""), ("predicted class", ""), *(("column", name) for name, _ in roles)]
    layout["sources"] = [{"what": what, "name": name, "component": 0} for what, name in sources]
    unwatched = dict.fromkeys(layout.pop("ignored"), "it isn't among the inputs")
    unwatched |= dict.fromkeys(layout.pop("clockwork"), "time alone decides it")
    layout["unwatched"] = [list(pair) for pair in unwatched.items()]
    layout["rules"] = []
    rename(layout, glossaries="value_names")
    for _, names in layout["value_names"]:
        runs = arrays[names.pop("runs")["array"]]
        names["slots"] = add_array(_named(runs, ["key", "run"]), arrays)


def _update_tracker(tracker: Tree) -> None:
    tracker["held"] = []
    for episode in tracker["episodes"]:
        rename(episode, subjects="targets")
    for _, flag in tracker["flags"]:
        flag["peaks"] += [1.0] * (_STATISTICS - len(flag["peaks"]))


def _update_reference(reference: Tree, windows: list[Tree], arrays: Arrays) -> None:
    grid = reference.pop("grid")
    reference["binning"] = {"targets": add_array(_targets(grid, arrays), arrays)}
    reference["binning"]["known"] = grid["known"]

    expected = arrays[reference["expected"]["array"]]
    reference["expected"] = add_array(_histograms(expected, np.s_[:, 0]), arrays)
    norms = _named(arrays[reference.pop("norms")["array"]], _NORMS)
    routine = arrays[reference.pop("routine")["array"]]
    spans = _histograms(arrays[reference.pop("spans")["array"]], np.s_[0])
    tests = {
        "norms": norms,
        "routine": np.pad(routine, ((0, 0), (0, 0), (0, _STATISTICS - routine.shape[2]))),
        "seen": spans[:, :, 0],
        "due": spans[:, :, 1],
    }
    reference["tests"] = {name: add_array(array, arrays) for name, array in tests.items()}
    degrees = np.where(norms["alarm_tail"] > 0, _DEGREES, 0.0)
    reference["degrees"] = add_array(degrees, arrays)

    periods = _remembered_period(windows, len(expected), arrays)
    reference["periods"] = periods
    period_of = np.where((norms["total"] > 0) & bool(periods), 0, -1)
    reference["period_of"] = add_array(period_of.astype(np.int64), arrays)


def _targets(grid: Tree, arrays: Arrays) -> np.ndarray:
    subjects, edges, groups, frames = (
        arrays[grid[part]["array"]] for part in ("subjects", "edges", "groups", "frames")
    )
    targets = np.zeros(len(subjects), _TARGET)
    columns = ("kind", "channel", "source", "first", "second", "edge_count", "group_count")
    for name, column in zip(columns, subjects.T, strict=True):
        targets[name] = column
    targets["edges"] = edges
    targets["groups"] = groups
    is_number = targets["kind"] == _NUMBER
    targets["origin"] = frames[:, 0] * is_number
    targets["scale"] = frames[:, 1]
    targets["heaps_slope"] = frames[:, 0] * ~is_number
    laid = np.flatnonzero(is_number & (targets["edge_count"] > 1))
    targets["least"][laid] = _numbers_of(edges[laid, 1])  # the first edge lies just below it
    targets["most"][laid] = _numbers_of(edges[laid, targets["edge_count"][laid] - 1])
    return targets


def _histograms(matrix: np.ndarray, of_rate: slice | tuple[slice | int, ...] | int) -> np.ndarray:
    """The event rate kept its events in the first cell, and now keeps them as its size."""
    number = matrix.dtype
    buckets = matrix.shape[-1] - _CELLS - len(_SUMS)
    fields = [("cells", number, (_CELLS,)), *((name, number) for name in _SUMS)]
    histograms = matrix.copy().view([*fields, ("buckets", number, (buckets,))])[..., 0]
    rate = histograms[of_rate]
    rate["size"] = rate["cells"][..., 0]
    rate["cells"] = 0
    return histograms


def _remembered_period(windows: list[Tree], phases: int, arrays: Arrays) -> list[Tree]:
    """A reference's own values weren't kept. The tests don't need them, but "before" does.

    So until a target is next fitted, its "before" is the earliest remembered window of each phase.
    """
    earliest: dict[int, Tree] = {}
    for window in windows:
        if window["profile"]["rows"]:
            earliest.setdefault(window["phase"], window)
    if not earliest:
        return []
    of_phase = np.full(phases, -1, np.int64)
    of_phase[list(earliest)] = np.arange(len(earliest))
    numbers = [window["window"] for window in earliest.values()]
    pools = _stack(list(earliest.values()), arrays)
    period = {
        "windows": [min(numbers), max(numbers)],
        "channels": add_array(np.arange(read_array(pools["totals"], arrays).shape[1]), arrays),
        "pools": pools,
        "of_phase": add_array(of_phase, arrays),
    }
    return [period]
