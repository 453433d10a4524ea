"""The names of a source's columns, whose spelling may vary from file to file and line to line."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.columns import concat, match_column
from eddyline.base.errors import log
from eddyline.sources.inputs import check_width


class ColumnNames:
    """The columns of a source. Each keeps the spelling that it was first seen or asked for with."""

    def __init__(self, first: Iterable[str], where: str) -> None:
        self._known = dict.fromkeys(first)
        self._by_key = {name_key(name): name for name in self._known}
        self._where = where

    def usual(self, name: str) -> str:
        if name in self._known:
            return name
        usual = self._by_key.setdefault(name_key(name), name)
        check_width(len(self._by_key), self._where)
        return usual

    def meant_by(self, name: str) -> str:
        """The column that a user means, whether it has been seen yet or not."""
        if name in self._known or name_key(name) not in self._by_key:
            return self.usual(name)
        return match_column(name, self._known) or self.usual(name)

    def respelled(self, columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
        """The columns under their usual names.

        Two spellings become one column, unless some row has a value under each.
        """
        respelled: dict[str, pa.Array] = {}
        for name, values in columns.items():
            usual = self.usual(name)
            other = respelled.get(usual, columns.get(usual))
            if usual == name:
                respelled.setdefault(name, values)
            elif other is None:
                respelled[usual] = values
            elif _share_a_row(other, values):
                respelled[name] = values
            else:
                respelled[usual] = _either(other, values)
        return respelled


def name_key(name: str) -> str:
    """What the spellings of one name have in common."""
    return name.strip().casefold()


def distinct_columns(records: pa.Table) -> list[str]:
    """The columns of rows that were dicts, without keys that only respell an earlier one.

    >>> distinct_columns(pa.table({"city": ["Oslo", None], "City": [None, "Nice"]}))
    ['city']
    """
    first: dict[str, str] = {}

    def is_distinct(name: str) -> bool:
        usual = first.setdefault(name_key(name), name)
        if usual == name:
            return True
        pair = records[usual], records[name]
        return _share_a_row(*pair) or any(values.null_count == len(values) for values in pair)

    return list(filter(is_distinct, records.schema.names))


def distinct_names(cells: list[str], name: str) -> list[str]:
    """
    >>> distinct_names(["", "a", "a"], "events.csv")
    ['column1', 'a', 'a_2']
    """
    names: dict[str, None] = {}
    uses: Counter[str] = Counter()
    for place, cell in enumerate(cells, 1):
        chosen = given = unicodedata.normalize("NFC", cell) or f"column{place}"
        while chosen in names:
            uses[given] += 1
            chosen = f"{given}_{uses[given] + 1}"
        if uses[given] == 1:
            log.warning(f'{name} has two columns named "{given}". The second is "{chosen}".')
        names[chosen] = None
    return list(names)


def _share_a_row(first: pa.Array, second: pa.Array) -> bool:
    return bool(pc.any(pc.and_(first.is_valid(), second.is_valid())).as_py())


def _either(first: pa.Array, second: pa.Array) -> pa.Array:
    """In each row, the value that one of the two has, in a type that holds both."""
    both = concat(pa.table({"": values}) for values in (first, second))[0].combine_chunks()
    lacking = first.is_null().to_numpy(zero_copy_only=False)
    return both.take(np.arange(len(first)) + len(first) * lacking)
