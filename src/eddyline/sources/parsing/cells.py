"""A column of text cells, as the numbers or the words that it holds."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.columns import as_text, cast_or_none, match_column, text_buffers
from eddyline.sources.inputs import Input, excerpt
from eddyline.sources.parsing.digits import (
    DECIMAL,
    ID,
    INEXACT,
    INTEGER,
    MISSING,
    OTHER,
    scan_cells,
)
from eddyline.sources.parsing.spellings import (
    CellRule,
    decimal_mark_of,
    is_ambiguous,
    is_number,
    spelled_number,
    split_unit,
)
from eddyline.sources.parsing.tidying import tidy

#: This many cells that aren't missing settle whether a column holds numbers.
_VOTERS = 200
#: The first few cells with a mark usually say which is the decimal one, and are quicker to ask.
_FIRST_MARKS = 20
#: Numbers have a unit if this share of them have the same one.
_THROUGHOUT = 0.9
#: Words among numbers are slips if they are this rare, and otherwise part of what the column is.
_STRAY_SHARE = 0.005
_WITH_WORD = re.compile(r"[+-]?\d[\d.,]* ([^\W\d]{1,8})")


@dataclass
class CellRules:
    """What passes between a model and a source about how cells are read, by column."""

    #: The model's saved rules. A column without one is judged by its first cells.
    given: dict[str, CellRule] = field(default_factory=dict)
    #: The decimal commas and the units that the cells showed, for a new model to save.
    found: dict[str, CellRule] = field(default_factory=dict)


class CellReader:
    """Reads the text of one column of one input, a batch at a time.

    The model's rule, or else the first cells, settle whether the column holds numbers, in which
    unit and with which decimal mark. From then on each cell is read on its own, so the cells that
    share its batch can't change its meaning. A typed input's text stays text, with numbers such as
    `$1,200` spelled plainly. Without `rules`, it is only tidied.
    """

    def __init__(
        self,
        column: str,
        source: Input,
        warn: Callable[[str], None],
        rules: CellRules | None = None,
    ) -> None:
        self._column = column
        self._place = f'Column "{column}" of {source.name}'
        self._textual = source.textual
        self._usual_mark = source.decimal_mark
        self._warn = warn
        self._found = rules.found if rules else {}
        known = match_column(column, rules.given) if rules else column
        #: None for a column that the model has no rule for.
        self._given = None if known is None else rules.given[known] if rules else CellRule()
        self._mark: str | None = None
        self._unit = self._given.unit if self._given else None
        #: The first cells that are numbers, by their unit.
        self._units: Counter[str | None] = Counter()
        self._voters = 0
        self._warned = False

    def read(self, cells: pa.StringArray) -> pa.Array:
        given = self._given
        if given and not given.numbers and (given.numbers is False or not self._textual):
            return self._as_words(cells)
        if self._voters < _VOTERS:
            self._vote(cells)
        numbers = self._units[None] + (self._units[self._unit] if self._unit else 0)
        if not (given and given.numbers) and 2 * numbers <= self._voters:
            return self._as_words(cells)
        read = self._read_numbers(cells)
        if self._mark == "," or self._unit:
            self._found.setdefault(self._column, CellRule(True, self._mark or ".", self._unit))
        return read

    def _as_words(self, cells: pa.StringArray) -> pa.Array:
        words = tidy(cells)
        return pa.nulls(len(words)) if self._textual and words.null_count == len(words) else words

    def _vote(self, cells: pa.StringArray) -> None:
        kinds, _, _ = _scan(cells, ".")
        voters = np.flatnonzero(kinds != MISSING)[: _VOTERS - self._voters]
        self._voters += len(voters)
        self._units[None] += int(np.count_nonzero(kinds[voters] < MISSING))
        odd = _texts(cells, voters[kinds[voters] == OTHER])
        for cell, count in Counter(odd).items():
            bare, unit = split_unit(cell)
            self._units[unit] += count * is_number(bare)
        if self._given is None or (self._given.numbers and self._given.unit is None):
            unit, count = self._units.most_common(1)[0]
            self._unit = unit if count >= _THROUGHOUT * self._units.total() else None
        words = {(found := _WITH_WORD.fullmatch(cell.strip())) and found[1] for cell in odd}
        one_word = len(odd) == len(voters) > 2 and len(words) == 1 and None not in words
        if one_word and not self._unit:
            self._warn_once(f"is read as text, because of the unit in {excerpt(odd[0])}")

    def _read_numbers(self, cells: pa.StringArray) -> pa.Array:
        kinds, values, seen = _scan(cells, self._mark or ".")
        if self._mark is None and seen & (1 << DECIMAL | 1 << INEXACT | 1 << OTHER):
            self._settle_mark(cells, kinds)
            if self._mark == ",":
                kinds, values, seen = _scan(cells, ",")
        if seen & 1 << INEXACT:
            _make_exact(cells, kinds, values)
        if not self._textual:
            respelled = (DECIMAL, INEXACT, OTHER) if self._mark == "," else OTHER
            plain = ~np.isin(kinds, respelled)
        if seen & 1 << OTHER:
            self._respell(cells, kinds, values)
            self._report_strays(cells, kinds)
        if not self._textual:
            return _with_words(cells, kinds, values, plain | (kinds > MISSING))
        if seen & (1 << ID | 1 << OTHER) and (kinds > MISSING).any():
            return _with_words(cells, kinds, values, kinds > MISSING)
        missing = kinds == MISSING if seen & (1 << MISSING | 1 << OTHER) else None
        whole = not seen & ~(1 << INTEGER | 1 << MISSING)
        return pa.array(values.astype(np.int64) if whole else values, mask=missing)

    def _settle_mark(self, cells: pa.StringArray, kinds: NDArray[np.uint8]) -> None:
        """By the cells that only one mark fits; else by the model's rule, or the file's habit."""
        marked = _texts(cells, np.flatnonzero((kinds != INTEGER) & (kinds != MISSING))[:_VOTERS])
        marked = [split_unit(cell)[0] for cell in marked] if self._unit else marked
        self._mark = decimal_mark_of(marked[:_FIRST_MARKS]) or decimal_mark_of(marked)
        if self._mark is None and (unsure := next(filter(is_ambiguous, marked), None)):
            saved = self._given and self._given.mark
            known = saved if saved == "," else self._usual_mark or saved
            # A file without commas between its cells may have them in its numbers. Not in dollars.
            known = known or (None if self._textual and "$" not in unsure else ".")
            self._mark = known or ("," if "," in unsure else ".")
            if known is None:
                self._warn_once(
                    f"has {excerpt(unsure)}, read as {spelled_number(unsure, self._mark):g}. "
                    "If that mark separates thousands, export the numbers without it"
                )

    def _respell(self, cells: pa.StringArray, kinds: NDArray[np.uint8], values: Floats) -> None:
        """Read what the kernel didn't know, once for each distinct spelling."""
        rows = np.flatnonzero(kinds == OTHER)
        odd = cells.take(rows).dictionary_encode()
        mark = self._mark or "."
        numbers = [spelled_number(text, mark, self._unit) for text in odd.dictionary.to_pylist()]
        found = [OTHER if n is None else DECIMAL if n == n else MISSING for n in numbers]
        which = odd.indices.to_numpy()
        kinds[rows] = np.array(found)[which]
        values[rows] = np.array(numbers, float)[which]

    def _report_strays(self, cells: pa.StringArray, kinds: NDArray[np.uint8]) -> None:
        """A model that has a rule for the column reports them itself."""
        strays = np.flatnonzero(kinds == OTHER)
        ruled = self._given and self._given.numbers
        if not ruled and 0 < len(strays) <= max(1, _STRAY_SHARE * len(cells)):
            stray = excerpt(cells[strays[0]].as_py())
            self._warn_once(f"holds numbers, but also {stray}, which isn't one")

    def _warn_once(self, finding: str) -> None:
        if not self._warned:
            self._warned = True
            self._warn(f"{self._place} {finding}.")


def _with_words(
    cells: pa.StringArray, kinds: NDArray[np.uint8], values: Floats, kept: NDArray[np.bool_]
) -> pa.StringArray:
    """Text in which the numbers are spelled plainly, and the `kept` cells are left as they are."""
    if kept.all():
        return tidy(cells)
    return pc.if_else(kept, tidy(cells), as_text(pa.array(values, mask=kinds >= MISSING)))


def plain_numbers(
    cells: pa.StringArray, adjust: Callable[[Floats], Floats] | None = None
) -> pa.StringArray:
    """Text with one spelling for each plain number, and null for each spelling of a missing one.

    >>> plain_numbers(pa.array(["9.90", "NA", "007", "1e3", "other"])).to_pylist()
    ['9.9', None, '007', '1000', 'other']
    """
    kinds, values, _ = _scan(cells, ".")
    _make_exact(cells, kinds, values)
    numbers = pa.array(adjust(values) if adjust else values, mask=kinds >= MISSING)
    return pc.if_else(kinds > MISSING, cells, as_text(numbers))


def are_words(cells: pa.StringArray) -> NDArray[np.bool_]:
    """Which cells are neither plain numbers nor missing."""
    return _scan(cells, ".")[0] == OTHER


def _make_exact(cells: pa.StringArray, kinds: NDArray[np.uint8], values: Floats) -> None:
    if len(long := np.flatnonzero(kinds == INEXACT)):
        text = cells.take(long)
        if (exact := cast_or_none(text, pa.float64())) is None:
            text = pc.replace_substring(pc.ascii_trim_whitespace(text), ",", ".")
            exact = text.cast(pa.float64())
        values[long] = exact.to_numpy()


def _scan(cells: pa.StringArray, mark: str) -> tuple[NDArray[np.uint8], NDArray[np.float64], int]:
    kinds = np.empty(len(cells), np.uint8)
    values = np.empty(len(cells))
    words = np.empty(len(cells), np.uint64)
    return kinds, values, scan_cells(*text_buffers(cells), ord(mark), words, kinds, values)


def _texts(cells: pa.StringArray, rows: NDArray[np.intp]) -> list[str]:
    return cells.take(rows).to_pylist() if len(rows) else []
