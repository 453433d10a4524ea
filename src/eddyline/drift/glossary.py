"""The names behind hashes, for the values that an incident may have to mention."""

from collections.abc import Callable
from itertools import islice

import numpy as np

from eddyline.base.hashing import MISSING
from eddyline.base.jit import jit
from eddyline.base.summary import require_sound
from eddyline.drift.keys import Integers, Keys

_FIRST, _MOST, _LENGTH = 256, 4096, 80


class Glossary:
    """A column's first 256 values, and those that recur within a thousand rows or so.

    The oldest names make way for new ones. A value that is still common is soon named again.
    """

    names: dict[int, str]
    #: For each slot, the key that last fell in it and how often in a row.
    _recent: Keys

    def __init__(self) -> None:
        self.names, self._recent = {}, np.zeros((1024, 2), np.uint64)

    @property
    def nbytes(self) -> int:
        return self._recent.nbytes + sum(8 + len(name) for name in self.names.values())

    def update(self, keys: Keys, spell: Callable[[Integers], list[str]]) -> None:
        """`spell` gives the text of the keys at some positions."""
        fresh, recurring = _worth_naming(self._recent, keys, len(self.names) < _FIRST)
        found = {position for _, position in islice(self._unnamed(keys, fresh), _FIRST)}
        again = dict(self._unnamed(keys, recurring))
        positions = np.array(sorted(found | set(again.values())), np.int64)
        for position, name in zip(
            positions, spell(positions) if len(positions) else [], strict=True
        ):
            key = int(keys[position])
            if len(self.names) < _FIRST or again.get(key) == position:
                self.names.setdefault(key, name[:_LENGTH])
        self._trim()

    def merge(self, other: "Glossary") -> None:
        self.names |= other.names
        self._trim()

    def _unnamed(self, keys: Keys, positions: Integers) -> list[tuple[int, int]]:
        firsts = positions[np.sort(np.unique(keys[positions], return_index=True)[1])]
        pairs = zip(keys[firsts].tolist(), firsts.tolist(), strict=True)
        return [(key, position) for key, position in pairs if key not in self.names]

    def _trim(self) -> None:
        for key in list(islice(self.names, _FIRST, _FIRST + max(len(self.names) - _MOST, 0))):
            del self.names[key]

    def _restore(self) -> None:
        require_sound(self._recent.shape == (1024, 2))


@jit
def _worth_naming(recent: Keys, keys: Keys, all_fresh: bool) -> tuple[Integers, Integers]:
    fresh, recurring = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    fresh_count = recurring_count = 0
    for position, key in enumerate(keys):
        if key == MISSING:
            continue
        slot = key & np.uint64(1023)
        run = np.int64(recent[slot, 1]) * (recent[slot, 0] == key) + 1
        recent[slot, 0], recent[slot, 1] = key, run
        fresh[fresh_count] = recurring[recurring_count] = position
        fresh_count += all_fresh & (run == 1)
        recurring_count += run % 256 == 3
    return fresh[:fresh_count], recurring[:recurring_count]
