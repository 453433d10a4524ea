"""Sums of products for each part of the rows, and how rows and other ledgers enter them."""

import copy
from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError
from eddyline.base.summary import require_sound
from eddyline.base.units import format_bytes
from eddyline.bet.double_double import DoubleDouble, Slots
from eddyline.bet.kernels import (
    BLOCK_ROWS,
    HUGE,
    ONE,
    ZERO,
    RowBlock,
    add_indicators,
    add_numbers,
    stage,
)
from eddyline.bet.sums import PRECISION, Sums
from eddyline.bet.terms import Term, Terms


def table_bytes(terms: int, parts: int = 1) -> int:
    return max(parts, 1) * (16 * terms + 8) * terms


class Ledger:
    """A `Sums` for each part of the rows, such as a class or a fold, over the same terms."""

    terms: Terms
    parts: dict[str, Sums]
    budget: int

    def __init__(self, budget: int) -> None:
        self.terms, self.parts, self.budget = Terms(), {}, budget

    @property
    def count(self) -> float:
        return sum(sums.count for sums in self.parts.values())

    def read(self, rows: Slots, columns: Slots) -> DoubleDouble:
        """Sums over all parts. The slots are broadcast together, as in NumPy indexing."""
        found = [sums.matrix[rows, columns] for sums in self.parts.values()]
        if not found:
            return DoubleDouble.of(np.zeros(np.broadcast(rows, columns).shape))
        return sum(found[1:], found[0])

    def noise(self, slots: Slots) -> Floats:
        """A bound on the rounding error in each term's sum of squares."""
        sizes = (sums.sizes[slots] for sums in self.parts.values())
        return PRECISION * sum(sizes, np.zeros(np.shape(slots)))

    def extend(self, terms: Iterable[Term], parts: Iterable[str] = ()) -> None:
        """Make room for terms and parts, or refuse before anything is changed or allocated."""
        new_terms = [term for term in dict.fromkeys(terms) if term not in self.terms]
        new_parts = [part for part in parts if part not in self.parts]
        width, count = len(self.terms) + len(new_terms), len(self.parts) + len(new_parts)
        if table_bytes(width, count) > self.budget:
            each = f" for each of {count:,} classes or folds" if count > 1 else ""
            raise InputError(
                f"A table of these columns and categories{each} would need "
                f"{format_bytes(table_bytes(width, count))}, and the budget is "
                f"{format_bytes(self.budget)}. Choose columns with --features, or raise --budget."
            )
        self._widen(new_terms)
        self.parts.update({part: Sums(width) for part in new_parts})

    def enter(self, part: str, numbers: Floats, lit: Slots, roots: Floats, sign: float) -> None:
        """Add or take away rows: a line of each number, and each row's indicators and √weight."""
        sums, terms = self.parts[part], self.terms
        strays, block = np.empty(len(numbers), np.bool_), None
        for start in range(0, len(roots), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            raw, indicators = numbers[:, rows], lit[rows]
            if block is None or block.values.shape != raw.shape:
                block = RowBlock.empty(*raw.shape)
            block.roots[:], block.values[:] = roots[rows], raw
            stage(block, terms.origins, strays)
            if strays.any():  # so widely spread that measuring from zero loses nothing
                self._move(np.where(strays, 0.0, terms.origins))
                block.values[:] = raw
                stage(block, terms.origins, strays)
            if block.gaps.any():
                indicators = np.hstack([indicators, self._gaps(raw, block.gaps)])
            high, low = sums.matrix.high, sums.matrix.low
            add_numbers(high, low, block, terms.values, terms.squares, sign)
            if indicators.size:
                indicators = np.ascontiguousarray(indicators)
                add_indicators(high, low, block, terms.values, terms.squares, indicators, sign)

    def mark_missing(self, columns: list[str]) -> None:
        """Record that new columns were missing from every row so far."""
        terms = [Term("missing", column) for column in columns] if self.count else []
        self._widen(terms)
        for slot in self.terms.slots(terms):
            for sums in self.parts.values():
                sums.copy_term(ONE, slot)

    def absorb(self, other: Self, cap: int) -> None:
        """Add a ledger of the same columns. Its categories beyond `cap` join "other"."""
        other = copy.deepcopy(other)
        homes = {term: term for term in other.terms.listed}
        for column in other.terms.levels:
            levels = [t for t in other.terms.listed if t.form == "level" and t.column == column]
            found = self.terms.indicators(column, (term.level for term in levels), cap)
            homes.update(zip(levels, found, strict=True))
        self.extend(homes.values(), other.parts)
        order = np.array([other.terms.numbers.index(name) for name in self.terms.numbers], np.int64)
        ours, theirs = self.terms.origins, other.terms.origins[order]
        with np.errstate(all="ignore"):
            apart = (ours / theirs < 0.5) | (ours / theirs > 2)
        self._move(np.where(apart, 0.0, np.where(np.isnan(ours), theirs, ours)))
        other._move(self.terms.origins[np.argsort(order)])
        sources, targets = other.terms.slots(homes), self.terms.slots(homes.values())
        for part, sums in other.parts.items():
            self.parts[part].add(sums.rearranged(sources, targets, len(self.terms)))

    def drop(self, terms: Iterable[Term]) -> None:
        kept = self.terms.drop(set(terms))
        for sums in self.parts.values():
            sums.keep(kept)

    def pool(self, name: str) -> None:
        """Make all of the parts one."""
        total = Sums(len(self.terms))
        for sums in self.parts.values():
            total.add(sums)
        self.parts = {name: total}

    def is_possible(self) -> bool:
        """Whether rows could have these sums: no count or variance below 0, no spread in none."""
        terms = self.terms
        counted = np.setdiff1d(np.arange(ONE, len(terms)), [*terms.values, *terms.squares])
        missing = terms.slots(Term("missing", name) for name in terms.numbers)
        for sums in self.parts.values():
            matrix, slack = sums.matrix, 1e-14 * sums.sizes[ONE]
            counts = matrix[ONE, ONE] - matrix[ONE, missing]
            total = matrix[ONE, terms.values]
            spread = (matrix[terms.values, terms.values] - total * total / counts).high
            noise = 1e3 * PRECISION * sums.sizes[terms.values]
            if (
                (matrix.high[np.ix_(counted, counted)] < -slack).any()
                or ((counts.high < -slack) | (spread < -noise)).any()
                or (spread > noise)[counts.high <= slack].any()
            ):
                return False
        return True

    def is_worn(self) -> bool:
        """Whether some rows that have left were so large that their rounding error could show."""
        slots = np.concatenate([self.terms.values, self.terms.squares])
        return bool((self.noise(slots) > 1e4 * PRECISION * self.read(slots, slots).high).any())

    def clear(self) -> None:
        self.parts, self.terms.origins[:] = {}, np.nan

    def _gaps(self, raw: Floats, gaps: NDArray[np.bool_]) -> Slots:
        terms = [Term("missing", self.terms.numbers[index]) for index in np.flatnonzero(gaps)]
        self.extend(terms)
        return np.where(np.abs(raw[gaps].T, dtype=float) < HUGE, ZERO, self.terms.slots(terms))

    def _move(self, origins: Floats) -> None:
        terms = self.terms
        steps = np.nan_to_num(terms.origins - origins)
        moved = np.flatnonzero(steps)
        missing = terms.slots(Term("missing", terms.numbers[index]) for index in moved)
        for sums in self.parts.values():
            if sums.sizes[ONE] and len(moved):
                sums.shift(terms.values[moved], terms.squares[moved], missing, steps[moved])
        terms.origins[:] = origins

    def _widen(self, terms: list[Term]) -> None:
        self.terms.add(terms)
        for sums in self.parts.values():
            sums.widen(len(self.terms))

    def _restore(self) -> None:
        require_sound(all(len(sums.peaks) == len(self.terms) for sums in self.parts.values()))
