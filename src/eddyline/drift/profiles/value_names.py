"""The names behind hashes, for the values that an incident may have to mention."""

from collections.abc import Callable
from itertools import filterfalse, islice

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers, Records
from eddyline.base.hashing import MISSING
from eddyline.base.jit import jit
from eddyline.base.summary import require_sound
from eddyline.drift.profiles.keys import Keys

#: So many of a column's first values are named, whether or not they recur.
_FIRST = 256
#: The most names of each of the two sorts, and the most characters in one.
_MOST = 4096
_LENGTH = 80

#: A slot holds the key that last fell in it, and how often in a row it has done so.
_SLOT = np.dtype([("key", np.uint64), ("run", np.uint64)])
_SLOTS = 1024
#: A value recurs, and is common, when it is met so often with no other in its slot between.
_RECURS = 3
_COMMON = 16
#: Runs start again at this length, so that a name that made way is given again.
_LONGEST_RUN = 256


class ValueNames:
    """A column's first 256 values, and those that recur within a thousand rows or so.

    The oldest names make way for new ones, and those of common values only for other common ones.
    A value that still recurs is soon named again.
    """

    _common: dict[int, str]
    _recurring: dict[int, str]
    _slots: Records

    def __init__(self) -> None:
        self._common = {}
        self._recurring = {}
        self._slots = np.zeros(_SLOTS, _SLOT)

    @property
    def nbytes(self) -> int:
        names = (*self._common.values(), *self._recurring.values())
        return self._slots.nbytes + sum(np.uint64().nbytes + len(name) for name in names)

    @property
    def common(self) -> dict[int, str]:
        """The names of the first values and of the common ones, by key."""
        return self._common

    def get(self, key: int) -> str | None:
        return self._common.get(key) or self._recurring.get(key)

    def update(self, keys: Keys, spell: Callable[[Integers], list[str]]) -> None:
        """`spell` gives the text of the keys at some positions."""
        runs = np.empty(len(keys), np.uint8)
        _count_runs(self._slots, keys, runs)
        room = _FIRST - len(self._common)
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
        require_sound(self._slots.dtype == _SLOT and self._slots.shape == (_SLOTS,))


def _unnamed(keys: Keys, among: NDArray[np.bool_], names: dict[int, str]) -> list[int]:
    """The first position of each key that has no name yet."""
    backwards = np.flatnonzero(among)[::-1]
    firsts = dict(zip(keys[backwards].tolist(), backwards.tolist(), strict=True))
    return sorted(map(firsts.__getitem__, filterfalse(names.__contains__, firsts)))


@jit(_nrt=False)
def _count_runs(slots: Records, keys: Keys, runs: NDArray[np.uint8]) -> None:
    """Each key's run in its slot so far; 0 for a missing one."""
    for position, key in enumerate(keys):
        slot = slots[key % np.uint64(_SLOTS)]
        run = (np.int64(slot.run) * (slot.key == key) + 1) % _LONGEST_RUN
        slot.key = key
        slot.run = run
        runs[position] = run if key != MISSING else 0
