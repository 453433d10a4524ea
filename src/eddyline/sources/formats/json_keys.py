"""Refusing JSON whose keys are data, such as ids, before a column is made of each."""

from collections import Counter
from typing import Any

from eddyline.base.errors import InputError
from eddyline.sources.inputs import MAX_NESTING, Wanted, check_width, excerpt

#: A table has a cell for every key in every row, so sparse keys cost far more than their text.
MAX_SPARSE_KEYS = 10_000
#: Keys are sparse if a line has, on average, under this share of them.
_SPARSE_SHARE = 0.1
#: If nearly all of this many keys occur just once, they will soon pass the limit. Of the words of
#: a text, no more than two thirds do.
_FEWEST_IDS = 2_000
_NEARLY_ALL = 0.9


class KeyCensus:
    """The keys of one input."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._seen: set[str] = set()

    def check(self, records: list[dict[str, Any]], wanted: Wanted) -> None:
        counts: Counter[str] = Counter()
        _count_keys(records, counts)
        self._seen.update(counts)
        check_width(len(self._seen), self._name)
        if len(counts) <= _FEWEST_IDS:
            return
        read = {key: count for key, count in counts.items() if wanted(key)}
        single = [key for key, count in read.items() if count == 1]
        are_ids = len(single) > max(_FEWEST_IDS, _NEARLY_ALL * len(read))
        are_sparse = sum(read.values()) < _SPARSE_SHARE * len(read) * len(records)
        if are_sparse and (are_ids or len(read) > MAX_SPARSE_KEYS):
            raise InputError(
                f"{self._name} has {len(read):,} keys that few lines share, such as "
                f"{excerpt(min(read, key=read.__getitem__))}, and each would be a column. "
                "Give them as values, or as a list of tokens, or choose columns with --features."
            )


def _count_keys(
    records: list[dict[str, Any]], counts: Counter[str], prefix: str = "", depth: int = 1
) -> None:
    """Add the dotted keys. Whoever makes a table of the records refuses those that lie too deep."""
    inner: dict[str, list[dict[str, Any]]] = {}
    keys: list[str] = []
    for record in records:
        keys += record
        for key in [key for key, value in record.items() if type(value) is dict]:
            inner.setdefault(key, []).append(record[key])
    counts.update({prefix + key: n for key, n in Counter(keys).items() if key not in inner})
    for key, nested in inner.items() if depth < MAX_NESTING else ():
        _count_keys(nested, counts, f"{prefix}{key}.", depth + 1)
