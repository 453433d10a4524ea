"""Finding columns that predict the label suspiciously well on their own."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.columns import as_numbers, column_or_nulls
from eddyline.base.errors import log
from eddyline.base.hashing import hash_values
from eddyline.features.roles import Role

#: Shares of the label's variance that one column explains, out of sample.
GIVEAWAY, SUSPECT = 0.85, 0.5
#: Where many columns predict the label well, only the strongest few are worth naming.
_NAMED = 3


def warn_of_leakage(
    sample: pa.Table, roles: dict[str, Role], targets: NDArray[np.float64], *, classes: bool
) -> None:
    known = np.flatnonzero(~np.isnan(targets))
    if len(known) < 50 or np.ptp(targets[known]) == 0:
        return
    labels = targets[known]
    if classes:  # indicators of the commonest classes
        values, counts = np.unique(labels, return_counts=True)
        outcomes = labels == values[np.argsort(-counts)[: min(len(values) - 1, 8)], None]
    else:
        outcomes = labels[None]
    shares = {
        name: _explained(column_or_nulls(sample, name).take(known), role, outcomes.astype(float))
        for name, role in roles.items()
        if role in (Role.CATEGORY, Role.NUMBER)
    }
    for name in sorted(shares, key=shares.__getitem__, reverse=True)[:_NAMED]:
        sure = shares[name] >= GIVEAWAY
        if shares[name] >= SUSPECT:
            (log.warning if sure else log.info)(
                f'"{name}" {"gives" if sure else "may give"} the label away: alone it explains '
                f"{shares[name]:.0%} of it. "
                f"If it isn't known when you predict, add --ignore {name}."
            )


def _explained(column: pa.Array, role: Role, outcomes: NDArray[np.float64]) -> float:
    """Predict each row by the other rows with its value, or by its neighbours in value."""
    centred = outcomes - outcomes.mean(axis=1, keepdims=True)
    if role is Role.CATEGORY:
        _, groups, sizes = np.unique(hash_values(column), return_inverse=True, return_counts=True)
        sums = np.array([np.bincount(groups, outcome)[groups] for outcome in centred])
        errors = centred - (sums - centred) / np.maximum(sizes[groups] - 1, 1)
        return float(1 - (errors**2).sum() / (centred**2).sum())
    # Ties are shuffled, or labels that merely come in runs would look explained.
    shuffled = np.random.default_rng(0).permutation(len(column))
    ordered = centred[:, shuffled[np.argsort(as_numbers(column)[shuffled], kind="stable")]]
    return float(1 - (np.diff(ordered) ** 2).sum() / 2 / (centred**2).sum())
