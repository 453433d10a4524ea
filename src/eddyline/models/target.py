"""What `--label` means: a column, or a comparison of a column with a value."""

import operator
import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.columns import as_numbers, as_text, column_or_nulls, find_column, match_column
from eddyline.base.errors import InputError
from eddyline.features.roles import are_numbers
from eddyline.models.learner import Task

#: Whole numbers are taken as classes up to this many values, unless --task says otherwise.
FEW_CLASSES = 30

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
        name, value = _unquoted(label[: found.start()]), label[found.end() :].strip()
        ordered = found[0] not in ("=", "==", "!=")
        compound = value == _unquoted(value) and re.search("[<>=]", value)
        if not name or not value or compound or (ordered and np.isnan(as_numbers([value])[0])):
            raise InputError(
                f'Can\'t read --label "{label}". Give a column, or one comparison such as '
                '"delay > 15" or "status == failed".'
            )
        return cls(find_column(name, columns, where), found[0], _unquoted(value))

    @staticmethod
    def fits(label: str, columns: list[str]) -> bool:
        """Whether `label` is one of the columns, or is written as a comparison."""
        return bool(match_column(label, columns) or re.search("|".join(_OPERATORS), label))

    def values(self, table: pa.Table) -> pa.Array:
        """Each row's label, or null."""
        column = column_or_nulls(table, self.column)
        if self.operator is None:
            if self.absurd == np.inf:
                return column
            numbers = as_numbers(column)
            return pa.array(numbers, mask=~(np.abs(numbers) <= self.absurd))
        compare, number = _OPERATORS[self.operator], as_numbers([self.value])[0]
        if compare not in (operator.eq, operator.ne) or (
            not np.isnan(number) and column.type in (pa.int64(), pa.float64())
        ):
            numbers = as_numbers(column)
            return pa.array(compare(numbers, number), mask=np.isnan(numbers))
        same = pc.equal(_folded(column), _folded(pa.array([self.value]))[0])
        return same if compare is operator.eq else pc.invert(same)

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
        counted = len(values) > 5 and counts.min() < counts.max() / 10 and ups_and_downs < 2.5
        return "classify" if numbered and not counted else "regress"

    def as_quantity(self, sample: pa.Table) -> Self:
        numbers = as_numbers(self.values(sample))
        if np.isnan(numbers).all() and self.values(sample).null_count < len(sample):
            raise InputError(f'--task regress needs numbers, and "{self.column}" holds text.')
        sizes = np.abs(numbers[np.abs(numbers) > 0])
        usual = np.quantile(sizes, 0.9, method="lower") if len(sizes) >= 10 else np.inf
        return replace(self, absurd=float(1e6 * max(usual, 1)))


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'`" else text


def _folded(values: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_trim_whitespace(as_text(values)))
