"""The effect sizes that teams' rules are written in. No alarm rests on them."""

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.jit import jit
from eddyline.drift.profiles.keys import Keys, number_of
from eddyline.drift.reference.histogram import CELLS, EDGES, KIND, PRESENT, SIZE, SUM, Kind, Tallies
from eddyline.drift.reference.statistics import x_log_ratio


@jit(_nrt=False)
def effect_sizes(
    subjects: Integers,
    edges: Keys,
    frames: Floats,
    chosen: Integers,
    observed: Tallies,
    expected: Tallies,
    out: Floats,
) -> None:
    """PSI, Jensen-Shannon distance and Wasserstein distance of the chosen; NaN if undefined."""
    for index, subject in enumerate(chosen):
        ours, theirs = observed[subject], expected[subject]
        out[index, 0] = out[index, 1] = out[index, 2] = np.nan
        if not (ours[SIZE] and theirs[SIZE]):
            continue
        numeric, used = subjects[subject, KIND] == Kind.NUMBER, subjects[subject, EDGES]
        floor = 0.5 / min(ours[SIZE], theirs[SIZE])  # an empty bin counts as half a row
        psi = divergence = area = gap = p = q = 0.0
        for cell in range(used + 1 if numeric else CELLS):
            now, before = ours[cell] / ours[SIZE], theirs[cell] / theirs[SIZE]
            if numeric and 0 < cell < used:
                width = number_of(edges[subject, cell]) - number_of(edges[subject, cell - 1])
                area += width * (abs(gap) + abs(gap + now - before)) / 2
            p, q, gap = p + now, q + before, gap + now - before
            if p + q > 0 and (not numeric or q > 0.09 or cell == used):
                psi += (p - q) * np.log(max(p, floor) / max(q, floor))
                divergence += x_log_ratio(p, (p + q) / 2) + x_log_ratio(q, (p + q) / 2)
                p = q = 0.0
        out[index, 0], out[index, 1] = psi, np.sqrt(max(divergence, 0.0) / np.log(4.0))
        if numeric:
            # The cells can't see how far beyond them values went, but the means can.
            shift = ours[SUM] / ours[PRESENT] - theirs[SUM] / theirs[PRESENT]
            out[index, 2] = max(area, abs(shift) * frames[subject, 1])
