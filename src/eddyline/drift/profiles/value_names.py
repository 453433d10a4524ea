"""The names behind hashes, for the values that an incident may have to mention."""

from collections.abc import Callable
from itertools import filterfalse, islice

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.base.hashing import MISSING
from eddyline.base.jit import jit
from eddyline.base.summary import require_sound
from eddyline.drift.profiles.keys import Keys

_SLOTS, _FIRST, _MOST, _LENGTH = 1024, 256, 4096, 80

#: A value recurs, and is common, when it is met so often with no other in its slot between.
_RECURS, _COMMON = 3, 16


class ValueNames:
    """A column's first 256 values, and those that recur within a thousand rows or so.

    The oldest names make way for new ones, and those of common values only for other common ones.
    A value that still recurs is soon named again.
    """

    _common: dict[int, str]
    _recurring: dict[int, str]
    #: For each slot, the key that last fell in it and how often in a row.
    _runs: Keys

    def __init__(self) -> None:
        self._common, self._recurring, self._runs = {}, {}, np.zeros((_SLOTS, 2), np.uint64)

    @property
    def nbytes(self) -> int:
        names = (*self._common.values(), *self._recurring.values())
        return self._runs.nbytes + sum(8 + len(name) for name in names)

    def get(self, key: int) -> str | None:
        return self._common.get(key) or self._recurring.get(key)

    def update(self, keys: Keys, spell: Callable[[Integers], list[str]]) -> None:
        """`spell` gives the text of the keys at some positions."""
        runs, room = np.empty(len(keys), np.uint8), _FIRST - len(self._common)
        _count_runs(self._runs, keys, runs)
        firsts = _unnamed(keys, runs == 1, self._common)[:room] if room > 0 else []
        common = sorted(firsts + _unnamed(keys, runs == _COMMON, self._common))
        recurring = _unnamed(keys, runs == _RECURS, self._recurring)
        for names, positions in ((self._common, common), (self._recurring, recurring)):
            if positions:
                texts = (text[:_LENGTH] for text in spell(np.array(positions)))
                names.update(zip(keys[positions].tolist(), texts, strict=True))
        self._trim()

    def merge(self, other: "ValueNames") -> None:
        self._common |= other._common
        self._recurring |= other._recurring
        self._trim()

    def _trim(self) -> None:
        for names in (self._common, self._recurring):
            for key in list(islice(names, max(len(names) - _MOST, 0))):
                del names[key]

    def _restore(self) -> None:
        require_sound(self._runs.shape == (_SLOTS, 2))


def _unnamed(keys: Keys, among: np.ndarray, names: dict[int, str]) -> list[int]:
    """The first position of each key that has no name yet."""
    backwards = np.flatnonzero(among)[::-1]
    firsts = dict(zip(keys[backwards].tolist(), backwards.tolist(), strict=True))
    return sorted(map(firsts.__getitem__, filterfalse(names.__contains__, firsts)))


@jit(_nrt=False)
def _count_runs(slots: Keys, keys: Keys, runs: np.ndarray) -> None:
    """Each key's run in its slot so far, modulo 256; 0 for a missing one."""
    for position, key in enumerate(keys):
        slot = key % np.uint64(_SLOTS)
        run = (np.int64(slots[slot, 1]) * (slots[slot, 0] == key) + 1) % 256
        slots[slot, 0], slots[slot, 1] = key, run
        runs[position] = run if key != MISSING else 0
