"""Conditions that every row should meet, as `--rule` states them."""

import operator
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.columns import as_numbers, find_column, match_column
from eddyline.base.errors import InputError
from eddyline.base.hashing import MISSING, hash_values
from eddyline.drift.profiles.keys import Keys, keys_of
from eddyline.features.rules import TRUTHS, ValueRule
from eddyline.features.view import ColumnView

Mask = NDArray[np.bool_]
Test = Literal["<", "<=", ">", ">=", "in", "not in", "missing", "present"]

#: A rule's key for a row. It is missing where the rule says nothing of the row.
KEPT = np.uint64(1)
BROKEN = np.uint64(2)

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_EQUALITIES = {"==": "in", "=": "in", "!=": "not in", "<>": "not in"}

_QUOTED = r"""(?:"[^"]*"|(?<!\w)'[^']*'|`[^`]*`)"""
_EXAMPLES = (
    '"age >= 0", "0 <= age <= 120", "end >= start", "country in US, DE" or "id is not missing"'
)
_NUMBERS = ValueRule(numeric=True, widen=True)


@dataclass(frozen=True)
class Condition:
    """One test of a column, against values or against another column."""

    column: str
    test: Test
    values: tuple[str, ...] = ()
    other: str | None = None

    def check(self, view: ColumnView) -> tuple[Mask, Mask]:
        """The rows that it speaks of, and those of them that break it."""
        if self.test in _ORDERINGS:
            left = _quantities(view, self.column)
            right = _quantities(view, self.other) if self.other else _quantity(self.values[0])
            known = ~np.isnan(left - right)
            return known, known & ~_ORDERINGS[self.test](left, right)
        keys = self._keys(view, self.column)
        known = keys != MISSING
        if self.test in ("missing", "present"):
            return np.ones_like(known), known == (self.test == "missing")
        if self.other:
            others = self._keys(view, self.other)
            known &= others != MISSING
            matches = keys == others
        else:
            matches = np.isin(keys, hash_values(self._reading.categories(pa.array(self.values))))
        return known, known & (matches != (self.test == "in"))

    @property
    def _reading(self) -> ValueRule:
        """Yes and no in any spelling, or numbers, if the values are; else text as it is spelled."""
        are_flags = bool(self.values) and all(value.lower() in TRUTHS for value in self.values)
        are_numbers = bool(self.values) and not np.isnan(as_numbers(self.values)).any()
        return ValueRule(flag=are_flags, numeric=are_numbers, widen=True)

    def _keys(self, view: ColumnView, name: str) -> Keys:
        if pa.types.is_temporal(view.column(name).type):
            return keys_of(_quantities(view, name))
        return view.hashes(name, self._reading)


@dataclass(frozen=True)
class RowRule:
    """Conditions joined by `and`. A missing value breaks only `is not missing`.

    >>> rule = RowRule.parse("0 <= Age <= 120 and country in US, DE", ["age", "country"])
    >>> people = pa.table({"age": [30, -999, None, 40], "country": ["US", "DE", "US", "XX"]})
    >>> rule.keys(ColumnView(people)) == BROKEN
    array([False,  True, False,  True])
    """

    text: str
    conditions: tuple[Condition, ...]

    @classmethod
    def parse(cls, text: str, names: list[str]) -> Self:
        """`names` are the columns that it may speak of."""
        spelled_out = re.sub(r"(?i)\s+between\s+(\S+)\s+and\s+(\S+)", r" between \1..\2", text)
        clauses = _split(r"\s+and\s+|&&?", spelled_out)[::2]
        has_choice = len(_split(r"\s+or\s+|\|", text)) > 1
        conditions = [[] if has_choice else list(_conditions(clause, names)) for clause in clauses]
        if not all(conditions):
            raise InputError(f'Can\'t read --rule "{text}". Write it like {_EXAMPLES}.')
        return cls(text, tuple(condition for found in conditions for condition in found))

    @property
    def columns(self) -> tuple[str, ...]:
        names = (name for held in self.conditions for name in (held.column, held.other) if name)
        return tuple(dict.fromkeys(names))

    def keys(self, view: ColumnView) -> Keys:
        """For each row: `KEPT`, `BROKEN` or missing."""
        known, broken = np.any([condition.check(view) for condition in self.conditions], axis=0)
        return np.where(broken, BROKEN, known * KEPT)

    def require_checkable(self, sample: ColumnView) -> None:
        """Refuse to order a column of words, since every row would pass."""
        for condition in (held for held in self.conditions if held.test in _ORDERINGS):
            for name in filter(None, (condition.column, condition.other)):
                has_values = (sample.hashes(name, _NUMBERS) != MISSING).any()
                if has_values and np.isnan(_quantities(sample, name)).all():
                    raise InputError(
                        f'--rule "{self.text}" needs numbers or dates, and "{name}" has none. '
                        "For words, use ==, != or in."
                    )


def rule_columns(texts: Iterable[str], names: list[str]) -> list[str]:
    """Those of `names` that the rules speak of."""
    found = (name for text in texts for name in RowRule.parse(text.strip(), names).columns)
    return list(dict.fromkeys(found))


def _conditions(clause: str, names: list[str]) -> Iterator[Condition]:
    """What one clause states; nothing, if it can't be read."""
    if found := re.fullmatch(r"(?i)([^<>=]+?)\s+(?:is\s+)?(not\s+)?(?:missing|null|empty)", clause):
        yield Condition(_column(found[1], names), "present" if found[2] else "missing")
        return
    if found := re.fullmatch(r"(?i)(.+?)(?:\s+is)? between (\S+?)\.\.(\S+)", clause):
        clause = f"{found[2]} <= {found[1]} <= {found[3]}"
    parts = _split(r"<=|>=|==|!=|<>|[<>=]", clause)
    membership = re.fullmatch(r"(?i)(.+)\s+in\b\s*[(\[{]?(.+?)[)\]}]?", clause)
    if membership and len(parts) == 1:
        name, negated = re.subn(r"(?i)\s+not$", "", membership[1])
        values = tuple(map(_unquoted, _split(",", membership[2])[::2]))
        yield Condition(_column(name, names), "not in" if negated else "in", values)
        return
    chained = zip(parts[::2], parts[1::2], parts[2::2], strict=False)
    pairs = [_comparison(left, sign, right, names) for left, sign, right in chained]
    yield from filter(None, pairs) if all(pairs) else ()


def _comparison(left: str, sign: str, right: str, names: list[str]) -> Condition | None:
    if not left or not right:
        return None
    is_value = not np.isnan(_quantity(_unquoted(left))) and not match_column(left, names)
    if is_value and match_column(_unquoted(right), names):
        return _comparison(right, _MIRRORED.get(sign, sign), left, names)
    test: Test = _EQUALITIES.get(sign, sign)  # type: ignore[assignment]
    column = _column(left, names)
    is_quantity = not np.isnan(_quantity(_unquoted(right)))
    if not is_quantity and (test in _ORDERINGS or match_column(right.strip("`"), names)):
        return Condition(column, test, other=_column(right, names))
    return Condition(column, test, (_unquoted(right),))


def _column(name: str, names: list[str]) -> str:
    return find_column(_unquoted(name), names, "the data, for --rule")


def _split(separator: str, text: str) -> list[str]:
    """The parts of a text, and the separators between them. Quoted text stays whole."""
    parts = []
    start = 0
    for found in re.finditer(f"(?i){_QUOTED}|({separator})", text):
        if found[1]:
            parts += [text[start : found.start()].strip(), found[1]]
            start = found.end()
    return [*parts, text[start:].strip()]


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def _quantity(text: str) -> float:
    """A number, or a date as seconds since 1970; else NaN."""
    number = float(as_numbers([text])[0])
    if not re.match(r"\d{4}-\d\d-\d\d", text):
        return number
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _quantities(view: ColumnView, name: str) -> Floats:
    values = view.column(name)
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        moments = values.to_numpy(zero_copy_only=False).astype("M8[us]")
        return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    return view.numbers(name, _NUMBERS)
