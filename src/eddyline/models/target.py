"""What `--label` means: a column, or a comparison of a column with a value."""

import math
import operator
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.columns import as_numbers, as_text, column_or_nulls, find_column, match_column
from eddyline.base.errors import InputError
from eddyline.features.canonical import widened_one
from eddyline.features.roles import are_numbers
from eddyline.features.rules import BLANKS, TRUTHS, ValueRule, short_times
from eddyline.models.learner import Task
from eddyline.sources.parsing.digits import EXACT_BELOW

#: Whole numbers are taken as classes up to this many values, unless --task says otherwise.
FEW_CLASSES = 30

#: A quantity that is this many times the usual size is a slip, or stands for a missing one.
_ABSURD = 1e12
#: The usual size is this quantile of the sample's, if that has this many.
_USUAL_QUANTILE = 0.9
_FEWEST_SIZES = 10
#: A count takes more than this many values, and its rarest is this many times rarer than its peak.
_FEW_COUNTS = 5
_THINNING = 10
#: The way up to one peak and down again is twice its height. This allows for noise.
_ONE_PEAK = 2.5
#: Words in a label's name that say that its whole numbers are counts.
_COUNTING = re.compile(r"(^|[^a-z])(n|num|number|nb|count|cnt|total|qty|quantity)([^a-z]|$)")

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NUMBERS = ValueRule(widen=True)
_OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}


@dataclass(frozen=True)
class Target:
    """
    >>> late = Target.parse("Delay > 15", ["delay", "origin"])
    >>> late.values(pa.table({"delay": [3, None, 40]})).to_pylist()
    [False, None, True]
    """

    column: str
    operator: str | None = None
    value: str | None = None
    #: A quantity larger than this is a slip, not a label: it is taken as missing.
    absurd: float = np.inf

    @classmethod
    def parse(cls, label: str, columns: list[str], where: str = "the data") -> Self:
        found = re.search("|".join(_OPERATORS), label)
        if not found or match_column(label, columns):
            return cls(find_column(label, columns, where))
        name = _unquoted(label[: found.start()])
        value = label[found.end() :].strip()
        ordered = found[0] not in ("=", "==", "!=")
        compound = value == _unquoted(value) and re.search("[<>=]", value)
        can_order = _ISO_DATE.match(_unquoted(value)) or not np.isnan(as_numbers([value])[0])
        if not name or not value or compound or (ordered and not can_order):
            raise InputError(
                f'Can\'t read --label "{label}". Give a column, or one comparison such as '
                '"delay > 15", "day >= 2024-01-31" or "status == failed".'
            )
        return cls(find_column(name, columns, where), found[0], _unquoted(value))

    @staticmethod
    def fits(label: str, columns: list[str]) -> bool:
        """Whether `label` is one of the columns, or is written as a comparison."""
        return bool(match_column(label, columns) or re.search("|".join(_OPERATORS), label))

    @staticmethod
    def column_of(label: str, columns: list[str]) -> str:
        """The column that `label` reads, whether it is among `columns` or not."""
        found = None if match_column(label, columns) else re.search("|".join(_OPERATORS), label)
        return _unquoted(label[: found.start()]) if found else label

    def values(self, table: pa.Table) -> pa.Array:
        """Each row's label, or null."""
        column = column_or_nulls(table, self.column)
        if self.operator is None:
            if self.absurd == np.inf:
                return column
            numbers = as_numbers(column)
            return pa.array(numbers, mask=~(np.abs(numbers) <= self.absurd))
        compare = _OPERATORS[self.operator]
        if compare in (operator.eq, operator.ne):
            same = _equal(column, str(self.value))
            return same if compare is operator.eq else pc.invert(same)
        if _ISO_DATE.match(str(self.value)):  # such text sorts as the times do
            times = short_times(as_text(column))
            limit = short_times(pa.array([self.value]))[0].as_py()
            later = compare(times.fill_null("").to_numpy(zero_copy_only=False), limit)
            dated = pc.match_substring_regex(times, f"^{_ISO_DATE.pattern}").fill_null(False)
            return pc.if_else(dated, later.astype(bool), None)
        numbers = _NUMBERS.numbers(column)
        return pa.array(compare(numbers, self._number), mask=np.isnan(numbers))

    def outcome(self, value: object) -> bool | None:
        """What the comparison says of one plain number; None for anything else."""
        if not isinstance(value, int | float) or isinstance(value, bool):
            return None
        if not abs(value) < EXACT_BELOW or math.isnan(self._number):
            return None
        return bool(_OPERATORS[str(self.operator)](widened_one(float(value)), self._number))

    @cached_property
    def _number(self) -> float:
        return float(as_numbers([self.value])[0])

    def task(self, sample: pa.Table) -> Task:
        """Classes, unless the sample's labels look like a quantity."""
        labels = self.values(sample).drop_null()
        if not len(labels) or not are_numbers(labels):
            return "classify"
        numbers = as_numbers(labels)
        values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        if (values != np.rint(values)).any():
            return "regress"
        if len(values) <= 2:
            return "classify"
        numbered = len(values) <= FEW_CLASSES and values[-1] - values[0] < 2 * len(values)
        # A count rises to one peak and thins out. The sizes of classes follow no order.
        ups_and_downs = np.abs(np.diff(counts, prepend=0, append=0)).sum() / counts.max()
        thins_out = counts.min() < counts.max() / _THINNING
        counted = len(values) > _FEW_COUNTS and thins_out and ups_and_downs < _ONE_PEAK
        named = values[0] == 0 and _COUNTING.search(self.column.lower())
        return "classify" if numbered and not (counted or named) else "regress"

    def as_quantity(self, sample: pa.Table) -> Self:
        numbers = as_numbers(self.values(sample))
        if np.isnan(numbers).all() and self.values(sample).null_count < len(sample):
            raise InputError(f'--task regress needs numbers, and "{self.column}" holds text.')
        sizes = np.abs(numbers[np.abs(numbers) > 0])
        enough = len(sizes) >= _FEWEST_SIZES
        usual = np.quantile(sizes, _USUAL_QUANTILE, method="lower") if enough else np.inf
        return replace(self, absurd=float(_ABSURD * max(usual, 1)))


def _equal(column: pa.Array, value: str) -> pa.Array:
    """Whether each cell is `value`, in any usual spelling; null where it is missing."""
    number = as_numbers([value])[0]
    if not np.isnan(number) and column.type in (pa.int64(), pa.float64()):
        numbers = _NUMBERS.numbers(column)
        return pa.array(numbers == number, mask=np.isnan(numbers))
    wanted = _folded(pa.array([value]))
    # A letter such as F may be a grade, so only words and digits stand for yes and no here.
    flag = value.lower() in TRUTHS and (len(value) > 1 or value.isdigit())
    missing = tuple(word for word in BLANKS if word != value.lower())
    rule = ValueRule(flag=flag, numeric=not np.isnan(number), widen=True, missing=missing)
    return pc.equal(rule.text(_folded(column)), rule.text(wanted)[0])


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'`" else text


def _folded(values: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_trim_whitespace(as_text(values)))
