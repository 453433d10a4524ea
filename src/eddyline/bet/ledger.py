"""Sums of products for each part of the rows, and how rows and other ledgers enter them."""

import copy
from collections.abc import Collection, Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError
from eddyline.base.summary import require_sound
from eddyline.base.units import format_bytes
from eddyline.bet.double_double import DoubleDouble, Slots
from eddyline.bet.incomplete import MAX_PATTERNS, MIXED, IncompleteRows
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
from eddyline.bet.sums import LEAST_SHARE, PRECISION, Sums
from eddyline.bet.terms import TableTerm, TermIndex

#: A wide table keeps fewer patterns of missing values apart, so that they fit in this much.
_PATTERN_BYTES = 64 << 20
#: Forgetting may leave a variance this many times its rounding error below 0.
_VARIANCE_SLACK = 1e3
#: A window is rebuilt once rounding error is this many times what its own rows would leave.
_WORN = 1e4


def table_bytes(terms: int, parts: int = 1) -> int:
    """Two doubles for each pair of terms, and a peak for each term."""
    return max(parts, 1) * (16 * terms + 8) * terms


class LedgerEntries(NamedTuple):
    """Rows as a ledger takes them."""

    #: A line for each number.
    numbers: Floats
    #: For each row, the slots of its categories' indicators.
    lit: Slots
    #: The square root of each row's weight.
    roots: Floats

    def take(self, rows: Slots | slice) -> "LedgerEntries":
        return LedgerEntries(self.numbers[:, rows], self.lit[rows], self.roots[rows])


class ElementLedger:
    """A `Sums` for each part of the rows, such as a class or a fold, over the same terms."""

    terms: TermIndex
    parts: dict[str, Sums]
    #: None where it isn't known which rows are complete.
    incomplete: IncompleteRows | None
    budget: int

    def __init__(self, budget: int, *, complete_cases: bool) -> None:
        self.terms = TermIndex()
        self.parts = {}
        self.incomplete = IncompleteRows() if complete_cases else None
        self.budget = budget

    @property
    def count(self) -> float:
        return sum(sums.count for sums in self.parts.values())

    @property
    def all_sums(self) -> list[Sums]:
        return [*self.parts.values(), *(self.incomplete.sums.values() if self.incomplete else ())]

    @property
    def nbytes(self) -> int:
        return table_bytes(len(self.terms), len(self.all_sums))

    def read(self, rows: Slots, columns: Slots) -> DoubleDouble:
        """Sums over all parts. The slots are broadcast together, as in NumPy indexing."""
        found = [sums.matrix[rows, columns] for sums in self.parts.values()]
        if not found:
            return DoubleDouble.of(np.zeros(np.broadcast(rows, columns).shape))
        return sum(found[1:], found[0])

    def counts(self, indicators: Iterable[TableTerm]) -> Floats:
        return self.read(np.array(ONE), self.terms.slots(indicators)).high

    def has_rows(self, indicator: TableTerm) -> bool:
        return indicator in self.terms and self.counts([indicator])[0] > LEAST_SHARE * self.count

    def total(self) -> Sums:
        total = Sums(len(self.terms))
        for sums in self.parts.values():
            total.add(sums)
        return total

    def noise(self, slots: Slots) -> Floats:
        """A bound on the rounding error in each term's sum of squares."""
        sizes = (sums.sizes[slots] for sums in self.parts.values())
        return PRECISION * sum(sizes, np.zeros(np.shape(slots)))

    def extend(self, terms: Iterable[TableTerm], parts: Iterable[str] = ()) -> None:
        """Make room for terms and parts, or refuse before anything is changed or allocated."""
        new_terms = [term for term in dict.fromkeys(terms) if term not in self.terms]
        new_parts = [part for part in parts if part not in self.parts]
        width = len(self.terms) + len(new_terms)
        count = len(self.parts) + len(new_parts)
        if table_bytes(width, count) > self.budget:
            each = f" for each of {count:,} classes or folds" if count > 1 else ""
            raise InputError(
                f"A table of these columns and categories{each} would need "
                f"{format_bytes(table_bytes(width, count))}, and the budget is "
                f"{format_bytes(self.budget)}. Choose columns with --features, or raise --budget."
            )
        if table_bytes(width, len(self.all_sums) + len(new_parts)) > self.budget:
            self.incomplete = None
        self._widen(new_terms)
        self.parts.update({part: Sums(width) for part in new_parts})

    def enter(self, entries: LedgerEntries, parts: dict[str, Slots | slice], sign: float) -> None:
        """Add or take away rows, given the rows of each part."""
        for part, rows in parts.items():
            self._enter(self.parts[part], entries.take(rows), sign)
        if self.incomplete is None:
            return
        columns, gaps = self._gaps_in(entries)
        if not gaps.any():
            return
        most = self._most_patterns()
        if most < 0:
            self.incomplete = None
            return
        for sums, rows in self.incomplete.deal(columns, gaps, len(self.terms), most):
            self._enter(sums, entries.take(rows), sign)

    def mark_missing(self, columns: list[str]) -> None:
        """Record that new columns were missing from every row so far."""
        if not self.count:
            return
        terms = [TableTerm("missing", column) for column in columns]
        self._widen(terms)
        if self.incomplete:
            self.incomplete.add_columns(columns, self.total())
            self.incomplete.absorb({}, max(self._most_patterns(), 0))
        for slot in self.terms.slots(terms):
            for sums in self.all_sums:
                sums.copy_term(ONE, slot)

    def absorb(self, other: Self) -> None:
        """Add a ledger of the same columns."""
        other = copy.deepcopy(other)
        self.extend(other.terms.listed, other.parts)
        order = np.array([other.terms.numbers.index(name) for name in self.terms.numbers], np.int64)
        ours = self.terms.origins
        theirs = other.terms.origins[order]
        with np.errstate(all="ignore"):
            apart = (ours / theirs < 0.5) | (ours / theirs > 2)
        self._move(np.where(apart, 0.0, np.where(np.isnan(ours), theirs, ours)))
        other._move(self.terms.origins[np.argsort(order)])
        slots = self.terms.slots(other.terms.listed)
        for sums in other.all_sums:
            sums.spread(slots, len(self.terms))
        for part, sums in other.parts.items():
            self.parts[part].add(sums)
        if self.incomplete and other.incomplete and self._most_patterns() >= 0:
            self.incomplete.absorb(other.incomplete.sums, self._most_patterns())
        elif other.count:
            self.incomplete = None

    def respell_as(self, ours: TermIndex) -> dict[TableTerm, TableTerm]:
        """Take the reading rules of other terms, and their spellings. Returns what was renamed."""
        terms = self.terms
        terms.rules |= ours.rules
        ours.rules = dict(terms.rules)
        renamed = {}
        for column, levels in list(terms.levels.items()):
            known = ours.levels.get(column, [])
            first = dict(zip(ours.keys(known).to_pylist(), known, strict=True))
            for key, term in zip(terms.keys(levels).to_pylist(), levels, strict=True):
                home = first.setdefault(key, term) if key else TableTerm("missing", column)
                if home != term:
                    renamed[term] = home
        for term, home in renamed.items():
            if home in terms:
                self.fold([term], home)
            else:
                terms.rename({term: home})
        return renamed

    def fold(self, indicators: list[TableTerm], into: TableTerm) -> None:
        """Count the rows of some indicators of a column under another of its indicators."""
        self._widen([] if into in self.terms else [into])
        (target,) = self.terms.slots([into])
        for sums in self.all_sums:
            sums.add_terms(self.terms.slots(indicators), target)
        self.drop(indicators)

    def drop(self, terms: Iterable[TableTerm]) -> None:
        kept = self.terms.drop(set(terms))
        for sums in self.all_sums:
            sums.keep(kept)

    def drop_columns(self, columns: Collection[str]) -> None:
        if self.incomplete and MIXED in self.incomplete.lacking(columns, self.terms):
            self.incomplete = None
        if self.incomplete:
            self.incomplete.drop_columns(columns)
        self.drop(term for term in self.terms.listed[ONE + 1 :] if term.column in columns)
        self.terms.rules = {n: rule for n, rule in self.terms.rules.items() if n not in columns}

    def scrub(self) -> None:
        """Leave no trace of forgotten rows: no name, class or origin that came only from them."""
        self.parts = {part: sums for part, sums in self.parts.items() if not sums.is_empty}
        if self.incomplete:
            patterns = self.incomplete.sums.items()
            self.incomplete.sums = {key: sums for key, sums in patterns if not sums.is_empty}
        levels = [term for term in self.terms.listed if term.form == "level"]
        least = sum(sums.least_count for sums in self.parts.values())
        self.drop(t for t, rows in zip(levels, self.counts(levels), strict=True) if rows <= least)

        # An origin is a column's first value. The mean of what remains serves as well.
        terms = self.terms
        present = self.count - self.counts(TableTerm("missing", name) for name in terms.numbers)
        offsets = self.read(np.array(ONE), terms.values).high / np.maximum(present, least or 1)
        means = np.where(present > least, terms.origins + offsets, np.nan)
        self._move(np.where(terms.origins == 0, 0.0, means))

    def is_possible(self) -> bool:
        """Whether rows could have these sums: no count or variance below 0, no spread in none."""
        terms = self.terms
        counted = np.setdiff1d(np.arange(ONE, len(terms)), [*terms.values, *terms.squares])
        missing = terms.slots(TableTerm("missing", name) for name in terms.numbers)
        for sums in self.all_sums:
            matrix = sums.matrix
            slack = sums.least_count
            counts = matrix[ONE, ONE] - matrix[ONE, missing]
            total = matrix[ONE, terms.values]
            spread = (matrix[terms.values, terms.values] - total * total / counts).high
            noise = _VARIANCE_SLACK * PRECISION * sums.sizes[terms.values]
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
        return bool((self.noise(slots) > _WORN * PRECISION * self.read(slots, slots).high).any())

    def clear(self) -> None:
        """Let go of every row, and keep the terms."""
        self.parts = {}
        self.incomplete = self.incomplete and IncompleteRows()
        self.terms.origins[:] = np.nan

    def _enter(self, sums: Sums, entries: LedgerEntries, sign: float) -> None:
        terms = self.terms
        strays = np.empty(len(entries.numbers), np.bool_)
        block = None
        sums.rows += int(sign) * len(entries.roots)
        for start in range(0, len(entries.roots), BLOCK_ROWS):
            raw, lit, roots = entries.take(slice(start, start + BLOCK_ROWS))
            if block is None or block.values.shape != raw.shape:
                block = RowBlock.empty(*raw.shape)
            block.roots[:] = roots
            block.values[:] = raw
            stage(block, terms.origins, strays)
            if strays.any():  # so widely spread that measuring from zero loses nothing
                self._move(np.where(strays, 0.0, terms.origins))
                block.values[:] = raw
                stage(block, terms.origins, strays)
            if block.gaps.any():
                lit = np.hstack([lit, self._missing_slots(raw, block.gaps)])
            high = sums.matrix.high
            low = sums.matrix.low
            add_numbers(high, low, block, terms.values, terms.squares, sign)
            if lit.size:
                lit = np.ascontiguousarray(lit)
                add_indicators(high, low, block, terms.values, terms.squares, lit, sign)

    def _missing_slots(self, raw: Floats, gaps: NDArray[np.bool_]) -> Slots:
        terms = [TableTerm("missing", self.terms.numbers[index]) for index in np.flatnonzero(gaps)]
        self.extend(terms)
        return np.where(np.abs(raw[gaps].T, dtype=float) < HUGE, ZERO, self.terms.slots(terms))

    def _gaps_in(self, entries: LedgerEntries) -> tuple[list[str], NDArray[np.bool_]]:
        """The columns that have ever had a gap, and for each a line of the rows that lack it."""
        terms = self.terms
        missing = [term for term in terms.listed if term.form == "missing"]
        lines = dict(zip(terms.numbers, entries.numbers, strict=True)) if missing else {}
        gaps = [
            ~(np.abs(lines[term.column], dtype=float) < HUGE)
            if term.column in lines
            else (entries.lit == slot).any(axis=1)
            for term, slot in zip(missing, terms.slots(missing), strict=True)
        ]
        return [term.column for term in missing], np.array(gaps, np.bool_)

    def _most_patterns(self) -> int:
        """How many fit beside the mixed rows. Below 0 if even those don't fit in the budget."""
        each = table_bytes(len(self.terms))
        return min(MAX_PATTERNS, _PATTERN_BYTES // each, self.budget // each - len(self.parts) - 1)

    def _move(self, origins: Floats) -> None:
        terms = self.terms
        steps = np.nan_to_num(terms.origins - origins)
        moved = np.flatnonzero(steps)
        missing = terms.slots(TableTerm("missing", terms.numbers[index]) for index in moved)
        for sums in self.all_sums:
            if sums.sizes[ONE] and len(moved):
                sums.shift(terms.values[moved], terms.squares[moved], missing, steps[moved])
        terms.origins[:] = origins

    def _widen(self, terms: list[TableTerm]) -> None:
        self.terms.add(terms)
        for sums in self.all_sums:
            sums.widen(len(self.terms))

    def _restore(self) -> None:
        require_sound(all(sums.width == len(self.terms) for sums in self.all_sums))
