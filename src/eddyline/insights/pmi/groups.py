"""Tables as the groups in which things occur together: lines of words, or baskets of items."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.columns import as_array, as_text, column_or_nulls, concat
from eddyline.base.errors import InputError
from eddyline.base.hashing import Hashes, hash_values
from eddyline.features.roles import SETTLE_ROWS
from eddyline.features.rules import ValueRule
from eddyline.features.tokens import tokenize
from eddyline.insights.pmi.associations import Groups
from eddyline.sources.ordering import sort_by_time

#: A basket's pairs grow with the square of its items.
MAX_BASKET = 10_000


def lines(tables: Iterable[pa.Table], columns: list[str]) -> Iterator[Groups]:
    for table in tables:
        for column in columns:
            tokens = tokenize(column_or_nulls(table, column))
            yield Groups(tokens.offsets, _keys(tokens.hashes), tokens.words)


def by_basket(tables: Iterable[pa.Table], basket: str, columns: list[str]) -> Iterator[pa.Table]:
    """A row for each item, with each basket's rows together wherever they stood in the source."""

    rules: dict[str, ValueRule] = {}

    def items() -> Iterator[pa.Table]:
        for table in tables:
            baskets = hash_values(column_or_nulls(table, basket)).view(np.int64)
            for column in columns:
                values = column_or_nulls(table, column)
                if values.null_count == len(values):
                    continue
                if column not in rules:
                    rules[column] = ValueRule.of(values.drop_null()[:SETTLE_ROWS])
                keys = pc.utf8_trim_whitespace(rules[column].text(values))
                known = (baskets != 0) & (hash_values(keys) != 0)
                texts = {"item": keys, "name": pc.utf8_trim_whitespace(as_text(values))}
                if len(columns) > 1:
                    texts = {
                        n: pc.binary_join_element_wise(column, t, "=") for n, t in texts.items()
                    }
                if known.any():
                    yield pa.table({"basket": baskets, **texts}).filter(known)

    return sort_by_time(items(), "basket")


def baskets(tables: Iterable[pa.Table]) -> Iterator[Groups]:
    """The output of `by_basket`. The last basket of a table may go on in the next."""
    held: list[pa.Table] = []
    for table in tables:
        grouped = concat([*held, table]).group_by(["basket", "item"], use_threads=False)
        rows = grouped.aggregate([("name", "first")]).rename_columns({"name_first": "name"})
        rows = rows.sort_by("basket")
        numbers = rows["basket"].to_numpy()
        offsets = np.append(np.unique(numbers, return_index=True)[1], len(rows))
        if np.diff(offsets).max() > MAX_BASKET:
            raise InputError(
                f"A basket has more than {MAX_BASKET:,} different items. "
                "Give --basket a column that marks smaller groups, such as an order or a session."
            )
        held = [rows.slice(offsets[-2])]
        yield _groups(rows.slice(0, offsets[-2]), offsets[:-1])
    for rows in held:
        yield _groups(rows, np.array([0, len(rows)]))


def _groups(rows: pa.Table, offsets: Integers) -> Groups:
    keys = _keys(hash_values(as_array(rows["item"])))
    return Groups(offsets, keys, lambda places: rows["name"].take(places).to_pylist())


def _keys(hashes: Hashes) -> NDArray[np.uint32]:
    return np.maximum(hashes >> np.uint64(32), 1).astype(np.uint32)
