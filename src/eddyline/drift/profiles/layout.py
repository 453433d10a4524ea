"""What is watched, and a batch's columns as keys."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.columns import as_numbers, as_text, column_or_nulls, find_column, match_column
from eddyline.base.errors import InputError
from eddyline.base.hashing import MISSING, hash_values
from eddyline.base.options import Columns
from eddyline.base.summary import require_sound
from eddyline.drift.profiles.keys import Keys, distinct_in_rows, keys_of
from eddyline.drift.profiles.value_names import ValueNames
from eddyline.features.roles import Role, chosen_role, wanted_columns
from eddyline.features.tokens import tokenize

#: The first two rows of keys hold a model's output. Each column has one after them.
SCORE, PREDICTED = 0, 1

MOST_SEGMENTS, MOST_CLASSES, MOST_COLUMNS = 8, 32, 10_000


@dataclass(frozen=True)
class Channel:
    """One distribution to watch: a column's, in all rows or in those with one value of another.

    A text or sparse column has two channels: its words, and their number in a row.
    """

    column: str
    role: Role
    #: The row of keys to read.
    source: int
    #: Only rows where the source `gate` has this `key` count; -1 lets all through.
    gate: int = -1
    key: int = 0

    @property
    def scored(self) -> bool:
        return self.source <= PREDICTED

    @property
    def identity(self) -> tuple[str | int, Role, int]:
        """What stays the same in another layout."""
        return self.source if self.scored else self.column, self.role, self.key


class KeyedRows(NamedTuple):
    """A batch, ready for `update`."""

    keys: Keys
    #: By source: where each row's distinct words start, and their hashes.
    words: dict[int, tuple[Integers, Keys]]


class Layout:
    """The watched columns and their channels. Both are only ever appended to."""

    roles: dict[str, Role]
    channels: list[Channel]
    glossaries: dict[str, ValueNames]
    #: Which columns are wanted if they turn up later.
    columns: Columns
    ignored: list[str]
    #: Columns that time determines.
    clockwork: list[str]
    segment: str | None
    score: str
    #: The names of the model's classes, by index.
    classes: list[str]
    #: How many scores a row has.
    outputs: int

    def __init__(self, columns: Columns, clockwork: Iterable[str] = (), score: str = "score"):
        self.roles, self.channels, self.glossaries, self.classes = {}, [], {}, []
        self.columns, self.clockwork, self.score = columns, list(clockwork), score
        self.ignored, self.segment, self.outputs = [], None, 0
        self._restore()

    @property
    def sources(self) -> list[str | int]:
        return [SCORE, PREDICTED, *self.roles]

    @property
    def segments(self) -> list[int]:
        """The keys of the values of the segment column that are watched on their own."""
        return sorted({channel.key for channel in self.channels if channel.gate > PREDICTED})

    @property
    def nbytes(self) -> int:
        return self.plan.nbytes + sum(glossary.nbytes for glossary in self.glossaries.values())

    @property
    def plan(self) -> Keys:
        """The channels, for kernels: source, gate + 1, key, and 1 for a number or 2 for words."""
        if len(self._plan) != len(self.channels):
            kinds = {Role.CATEGORY: 0, Role.NUMBER: 1, Role.TEXT: 2}
            rows = [(c.source, c.gate + 1, c.key, kinds[c.role]) for c in self.channels]
            self._plan: Keys = np.array(rows, np.uint64)
        return self._plan

    def add(self, name: str, role: Role) -> None:
        if not role.used or name in self.clockwork:
            self.ignore(name)
            return
        if len(self.roles) == MOST_COLUMNS:
            raise InputError(
                f"Over {MOST_COLUMNS:,} columns to watch. Choose some with --features."
            )
        source, self.roles[name] = len(self.roles) + 2, role
        if role != Role.NUMBER:
            self.glossaries[name] = ValueNames()
        if role in (Role.TEXT, Role.SPARSE):
            self.channels.append(Channel(name, Role.TEXT, source))
        self.channels.append(Channel(name, role if role == Role.CATEGORY else Role.NUMBER, source))

    def ignore(self, *names: str) -> None:
        self.ignored += [name for name in names if name not in self.ignored]

    def wanted(self, names: Iterable[str]) -> list[str]:
        return wanted_columns(list(names), self.columns, self.ignored)

    def add_segments(self, name: str, keys: Iterable[int]) -> None:
        """Watch every other column again within each of these values of a category."""
        self.segment, gate = name, self.sources.index(name)
        plain = [c for c in self.channels if c.role != Role.TEXT and c.gate < 0 and not c.scored]
        for key in keys:
            self.channels += [replace(c, gate=gate, key=key) for c in plain if c.source != gate]

    def add_outputs(self, outputs: int) -> None:
        """Make sure of channels for scores that are `outputs` wide."""
        if outputs <= self.outputs:
            return
        self.outputs, name = outputs, self.score
        name = f"model {name}" if name in self.roles else name
        wanted = [Channel(name, Role.NUMBER, SCORE)]
        if outputs > 1:
            wanted.append(Channel("predicted class", Role.CATEGORY, PREDICTED))
            classes = range(1, min(outputs, MOST_CLASSES) + 1)
            wanted += [Channel(name, Role.NUMBER, SCORE, PREDICTED, key) for key in classes]
        held = {channel.identity for channel in self.channels}
        self.channels += [channel for channel in wanted if channel.identity not in held]

    def learn_from(self, other: "Layout") -> None:
        """Take over the names of values and classes that another layout knows."""
        self.classes = self.classes or list(other.classes)
        for name in self.glossaries.keys() & other.glossaries.keys():
            self.glossaries[name].merge(other.glossaries[name])

    def joined(self, other: "Layout") -> "Layout":
        """The columns of either, and the segments of both."""
        parts: dict[str, tuple[object, object]]
        parts = {f'the role of "{n}"': (r, other.roles.get(n, r)) for n, r in self.roles.items()}
        parts["segment"] = self.segment, other.segment
        if self.classes and other.classes:
            parts["classes"] = self.classes, other.classes
        for part, (ours, theirs) in parts.items():
            if ours != theirs:
                raise InputError(
                    f"Can't merge: they differ in {part} ({ours} and {theirs}). Make both with the "
                    "same options; --categorical and --numeric settle a role."
                )
        joined = Layout(self.columns, dict.fromkeys(self.clockwork + other.clockwork), self.score)
        joined.ignore(*self.ignored)
        for name, role in (self.roles | other.roles).items():
            joined.add(name, role)
        if self.segment is not None:
            joined.add_segments(self.segment, sorted(set(self.segments) & set(other.segments)))
        joined.add_outputs(max(self.outputs, other.outputs))
        joined.learn_from(self)
        joined.learn_from(other)
        return joined

    def name(self, source: int, key: int) -> str | None:
        """The value behind a key, if it is known."""
        if source == PREDICTED:
            return str(self.classes[key - 1]) if key <= len(self.classes) else f"class {key - 1}"
        return self.glossaries[str(self.sources[source])].get(key)

    def prepare(self, table: pa.Table) -> KeyedRows:
        if table.schema.names != self._settled_names:
            self._admit(table)
        rows = KeyedRows(np.zeros((len(self.roles) + 2, len(table)), np.uint64), {})
        present = set(table.schema.names)
        for source, (name, role) in enumerate(self.roles.items(), 2):
            one = table.select([name]) if name in present else table
            rows.keys[source] = self._keys(column_or_nulls(one, name), name, role, source, rows)
        return rows

    def _keys(self, values: pa.Array, name: str, role: Role, source: int, rows: KeyedRows) -> Keys:
        if role == Role.NUMBER:
            return keys_of(as_numbers(values))
        glossary = self.glossaries[name]
        if role == Role.CATEGORY:
            hashes = hash_values(values)
            glossary.update(hashes, lambda found: as_text(values.take(found)).to_pylist())
            return hashes
        if role == Role.SPARSE and pa.types.is_list(values.type):
            indexes = values.flatten().field("index")
            lengths = values.value_lengths().fill_null(0).to_numpy()
            offsets, hashes = np.append(0, lengths.cumsum(dtype=np.int64)), hash_values(indexes)
            glossary.update(hashes, lambda found: as_text(indexes.take(found)).to_pylist())
        else:
            tokens = tokenize(values)
            offsets, hashes = tokens.offsets, tokens.hashes
            glossary.update(hashes, tokens.words)
        rows.words[source] = distinct_in_rows(offsets, hashes)
        return keys_of(np.where(np.diff(offsets) > 0, np.diff(offsets), np.nan))

    def _admit(self, table: pa.Table) -> None:
        """Take up wanted columns that weren't there at first, in order of their first values."""
        names = table.schema.names
        known = {*self.roles} | {match_column(n, names) for n in self.roles.keys() - set(names)}
        strangers = [name for name in self.wanted(names) if name not in known]
        arrivals = []
        for name in strangers:
            if role := chosen_role(name, table[name], self.columns):
                first = table[name].is_valid().index(True).as_py()
                arrivals.append((first, name, role))
        for _, name, role in sorted(arrivals):
            self.add(name, role)
        if len(arrivals) == len(strangers):
            self._settled_names: list[str] = names

    def _restore(self) -> None:
        sources = len(self.roles) + 2
        require_sound(all(0 <= c.source < sources > c.gate >= -1 for c in self.channels))
        self._plan = np.empty((0, 4), np.uint64)
        self._settled_names = []


def common_values(sample: pa.Table, name: str) -> list[int]:
    """The keys of the values of a `--segment` column that hold at least 1% of the sample."""
    keys = hash_values(sample[find_column(name, sample.schema.names)])
    keys, counts = np.unique(keys[keys != MISSING], return_counts=True)
    ranked = np.argsort(-counts, kind="stable")[:MOST_SEGMENTS]
    return sorted(keys[ranked[counts[ranked] >= len(sample) / 100]].tolist())
