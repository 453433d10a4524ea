"""Finding columns that predict the label suspiciously well on their own."""

import re
import shlex

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.errors import log
from eddyline.features.encoder import Encoder
from eddyline.features.fields import Field
from eddyline.features.roles import Role
from eddyline.features.view import ColumnView
from eddyline.models.learner import Task

#: Shares of the label's variance that one column explains, out of sample. From `SUSPECT` it gets a
#: note. It gets a warning from `GIVEAWAY`; from `CERTAIN` in a small table, where good measurements
#: often explain as much; and from `RELATED` if it also seems to be recorded with the label.
CERTAIN = 0.97
GIVEAWAY = 0.85
SUSPECT = 0.5
RELATED = 0.3

_FEWEST_ROWS = 50
_SMALL_TABLE = 1000
#: Where many columns predict the label well, only the strongest few are worth naming.
_NAMED = 3
#: Of many classes, this many of the commonest are looked at.
_CLASSES = 8
#: Two columns go missing together if this many rows lack both, and few lack only one.
_FEWEST_GAPS = 10


def warn_of_leakage(
    sample: ColumnView, encoder: Encoder, label: str, targets: Floats, task: Task
) -> None:
    known = ~np.isnan(targets)
    labels = targets[known]
    if len(labels) < _FEWEST_ROWS or np.ptp(labels) == 0:
        return
    outcomes = labels[None]
    if task == "classify":  # an indicator for each class
        values, counts = np.unique(labels, return_counts=True)
        commonest = values[np.argsort(-counts)[: min(len(values), _CLASSES)]]
        outcomes = (labels == commonest[:, None]).astype(float)
    fields = encoder.used(Role.CATEGORY, Role.NUMBER)
    shares = {field: _explained(field, _read(field, sample)[known], outcomes) for field in fields}
    for field in sorted(fields, key=shares.__getitem__, reverse=True)[:_NAMED]:
        share = shares[field]
        sure = share >= (GIVEAWAY if len(labels) >= _SMALL_TABLE else CERTAIN)
        related = share >= RELATED and _is_recorded_with(field, label, sample, known)
        if sure or related or share >= SUSPECT:
            (log.warning if sure or related else log.info)(
                f'"{field.name}" {"gives" if sure else "may give"} the label away: alone it '
                f"explains {share:.0%} of it. If it isn't known when you predict, add "
                f"--ignore {shlex.quote(field.name)}."
            )


def _read(field: Field, sample: ColumnView) -> np.ndarray:
    return (sample.numbers if field.scale else sample.hashes)(field.name, field.rule)


def _is_recorded_with(field: Field, label: str, sample: ColumnView, known: np.ndarray) -> bool:
    """Whether a column is missing where the label is or, in a long table, is named like it."""
    values = _read(field, sample)
    lacking = np.isnan(values) if field.scale else values == 0
    both = np.count_nonzero(lacking & ~known)
    if both >= max(_FEWEST_GAPS, np.count_nonzero(lacking | ~known) / 2):
        return True
    words = [set(re.findall("[a-z]{4,}", name.lower())) for name in (field.name, label)]
    return len(known) >= _SMALL_TABLE and not words[0].isdisjoint(words[1])


def _explained(field: Field, values: np.ndarray, outcomes: Floats) -> float:
    """Predict each row by the other rows with its value, or by its neighbours in value."""
    centred = outcomes - outcomes.mean(axis=1, keepdims=True)
    if field.role is Role.CATEGORY:
        _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
        sums = np.array([np.bincount(groups, outcome)[groups] for outcome in centred])
        errors = centred - (sums - centred) / np.maximum(sizes[groups] - 1, 1)
        return float(1 - (errors**2).sum() / (centred**2).sum())
    # Ties are shuffled, or labels that merely come in runs would look explained.
    shuffled = np.random.default_rng(0).permutation(len(values))
    ordered = centred[:, shuffled[np.argsort(values[shuffled], kind="stable")]]
    return float(1 - (np.diff(ordered) ** 2).sum() / 2 / (centred**2).sum())
