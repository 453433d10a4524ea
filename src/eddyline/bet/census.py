"""Counting the values of categories ahead of a table, so that it can keep exactly the commonest."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from eddyline.bet.batch import Batch, ValueCounts
from eddyline.features.rules import ValueRule

#: Counts are exact for a column of up to this many values. Past that, the rarest are let go.
MOST_VALUES = 1 << 16


def census(tables: Iterable[pa.Table], rules: Mapping[str, ValueRule]) -> dict[str, ValueCounts]:
    """The values of each column that has a rule.

    >>> batches = [pa.table({"shop": ["North", "south"]}), pa.table({"shop": ["NORTH"]})]
    >>> found = census(batches, {"shop": ValueRule(fold_case=True)})["shop"]
    >>> found.names.to_pylist(), found.counts
    (['North', 'south'], array([2., 1.]))
    """
    found: dict[str, ValueCounts] = {}
    for table in tables:
        for name, rule in rules.items():
            counted = Batch(table).value_counts(name, rule, np.ones(len(table)))
            found[name] = _together(found[name], counted) if name in found else counted
    return found


def _together(earlier: ValueCounts, later: ValueCounts) -> ValueCounts:
    keys = pa.concat_arrays([earlier.keys, later.keys]).dictionary_encode()
    groups = keys.indices.to_numpy()
    counts = np.bincount(groups, np.append(earlier.counts, later.counts)).astype(np.float64)
    names = pa.concat_arrays([earlier.names, later.names])
    names = names.take(np.unique(groups, return_index=True)[1])
    if len(counts) > MOST_VALUES:
        kept = np.sort(np.argsort(-counts, kind="stable")[:MOST_VALUES])
        return ValueCounts(keys.dictionary.take(kept), names.take(kept), counts[kept])
    return ValueCounts(keys.dictionary, names, counts)
