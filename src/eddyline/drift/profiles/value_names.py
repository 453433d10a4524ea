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

Runs = NDArray[np.uint8]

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
#: Keys that have names are remembered, for the kernel to pass over, in so many slots for each.
_NAMED_SLOTS = 4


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
        self._restore()

    @property
    def nbytes(self) -> int:
        names = (*self._common.values(), *self._recurring.values())
        return self._slots.nbytes + sum(np.uint64().nbytes + len(name) for name in names)

    @property
    def common(self) -> dict[int, str]:
        """The names of the first values and of the common ones, by key."""
        return self._common

    def of(self, keys: list[int]) -> list[str | None]:
        return [self._common.get(key) or self._recurring.get(key) for key in keys]

    def update(self, keys: Keys, spell: Callable[[Integers], list[str]]) -> None:
        """`spell` gives the text of the keys at some positions."""
        room = _FIRST - len(self._common)
        positions = np.empty(len(keys), np.int64)
        runs = np.empty(len(keys), np.uint8)
        count: int = _count_runs(self._slots, self._named, keys, room > 0, positions, runs)
        if not count:
            return
        positions = positions[:count]
        runs = runs[:count]
        firsts = _unnamed(keys, positions[runs == 1], self._common)[:room]
        common = sorted(firsts + _unnamed(keys, positions[runs == _COMMON], self._common))
        recurring = _unnamed(keys, positions[runs == _RECURS], self._recurring)
        if common or recurring:
            texts = iter(spell(np.array(common + recurring)))
            for names, chosen in ((self._common, common), (self._recurring, recurring)):
                names.update((key, next(texts)[:_LENGTH]) for key in keys[chosen].tolist())
        if self._named.shape[1] < self._named_slots:
            self._restore()
        is_common = (runs == _COMMON) | ((runs == 1) & (len(firsts) < room))
        for named, is_named in zip(self._named, (is_common, runs == _RECURS), strict=True):
            met = keys[positions[is_named]]
            named[met & np.uint64(len(named) - 1)] = met
        self._trim()

    def merge(self, other: "ValueNames") -> None:
        self._common |= other._common
        self._recurring |= other._recurring
        self._trim()

    @property
    def _named_slots(self) -> int:
        """A power of two."""
        return _NAMED_SLOTS << min(len(self._recurring), _MOST - 1).bit_length()

    def _trim(self) -> None:
        for names, named in zip((self._common, self._recurring), self._named, strict=True):
            for key in list(islice(names, max(len(names) - _MOST, 0))):
                del names[key]
                named[key % len(named)] = MISSING

    def _restore(self) -> None:
        require_sound(self._slots.dtype == _SLOT and self._slots.shape == (_SLOTS,))
        #: Some of the keys of the common names, and of the recurring ones, by their last bits.
        self._named = np.zeros((2, self._named_slots), np.uint64)


def _unnamed(keys: Keys, positions: Integers, names: dict[int, str]) -> list[int]:
    """The first position of each key that has no name yet."""
    backwards = positions[::-1]
    firsts = dict(zip(keys[backwards].tolist(), backwards.tolist(), strict=True))
    return sorted(map(firsts.__getitem__, filterfalse(names.__contains__, firsts)))


@jit(_nrt=False)
def _count_runs(
    slots: Records, named: Keys, keys: Keys, firsts: bool, positions: Integers, runs: Runs
) -> int:
    """Follow each key's run in its slot. Returns how many keys may need a name, and lists them.

    Those are the ones whose runs have become long enough, or have just begun if `firsts`.
    """
    mask = np.uint64(named.shape[1] - 1)
    count = 0
    for position in range(len(keys)):
        key = keys[position]
        slot = slots[key % np.uint64(_SLOTS)]
        run = (np.int64(slot.run) * (slot.key == key) + 1) % _LONGEST_RUN
        slot.key = key
        slot.run = run
        if (run == _COMMON) | (run == _RECURS) | (firsts & (run == 1)):
            is_named = named[np.uint64(run == _RECURS), key & mask] == key
            if key != MISSING and not is_named:
                positions[count] = position
                runs[count] = run
                count += 1
    return count
