"""Routine variation: what a reference's own windows show beyond noise, each against its peers."""

import numpy as np

from eddyline.base.arrays import Floats, Integers, Records
from eddyline.base.jit import inline, jit
from eddyline.drift.profiles.keys import Record
from eddyline.drift.reference.spans import Spans, Workspace, add_window, end_span
from eddyline.drift.reference.statistics import STATISTICS, Statistic

#: Sums over the spans of one length, for one statistic.
_EXCESS = np.dtype(
    [
        ("spans", np.float64),
        ("squares", np.float64),  # of the distance beyond noise
        ("noise", np.float64),  # what noise alone would add to `squares`
        ("degrees", np.float64),
    ]
)

#: A new value may bring a whole cluster of rows, even if the reference saw none do so. It is
#: allowed the routine variation of so many cells, up to a cap.
_CLUSTER_CELLS = 2
_CLUSTER_CAP = 0.04
#: Averaging isn't trusted until so many spans have shown that it works.
_FEWEST_SPANS = 3


def routine_variation(
    kinds: Integers, observed: Records, others: Records, norms: Records, room: Workspace
) -> Floats:
    """By target, span and statistic. `others` is each window's reference, less itself.

    It is taken as r times a chi-square of one degree, whose mean square is 3r². Going by squares
    gives heavy tails their due. Twice what noise would add is set aside first.
    """
    lengths = room.lengths
    sums = np.zeros((len(kinds), len(lengths), STATISTICS), _EXCESS)
    _sum_excesses(kinds, observed, others, norms, Spans.empty(len(kinds), len(lengths)), room, sums)
    excess = np.maximum(sums["squares"] - 2 * sums["noise"], 0)
    routine = np.sqrt(excess / (3 * np.maximum(sums["spans"], 1)))

    per_cell = routine * sums["spans"] / np.maximum(sums["degrees"], 1)
    cluster = np.minimum(_CLUSTER_CELLS * per_cell[..., Statistic.DIVERGENCE], _CLUSTER_CAP)
    for statistic in (Statistic.NEW_SHARE, Statistic.NEW_VALUES):
        routine[..., statistic] = np.maximum(routine[..., statistic], cluster)

    for span in range(1, len(lengths)):
        best_gain = lengths[span] / lengths[span - 1]
        gain = np.where(sums["spans"][:, span] >= _FEWEST_SPANS, best_gain, 1)
        routine[:, span] = np.maximum(routine[:, span], routine[:, span - 1] / gain)
    return routine


@jit(_nrt=False)
def _sum_excesses(
    kinds: Integers,
    observed: Records,
    others: Records,
    norms: Records,
    running: Spans,
    room: Workspace,
    sums: Records,
) -> None:
    for target in range(len(kinds)):
        spans = Spans(running.seen[target], running.due[target])
        for window in range(len(observed)):
            add_window(
                observed[window, target], others[window, target], spans.seen[0], spans.due[0]
            )
            for span in range(len(room.lengths)):
                if (window + 1) % room.lengths[span]:
                    break
                smallness: float = end_span(kinds[target], spans, span, norms[target], room)
                for statistic in range(STATISTICS if smallness else 0):
                    _add_excess(room.measures[statistic], smallness, sums[target, span, statistic])


@inline
def _add_excess(found: Record, smallness: float, excess: Record) -> None:
    if found.unit:
        excess.spans += 1
        excess.squares += (max(found.distance - found.noise, 0.0) / smallness) ** 2
        excess.noise += 2 * found.degrees * (found.unit / smallness) ** 2
        excess.degrees += found.degrees
