"""The plan that turns a table's columns into features."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self, get_args

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.base.columns import column_or_nulls, concat, match_column
from eddyline.base.errors import InputError, log
from eddyline.base.hashing import Hashes, hash_values
from eddyline.base.options import Columns
from eddyline.base.summary import require_sound
from eddyline.features.clock_parts import CalendarPart
from eddyline.features.familiarity import SeenValues
from eddyline.features.fields import Field
from eddyline.features.hashed import HashedTerms, Rarity, word_rarity
from eddyline.features.renewal import MOST_RENEWALS, Reviewer, is_followed
from eddyline.features.roles import Role, chosen_role, describe_roles, infer_roles, wanted_columns
from eddyline.features.terms import Facet, Term, crossed, facets_of
from eddyline.features.tokens import tokenize
from eddyline.features.view import ColumnView
from eddyline.sources.parsing.spellings import CellRule

#: A column that comes late settles on this many of its values, and is used from the next row.
LATE_VALUES = 32
MAX_COLUMNS = 10_000
#: A learner asks for a few sets of terms again and again. The plans of this many are kept.
_KEPT_PLANS = 16


class Encoder:
    """Plain data, settled from the first rows of a stream. `TableRows` applies it.

    It then follows the stream, and only ever grows: a late column, a further scale or a new role
    applies from a numbered row on. So a row is encoded alike whenever that is done, and `as_of`
    gives the encoder as it was.

    Parameters
    ----------
    sample
        The first rows.
    columns
        Which columns to use, and as what.
    reserved
        The columns with another job, such as the label.
    time, timezone
        The time column, and the clock on which its hour, weekday and date are read.
    seed
        Seeds the hashes.
    outcomes
        The sample's labels as numbers, which help to tell a quantity from a code.

    Examples
    --------
    >>> Encoder(pa.table({"shop_id": [7, 8], "price": [2.5, 4.0]}), Columns()).roles
    {'shop_id': <Role.CATEGORY: 'category'>, 'price': <Role.NUMBER: 'number'>}
    """

    columns: Columns
    reserved: tuple[str, ...]
    time: str | None
    timezone: str
    seed: int
    #: In the order in which they began. A column that changed its role has two.
    fields: list[Field]
    #: For each text column of the sample. Rare words say more about a row than common ones.
    rarities: dict[str, Rarity]
    seen: SeenValues
    _reviewer: Reviewer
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
        outcomes: Floats | None = None,
    ) -> None:
        self.columns = columns
        self.time = time
        self.timezone = timezone
        self.seed = seed
        self.reserved = (*reserved, time) if time else tuple(reserved)
        _require_few(len(wanted_columns(sample.schema.names, columns, self.reserved)))
        roles = infer_roles(sample, columns, self.reserved, outcomes)
        self.fields = [
            self._field(n, role, column_or_nulls(sample, n)) for n, role in roles.items()
        ]
        self.rarities = {
            name: word_rarity(tokenize(column_or_nulls(sample, name), seed))
            for name, role in roles.items()
            if role is Role.TEXT
        }
        self.seen = SeenValues()
        self._reviewer = Reviewer()
        self._late = {}
        self._restore()

    @property
    def roles(self) -> dict[str, Role]:
        return {name: field.role for name, field in self._by_name.items()}

    @property
    def cell_rules(self) -> dict[str, CellRule]:
        """How a source is to read the text of the columns in use."""
        return {
            field.name: field.cells if field.scale else field.cells.for_codes()
            for field in self.used()
        }

    @property
    def revisions(self) -> int:
        """A count that rises whenever the encoder takes up a column, a role or a scale."""
        return sum(1 + len(field.renewals) for field in self.fields)

    @property
    def quiet_rows(self) -> int:
        """How many more rows may pass before `notice` could renew a column."""
        return self._reviewer.quiet_rows

    @property
    def nbytes(self) -> int:
        """Roughly: its bins, common values, salts and rarities, and what it follows."""
        edges = sum(8 * len(each.scale.edges) for field in self.fields for each in field.scales)
        vectors = sum(16 * field.vector.width for field in self.fields if field.vector)
        text = sum(len("".join((field.name, *field.common)).encode()) for field in self.fields)
        arrays = self.salts.nbytes + sum(rarity.nbytes for rarity in self.rarities.values())
        return edges + vectors + text + arrays + self.seen.nbytes + self._reviewer.nbytes

    def used(self, *roles: Role) -> list[Field]:
        """The fields that now give features: all of them, or those with one of `roles`."""
        fields = self._by_name.values()
        return [field for field in fields if (field.role in roles if roles else field.role.used)]

    def field(self, name: str) -> Field:
        return self._by_name[name]

    def field_of(self, facet: Facet) -> Field:
        return self._by_facet[facet]

    def until(self, field: Field) -> int | None:
        """The row from which a field's column has had another role, if it has."""
        latest = self._by_name[field.name]
        return None if latest is field else latest.since

    def salts_of(self, terms: Sequence[Term]) -> Hashes:
        """One hash for each term, which keeps its features apart from those of the others."""
        return self._salts([" & ".join(f"{name}.{view}" for name, view in term) for term in terms])

    def hashed_terms(self, terms: tuple[Term, ...]) -> HashedTerms:
        """Terms of this encoder's facets, laid out for the kernel."""
        if terms is self._latest_plan[0]:  # hashing the terms would take longer than one event
            return self._latest_plan[1]
        if terms not in self._plans:
            if len(self._plans) == _KEPT_PLANS:
                self._plans.clear()
            place = {facet: index for index, facet in enumerate(self.facets)}
            pairs = [(place[term[0]], place[term[1]] if term[1:] else -1) for term in terms]
            facets = np.array(pairs, np.int64).reshape(-1, 2)
            self._plans[terms] = HashedTerms(facets, self.salts_of(terms))
        self._latest_plan: tuple[Any, Any] = terms, self._plans[terms]
        return self._plans[terms]

    def salt_of(self, field: Field) -> np.uint64:
        """What keeps a text's words, or a vector's numbers, apart from other features."""
        return self._field_salts[field.name]

    def adopt(self, found: dict[str, CellRule]) -> None:
        """Save the decimal commas and the units that a source found in the sample's cells."""
        for place, field in enumerate(self.fields):
            if field.cells.numbers and (name := match_column(field.name, found)):
                self.fields[place] = replace(field, cells=found[name])
        self._restore()

    def notice(self, batch: pa.Table | ColumnView, first_row: int) -> None:
        """Follow the stream's next rows: take up new columns, and renew those that have changed."""
        view = ColumnView.of(batch)
        if late := self._late_fields(view, first_row):
            log.info(f"New columns. {describe_roles({field.name: field.role for field in late})}")
            self._grow(late)
        changes = []
        for field in self.used():
            if is_followed(field) and view.has_values(field.name):
                changes += self._reviewer.follow(field, view, first_row, self.seed, self._role_of)
        if changes:
            self._grow(changes)
        for field in self.fields:
            if not view.has_values(field.name):
                continue
            until = self.until(field)
            stop = len(view) if until is None else max(until - first_row, 0)
            self.seen.update(field, view.slice(max(field.since - first_row, 0), stop), self.seed)

    def as_of(self, row: int) -> Self:
        """The encoder without what it took up after that row: itself, if that is nothing."""
        if self.latest_row <= row:
            return self
        twin = copy.deepcopy(self)
        twin.fields = [
            replace(field, renewals=tuple(each for each in field.renewals if each.since <= row))
            for field in self.fields
            if field.since <= row
        ]
        twin.restart_reviews()
        return twin

    def restart_reviews(self) -> None:
        """Drop what has been counted towards renewing a column, or taking up a new one."""
        self._reviewer = Reviewer()
        self._late = {}
        self._restore()

    def agrees_with(self, other: Self) -> bool:
        """Whether both give the same features to the values that their first scales hold."""
        ours, theirs = ([replace(f, renewals=()) for f in each.fields] for each in (self, other))
        return ours == theirs

    def merge(self, other: Self, *, scales: bool) -> None:
        """Take in the values that another has met and, of one that agrees, its further `scales`."""
        self.seen.merge(other.seen)
        if scales:
            for place, (field, twin) in enumerate(zip(self.fields, other.fields, strict=True)):
                renewals = tuple(dict.fromkeys((*field.renewals, *twin.renewals)))
                self.fields[place] = replace(field, renewals=renewals[:MOST_RENEWALS])
            self._restore()

    def forget(self, batch: pa.Table | ColumnView) -> None:
        """Keep no value that only these rows had."""
        view = ColumnView.of(batch)
        self.fields = [
            field.without(view.hashes(field.name, field.rule, self.seed), self.seed)
            if field.common
            else field
            for field in self.fields
        ]
        self._reviewer.forget()
        self._late = {}
        self._restore()

    def _field(self, name: str, role: Role, sample: pa.Array, since: int = 0) -> Field:
        named = match_column(name, self.columns.categorical) is not None
        return Field.of(name, role, sample, since, keep_na=named)

    def _role_of(self, name: str, sample: pa.Array) -> Role | None:
        """A column that is crossed keeps its role."""
        crossed_columns = {facet.column for term in self.terms if term[1:] for facet in term}
        return None if name in crossed_columns else chosen_role(name, sample, self.columns)

    def _grow(self, changes: list[Field]) -> None:
        fields = {(field.name, field.role): field for field in (*self.fields, *changes)}
        # Sorted, so that batches don't change the order. The sample's columns keep theirs.
        self.fields = sorted(fields.values(), key=lambda f: (f.since, f.name if f.since else ""))
        self._restore()

    def _late_fields(self, view: ColumnView, first_row: int) -> list[Field]:
        names = view.table.schema.names
        if self._by_name.keys() >= set(names) - set(self.reserved):
            return []
        known = {name.strip().casefold() for name in self._by_name}
        added = []
        for name in wanted_columns(names, self.columns, self.reserved):
            if name.strip().casefold() not in known:
                added += self._settle_late(name, view, first_row)
        self._late = dict(sorted(self._late.items()))  # so that batches don't change the file
        return added

    def _settle_late(self, name: str, view: ColumnView, first_row: int) -> list[Field]:
        values = view.column(name)
        if values.null_count == len(values):
            return []
        earlier = [self._late.pop(name)] if name in self._late else []
        present = np.flatnonzero(view.hashes(name))[: LATE_VALUES - sum(map(len, earlier))]
        kept = concat([*earlier, pa.table({name: values.take(present)})])
        _require_few(len(self.fields) + len(self._late) + 1)
        if len(kept) < LATE_VALUES:
            self._late |= {name: kept} if len(kept) else {}
            return []
        sample = column_or_nulls(kept, name)
        role = chosen_role(name, sample, self.columns) or Role.CATEGORY
        return [self._field(name, role, sample, since=first_row + int(present[-1]) + 1)]

    def _salts(self, titles: list[str]) -> Hashes:
        return hash_values([title.strip().casefold() for title in titles], self.seed)

    def _restore(self) -> None:
        require_sound(all(r.ndim == 1 and r.size and r.min() for r in self.rarities.values()))
        self._by_name = {field.name: field for field in self.fields}
        self._by_facet = {facet: field for field in self.fields for facet in facets_of(field)}
        self._reviewer.watch([field.name for field in self.fields if field.role.used])
        renewed = [renewal.since for field in self.fields for renewal in field.renewals]
        #: The row from which all that it has taken up applies.
        self.latest_row = max([0, *renewed, *(field.since for field in self.fields)])
        self.terms: list[Term] = [(facet,) for facet in self._by_facet]
        if self.time:
            self.terms += [(Facet(self.time, part),) for part in get_args(CalendarPart)]
        for cross in self.columns.pairs:
            self.terms += crossed(cross, self._by_name, self.time)
        self.facets = list(dict.fromkeys(facet for term in self.terms for facet in term))
        self._plans: dict[tuple[Term, ...], HashedTerms] = {}
        self._latest_plan = None, None
        names = [field.name for field in (*self.used(Role.TEXT), *self.used(Role.VECTOR))]
        salts = self._salts([f"{name}.words" for name in names])
        self._field_salts = dict(zip(names, salts, strict=True))
        #: One hash for each term, and then for each text and each vector.
        self.salts = np.concatenate([self.salts_of(self.terms), salts])


def _require_few(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The stream has more than {MAX_COLUMNS:,} columns. Choose some with --features."
        )
