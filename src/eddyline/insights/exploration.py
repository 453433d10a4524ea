"""Reading rows into a table for `explore`, with what a table can't hold beside it."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

import pyarrow as pa

from eddyline.base.columns import column_or_nulls, match_column
from eddyline.base.options import Columns
from eddyline.bet import ElementsTable
from eddyline.bet.batch import Batch
from eddyline.bet.explorer.spread import SKETCH_SIZE, Spread
from eddyline.features import roles
from eddyline.features.roles import Role
from eddyline.features.rules import AS_SPELLED
from eddyline.models.tabular.inputs import with_label
from eddyline.sketches import KLL

_EMPTY = "empty"
#: Numeric codes are described as numbers if more than this share of them would be "other".
_MOSTLY_OTHER = 0.75


class Exploration:
    """A table that takes up each column at its first values, and a quantile sketch of each number.

    The sketches are never saved. They hold values of single rows, which couldn't be forgotten.
    """

    def __init__(
        self, table: ElementsTable, columns: Columns, reserved: list[str], names: Iterable[str]
    ) -> None:
        self.table = table
        #: How many values each category has, if they were counted ahead.
        self.distinct: dict[str, int] = {}
        #: For each number, its cells that hold something else.
        self.odd_cells: Counter[str] = Counter()
        self._columns = columns
        self._reserved = reserved
        #: What each column was taken to be.
        self._roles = dict.fromkeys(names, _EMPTY)
        self._sketches: dict[str, KLL] = {}

    @property
    def left_out(self) -> dict[str, str]:
        return {name: why for name, why in self._roles.items() if name not in self.table.columns}

    def spreads(self) -> dict[str, Spread]:
        return {name: Spread.of(sketch) for name, sketch in self._sketches.items() if sketch.count}

    def take(self, batches: Iterable[pa.Table]) -> Self:
        for batch in batches:
            self._take_up_columns(batch)
            rows = Batch(with_label(self.table, batch))
            self.table.learn(rows)
            for name in self.table.ledger.terms.numbers:
                self._sketch(name).update(rows.numbers([name])[0])
                self.odd_cells[name] += int(
                    AS_SPELLED.odd_cells(column_or_nulls(batch, name)).sum()
                )
        return self

    def emptied(self) -> "Exploration":
        """With the same columns and roles, and no rows."""
        blank = Exploration(self.table.emptied(), self._columns, self._reserved, ())
        blank._roles = dict(self._roles)
        return blank

    def merge(self, other: Self) -> None:
        for one, another in ((self.table, other.table), (other.table, self.table)):
            late = [name for name in another.columns if name not in one.columns]
            categories = [name for name in late if another.columns[name]]
            one.grow([name for name in late if name not in categories], categories)
        self.table.merge(other.table)
        self.odd_cells += other.odd_cells
        self.table.ids = tuple(dict.fromkeys(self.table.ids + other.table.ids))
        for name, role in other._roles.items():
            if self._roles.get(name, _EMPTY) == _EMPTY:
                self._roles[name] = role
        for name, sketch in other._sketches.items():
            self._sketch(name).merge(sketch)

    def _sketch(self, name: str) -> KLL:
        if name not in self._sketches:
            self._sketches[name] = KLL(SKETCH_SIZE)
        return self._sketches[name]

    def _take_up_columns(self, batch: pa.Table) -> None:
        """Grow the table by the columns that have their first values here."""
        judged = [name for name, role in self._roles.items() if role != _EMPTY]
        settled = [*self.table.columns, *self._reserved, *judged]
        found = {}
        for name in roles.wanted_columns(batch.schema.names, self._columns, settled):
            values = column_or_nulls(batch, name).drop_null()[: roles.SETTLE_ROWS]
            if role := roles.chosen_role(name, values, self._columns):
                found[name] = role
                if self._is_numbering(name, role, values):
                    found[name] = Role.NUMBER
                    self.table.ids += (name,)
        numbers = [name for name, role in found.items() if role is Role.NUMBER]
        categories = [name for name, role in found.items() if role is Role.CATEGORY]
        self.table.grow(numbers, categories)
        self._roles |= {name: str(role) for name, role in found.items()}

    def _is_numbering(self, name: str, role: Role, values: pa.Array) -> bool:
        """Row numbers, and codes too many to count, tell more as numbers than as "other"."""
        if role not in (Role.ID, Role.CATEGORY) or match_column(name, self._columns.categorical):
            return False
        if not roles.are_numbers(values):
            return False
        if role is Role.CATEGORY and roles.role_of(name, [1, 2]) is not Role.CATEGORY:
            return len(values.unique()) > self.table.cap.size  # its name doesn't say it is a code
        counts = values.value_counts().field("counts").sort("descending")
        uncounted = sum(counts[self.table.cap.size :].to_pylist())
        return role is Role.ID or uncounted > _MOSTLY_OTHER * len(values)
