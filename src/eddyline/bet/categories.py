"""Which values of a category get an indicator: the commonest, as far as one pass can tell."""

from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.arrays import Floats
from eddyline.base.hashing import Hashes, hash_values
from eddyline.base.summary import require_sound
from eddyline.bet.batch import ValueCounts
from eddyline.bet.ledger import ElementLedger
from eddyline.bet.terms import TableTerm

#: So many values are watched for each one that has an indicator.
_WATCHED = 8
#: A value takes the indicator of another only when it has this many times its rows, and
#: `_LEAD` more. Values that are about as common would otherwise swap places all the time.
_FACTOR = 2
_LEAD = 4


class Contenders(NamedTuple):
    """Lower bounds on the rows of the commonest values among "other" (Misra and Gries, 1982)."""

    #: Sorted. The values themselves aren't kept.
    hashes: Hashes
    counts: Floats

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.uint64), np.empty(0))

    def counts_of(self, hashes: Hashes) -> Floats:
        places = pc.index_in(hashes, pa.array(self.hashes)).fill_null(len(self.hashes))
        return np.append(self.counts, 0.0)[places.to_numpy()]

    def plus(self, hashes: Hashes, counts: Floats, most: int) -> "Contenders":
        distinct, groups = np.unique(np.append(self.hashes, hashes), return_inverse=True)
        totals = np.bincount(groups, np.append(self.counts, counts), len(distinct)).astype(float)
        if len(totals) > most:
            totals -= np.partition(totals, -most - 1)[-most - 1]
        return Contenders(distinct[totals > 0], totals[totals > 0])

    def without(self, hashes: Hashes) -> "Contenders":
        kept = ~np.isin(self.hashes, hashes)
        return Contenders(self.hashes[kept], self.counts[kept])


class CategoryCap:
    """Keeps each category of a ledger to `size` indicators. The other values count as "other".

    When a value proves far commoner than one that has an indicator, it takes that one's place.
    Its earlier rows stay among "other", so its indicator is *partial*.
    """

    size: int
    #: The columns that were counted ahead, whose values keep their indicators for now.
    fixed: tuple[str, ...]
    #: For each partial indicator, how many of its rows are known to be among "other".
    partial: dict[TableTerm, float]
    _contenders: dict[str, Contenders]

    def __init__(self, size: int) -> None:
        self.size = size
        self.fixed = ()
        self.partial = {}
        self._contenders = {}

    def admit(self, ledger: ElementLedger, column: str, values: ValueCounts) -> None:
        """Make indicators for the values of some rows that are about to be learned."""
        keys, names, counts = values
        held = ledger.terms.levels.get(column, [])
        places = ledger.terms.places(column, keys)
        new = np.flatnonzero(places == len(held))
        room = self.size - len(held)
        if not len(new) or (column in self.fixed and room <= 0):
            return
        hashes = hash_values(keys.take(new))
        earlier = self._contenders_of(column).counts_of(hashes)
        claims = counts[new] + earlier
        ranked = np.argsort(-claims, kind="stable")
        standing = self._standing(ledger, held) + np.bincount(places, counts)[: len(held)]
        weakest = np.argsort(standing, kind="stable")[: max(len(new) - room, 0)]
        challengers = ranked[room : room + len(weakest)]
        beaten = weakest[claims[challengers] > _FACTOR * standing[weakest] + _LEAD]
        admitted = np.sort(ranked[: room + len(beaten)])

        levels = [
            TableTerm("level", column, name) for name in names.take(new[admitted]).to_pylist()
        ]
        capped_before = ledger.has_rows(TableTerm("other", column))
        self._evict(ledger, {held[place]: standing[place] for place in beaten})
        ledger.extend(levels)
        if capped_before:
            self.partial.update(zip(levels, earlier[admitted].tolist(), strict=True))
        if capped_before or len(admitted) < len(new):
            waiting = self._contenders_of(column).plus(hashes, counts[new], _WATCHED * self.size)
            self._contenders[column] = waiting.without(hashes[admitted])

    def release(self, ledger: ElementLedger, column: str, keys: pa.StringArray) -> None:
        """Get ready to forget rows with these values.

        Nothing tells on which side of a partial indicator a row lies, so it rejoins "other".
        """
        partial = [term for term in self.partial if term.column == column]
        unsure = compress(partial, pc.is_in(ledger.terms.keys(partial), keys).to_pylist())
        self._evict(ledger, dict.fromkeys(unsure, 0.0))
        if column in self._contenders:
            self._contenders[column] = self._contenders[column].without(hash_values(keys))

    def reconcile(self, ours: ElementLedger, other: Self, theirs: ElementLedger) -> None:
        """Before two ledgers are added, leave both with only the commonest values of the two."""
        respelled = theirs.respell_as(ours.terms)
        other.partial = {respelled.get(term, term): rows for term, rows in other.partial.items()}
        sides = ((self, ours), (other, theirs))
        for column in ours.terms.levels | theirs.terms.levels:
            held = [ledger.terms.levels.get(column, []) for _, ledger in sides]
            levels = list(dict.fromkeys(held[0] + held[1]))
            standing = self._standing(ours, levels) + other._standing(theirs, levels)
            kept = [levels[place] for place in np.argsort(-standing, kind="stable")[: self.size]]
            for (cap, ledger), own in zip(sides, held, strict=True):
                if ledger.has_rows(TableTerm("other", column)):
                    cap.partial.update({term: 0.0 for term in kept if term not in ledger.terms})
                lost = sorted(set(own) - set(kept))
                cap._evict(ledger, dict(zip(lost, cap._standing(ledger, lost), strict=True)))
        for term, count in other.partial.items():
            self.partial[term] = self.partial.get(term, 0.0) + count
        for column, contenders in other._contenders.items():
            ours_too = self._contenders_of(column).plus(*contenders, _WATCHED * self.size)
            self._contenders[column] = ours_too

    def scale(self, factor: float) -> None:
        self.partial = {term: count * factor for term, count in self.partial.items()}
        for contenders in self._contenders.values():
            contenders.counts[:] *= factor

    def keep_only(self, ledger: ElementLedger, columns: Iterable[str]) -> None:
        """Let go of what concerns indicators and columns that the ledger no longer has."""
        self.partial = {term: rows for term, rows in self.partial.items() if term in ledger.terms}
        self._contenders = {
            column: self._contenders[column] for column in columns if column in self._contenders
        }

    def _standing(self, ledger: ElementLedger, levels: list[TableTerm]) -> Floats:
        return ledger.counts(levels) + [self.partial.get(term, 0.0) for term in levels]

    def _evict(self, ledger: ElementLedger, standing: dict[TableTerm, float]) -> None:
        """Some values of one column lose their indicators, and contend with the rows they had."""
        if not standing:
            return
        levels = list(standing)
        column = levels[0].column
        ledger.fold(levels, TableTerm("other", column))
        hashes = hash_values(ledger.terms.keys(levels))
        counts = np.array(list(standing.values()))
        waiting = self._contenders_of(column).plus(hashes, counts, _WATCHED * self.size)
        self._contenders[column] = waiting
        self.partial = {term: rows for term, rows in self.partial.items() if term not in standing}

    def _contenders_of(self, column: str) -> Contenders:
        return self._contenders.get(column) or Contenders.none()

    def _restore(self) -> None:
        require_sound(all(c.hashes.shape == c.counts.shape for c in self._contenders.values()))
