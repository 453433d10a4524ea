"""The plan that turns a table's columns into features.

A *facet* is one view of a column: for each row a level, which picks the feature, and a value. A
category's facet has the category's hash and the value 1. A number has two facets: its bin with the
value 1, and a fixed level with the scaled number. A *term* is one facet, or a cross of two.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa

from eddyline.base.columns import column_or_nulls, concat, find_column, match_column
from eddyline.base.errors import InputError, log
from eddyline.base.hashing import hash_values
from eddyline.base.options import Columns
from eddyline.base.summary import require_sound
from eddyline.features.fields import CalendarPart, Field
from eddyline.features.hashed import Rarity, word_rarity
from eddyline.features.roles import Role, chosen_role, describe_roles, infer_roles, wanted_columns
from eddyline.features.tokens import tokenize

#: A column that comes late settles on this many of its values, and is used from the next row.
LATE_VALUES = 32
MAX_COLUMNS = 10_000


class Facet(NamedTuple):
    column: str
    view: Literal["category", "bin", "scaled", "hour", "weekday", "date"]


Term = tuple[Facet, ...]


class Encoder:
    """Plain data, settled from the first rows of a stream. `TableRows` applies it."""

    columns: Columns
    #: The columns with another job, such as the label.
    reserved: tuple[str, ...]
    time: str | None
    timezone: str
    seed: int
    fields: list[Field]
    #: For each text column of the sample. Rare words say more about a row than common ones.
    rarities: dict[str, Rarity]
    _late: dict[str, pa.Table]

    def __init__(
        self,
        sample: pa.Table,
        columns: Columns,
        *,
        reserved: Iterable[str] = (),
        time: str | None = None,
        timezone: str = "UTC",
        seed: int = 0,
    ) -> None:
        self.columns, self.time, self.timezone, self.seed = columns, time, timezone, seed
        self.reserved = (*reserved, time) if time else tuple(reserved)
        _require_few(len(wanted_columns(sample.schema.names, columns, self.reserved)))
        roles = infer_roles(sample, columns, self.reserved)
        self.fields = [Field.of(n, role, column_or_nulls(sample, n)) for n, role in roles.items()]
        self.rarities = {
            field.name: word_rarity(tokenize(column_or_nulls(sample, field.name), seed))
            for field in self.used(Role.TEXT)
        }
        self._late = {}
        self._restore()

    @property
    def roles(self) -> dict[str, Role]:
        return {field.name: field.role for field in self.fields}

    @property
    def nbytes(self) -> int:
        """Roughly: its bins, common values, salts and rarities."""
        edges = sum(8 * len(field.scale.edges) for field in self.fields if field.scale)
        text = sum(len("".join((field.name, *field.common)).encode()) for field in self.fields)
        return edges + text + self.salts.nbytes + sum(r.nbytes for r in self.rarities.values())

    def used(self, *roles: Role) -> list[Field]:
        """The fields that give features: all of them, or those with one of `roles`."""
        return [f for f in self.fields if (f.role in roles if roles else f.role.used)]

    def field(self, name: str) -> Field:
        return self._by_name[name]

    def notice(self, table: pa.Table, first_row: int) -> None:
        """Take up the columns of `table` that have had no values so far."""
        names = table.schema.names
        if self._by_name.keys() >= set(names) - set(self.reserved):
            return
        added, known = [], {name.strip().casefold() for name in self._by_name}
        for name in wanted_columns(names, self.columns, self.reserved):
            if name.strip().casefold() not in known:
                added += self._settle_late(name, column_or_nulls(table, name), first_row)
        self._late = dict(sorted(self._late.items()))  # so that batches don't change the file
        if added:
            self.fields += sorted(added, key=lambda field: (field.since, field.name))
            self._restore()
            log.info(f"New columns. {describe_roles({f.name: f.role for f in added})}")

    def _settle_late(self, name: str, values: pa.Array, first_row: int) -> list[Field]:
        present = np.flatnonzero(hash_values(values))
        if not len(present):
            return []
        earlier = [self._late.pop(name)] if name in self._late else []
        present = present[: LATE_VALUES - sum(map(len, earlier))]
        seen = concat([*earlier, pa.table({name: values.take(present)})])
        _require_few(len(self.fields) + len(self._late) + 1)
        if len(seen) < LATE_VALUES:
            self._late[name] = seen
            return []
        sample = column_or_nulls(seen, name)
        role = chosen_role(name, sample, self.columns) or Role.CATEGORY
        return [Field.of(name, role, sample, since=first_row + int(present[-1]) + 1)]

    def _restore(self) -> None:
        require_sound(all(r.ndim == 1 and r.size and r.min() for r in self.rarities.values()))
        self._by_name = {field.name: field for field in self.fields}
        self.terms: list[Term] = [(facet,) for field in self.fields for facet in _facets(field)]
        if self.time:
            self.terms += [(Facet(self.time, part),) for part in get_args(CalendarPart)]
        for cross in self.columns.cross:
            self.terms += self._crossed(cross)
        self.facets = list(dict.fromkeys(facet for term in self.terms for facet in term))
        titles = [" & ".join(f"{column}.{view}" for column, view in term) for term in self.terms]
        titles += [f"{field.name}.words" for field in self.used(Role.TEXT)]
        #: One hash for each term and then each text column, which keeps their features apart.
        self.salts = hash_values([title.strip().casefold() for title in titles], self.seed)

    def _crossed(self, cross: str) -> list[Term]:
        sides = [self._side(name.strip(), cross) for name in split_cross(cross)]
        if not all(sides):
            return []  # a column has had no values yet
        left, right = sides
        if left == right:
            return [(left[-1], right[-1])]
        return list(dict.fromkeys([(left[0], right[0]), (left[-1], right[-1])]))

    def _side(self, name: str, cross: str) -> list[Facet]:
        if column := match_column(name, self._by_name):
            field = self.field(column)
            if field.role not in (Role.CATEGORY, Role.NUMBER):
                raise InputError(
                    f'--cross {cross} needs categories or numbers, and "{column}" is taken as '
                    f"{field.role}. To cross its whole values, add --categorical {column}."
                )
            return _facets(field)
        part = calendar_part(name, self.time)
        return [Facet(self.time, part)] if self.time and part else []


def _require_few(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The stream has more than {MAX_COLUMNS:,} columns. Choose some with --features."
        )


def split_cross(cross: str) -> list[str]:
    sides = cross.split(":")
    if len(sides) != 2 or not all(side.strip() for side in sides):
        raise InputError(f'--cross takes two columns as a:b, not "{cross}".')
    return sides


def calendar_part(name: str, time: str | None) -> CalendarPart | None:
    """The part of the time column that `hour` or `ts.hour` means."""
    part = name.strip().casefold().removeprefix(f"{time}.".casefold())
    return next((known for known in get_args(CalendarPart) if time and known == part), None)


def require_crosses(names: list[str], columns: Columns, time: str | None, where: str) -> None:
    """Refuse a cross of a column that isn't among the features."""
    wanted = wanted_columns(names, columns)
    for side in (side for cross in columns.cross for side in split_cross(cross)):
        if not calendar_part(side, time) and find_column(side, names, where) not in wanted:
            raise InputError(f'--cross uses "{side}", which is left out. Add it to --features.')


def _facets(field: Field) -> list[Facet]:
    if field.role is Role.NUMBER:
        return [Facet(field.name, "bin"), Facet(field.name, "scaled")]
    return [Facet(field.name, "category")] if field.role is Role.CATEGORY else []
