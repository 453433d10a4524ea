"""What is watched, and a batch's columns as keys.

A column gives one *source*, which is a row of keys; a vector gives several. A *channel* is one
distribution that is drawn from a source.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Records
from eddyline.base.columns import as_array, as_text, match_column
from eddyline.base.errors import InputError
from eddyline.base.hashing import hash_values
from eddyline.base.options import Columns
from eddyline.base.summary import require_sound
from eddyline.drift.profiles.counting import PLAN, Holds
from eddyline.drift.profiles.keyed_rows import KeyedRows
from eddyline.drift.profiles.keys import PREDICTED, SCORE, Keys, Words, distinct_in_rows, keys_of
from eddyline.drift.profiles.rules import RowRule
from eddyline.drift.profiles.value_names import ValueNames
from eddyline.features.roles import Role, chosen_role, wanted_columns
from eddyline.features.rules import ValueRule
from eddyline.features.vectors import Vectors, vector_width
from eddyline.features.view import ColumnView

MOST_CLASSES = 32
MOST_COLUMNS = 10_000
#: A longer vector is folded: its dimensions are added up into so many components.
MOST_COMPONENTS = 32

_HOLDS = {Role.CATEGORY: Holds.CATEGORIES, Role.NUMBER: Holds.NUMBERS, Role.TEXT: Holds.WORDS}


class Unwatched(StrEnum):
    """Why a column isn't watched."""

    ID = "it has another value in every row, like an id"
    DATE = "it holds dates or times"
    TIME_DERIVED = "time alone decides it"
    COUNTER = "it counts up, like a row number"
    EMPTY = "it has had no value yet"
    NOT_CHOSEN = "it isn't among the inputs"
    RESERVED = "it has another job, such as the label or the time"


@dataclass(frozen=True)
class WatchedColumn:
    role: Role
    #: It keeps letter case, since a respelling breaks other people's models.
    reading: ValueRule
    #: Of a vector.
    width: int = 0

    @classmethod
    def of(cls, role: Role, sample: pa.Array) -> Self:
        width = vector_width(sample) if role == Role.VECTOR else 0
        return cls(role, ValueRule.of(sample).keeping_case, width)


class KeySource(NamedTuple):
    """What a row of keys is made from."""

    what: Literal["score", "predicted class", "column", "component", "rule"]
    #: A column's name, or a rule's text.
    name: str = ""
    component: int = 0


@dataclass(frozen=True)
class Channel:
    """One distribution to watch: a source's, in all rows or in those with one value of another.

    A text or sparse column has two channels: its words, and their number in a row.
    """

    column: str
    role: Role
    source: int
    #: Only rows where the source `gate` has this `key` count; -1 lets all through.
    gate: int = -1
    key: int = 0

    @property
    def scored(self) -> bool:
        return self.source <= PREDICTED


class Layout:
    """The watched columns, their sources and their channels. All are only ever appended to."""

    watched: dict[str, WatchedColumn]
    unwatched: dict[str, Unwatched]
    sources: list[KeySource]
    channels: list[Channel]
    value_names: dict[str, ValueNames]
    #: The rules in force. One that was dropped keeps its source, which is then missing.
    rules: list[RowRule]
    #: Which columns are wanted if they turn up later.
    columns: Columns
    segment: str | None
    score: str
    #: The names of the model's classes, by index.
    classes: list[str]
    #: How many scores a row has.
    outputs: int

    def __init__(self, columns: Columns, score: str = "score") -> None:
        self.watched = {}
        self.unwatched = {}
        self.sources = [KeySource("score"), KeySource("predicted class")]
        self.channels = []
        self.value_names = {}
        self.rules = []
        self.columns = columns
        self.segment = None
        self.score = score
        self.classes = []
        self.outputs = 0
        self._restore()

    @property
    def roles(self) -> dict[str, Role]:
        return {name: column.role for name, column in self.watched.items()}

    @property
    def segments(self) -> list[int]:
        """The keys of the values of the segment column that are watched on their own."""
        return sorted({channel.key for channel in self.channels if channel.gate > PREDICTED})

    @property
    def nbytes(self) -> int:
        return self.plan.nbytes + sum(names.nbytes for names in self.value_names.values())

    @property
    def plan(self) -> Records:
        """The channels, for kernels."""
        if len(self._plan) != len(self.channels):
            rows = [(c.source, c.gate, c.key, _HOLDS[c.role]) for c in self.channels]
            self._plan: Records = np.array(rows, PLAN)
        return self._plan

    def identity(self, channel: Channel) -> tuple[KeySource, Role, int]:
        """What stays the same of a channel in another layout."""
        return self.sources[channel.source], channel.role, channel.key

    def is_rule(self, channel: Channel) -> bool:
        return self.sources[channel.source].what == "rule"

    def add(self, name: str, column: WatchedColumn) -> None:
        role = column.role
        if not role.used:
            self.unwatched[name] = Unwatched.ID if role == Role.ID else Unwatched.DATE
            return
        if len(self.watched) == MOST_COLUMNS:
            raise InputError(
                f"Over {MOST_COLUMNS:,} columns to watch. Choose some with --features."
            )
        self.watched[name] = column
        self.unwatched.pop(name, None)
        if role == Role.VECTOR:
            for component in range(min(column.width, MOST_COMPONENTS)):
                self._add_source(KeySource("component", name, component), Role.NUMBER)
        elif role == Role.NUMBER:
            self._add_source(KeySource("column", name), role)
        else:
            self.value_names[name] = ValueNames()
            roles = (role,) if role == Role.CATEGORY else (Role.TEXT, Role.NUMBER)
            self._add_source(KeySource("column", name), *roles)

    def leave_out(self, name: str, why: Unwatched) -> None:
        self.unwatched.setdefault(name, why)

    def reserve(self, names: Iterable[str]) -> None:
        self.unwatched |= dict.fromkeys(names, Unwatched.RESERVED)

    def wanted(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that would be watched, once they have a value."""
        refused = (name for name, why in self.unwatched.items() if why != Unwatched.EMPTY)
        return wanted_columns(list(names), self.columns, refused)

    def set_rules(self, texts: Iterable[str], sample: pa.Table | None = None) -> None:
        """Check these rules from now on, and no others."""
        names = sample.schema.names if sample is not None else [*self.watched, *self.unwatched]
        held = {rule.text: rule for rule in self.rules}
        stripped = dict.fromkeys(text.strip() for text in texts)
        rules = [held.get(text) or RowRule.parse(text, names) for text in stripped]
        for rule in rules if sample is not None else ():
            rule.require_checkable(ColumnView(sample))
        self._take_rules(rules)

    def add_segments(self, name: str, keys: Iterable[int]) -> None:
        """Watch every other column again within each of these values of a category."""
        self.segment = name
        gate = self.sources.index(KeySource("column", name))
        whole = (c for c in self.channels if self.sources[c.source].what == "column" and c.gate < 0)
        plain = [c for c in whole if c.role != Role.TEXT and c.source != gate]
        for key in keys:
            self.channels += [replace(channel, gate=gate, key=key) for channel in plain]

    def add_outputs(self, outputs: int) -> None:
        """Make sure of channels for scores that are `outputs` wide."""
        if outputs <= self.outputs:
            return
        self.outputs = outputs
        name = f"model {self.score}" if self.score in self.watched else self.score
        wanted = [Channel(name, Role.NUMBER, SCORE)]
        if outputs > 1:
            wanted.append(Channel("predicted class", Role.CATEGORY, PREDICTED))
            classes = range(1, min(outputs, MOST_CLASSES) + 1)
            wanted += [Channel(name, Role.NUMBER, SCORE, PREDICTED, key) for key in classes]
        held = set(map(self.identity, self.channels))
        self.channels += [channel for channel in wanted if self.identity(channel) not in held]

    def learn_from(self, other: "Layout") -> None:
        """Take over the names of values and classes that another layout knows."""
        self.classes = self.classes or list(other.classes)
        for name in self.value_names.keys() & other.value_names.keys():
            self.value_names[name].merge(other.value_names[name])

    def joined(self, other: "Layout") -> "Layout":
        """The columns and the rules of either, and the segments of both."""
        self._require_alike(other)
        joined = Layout(self.columns, self.score)
        joined.unwatched = other.unwatched | self.unwatched
        by_design = (Unwatched.TIME_DERIVED, Unwatched.COUNTER)
        for name, column in (self.watched | other.watched).items():
            ours = self.watched.get(name, column)
            if joined.unwatched.get(name) not in by_design:
                joined.add(name, column if column.reading.flag > ours.reading.flag else ours)
        if self.segment is not None:
            joined.add_segments(self.segment, sorted(set(self.segments) & set(other.segments)))
        joined._take_rules(list(dict.fromkeys(self.rules + other.rules)))
        joined.add_outputs(max(self.outputs, other.outputs))
        joined.learn_from(self)
        joined.learn_from(other)
        return joined

    def names(self, source: int, keys: list[int]) -> list[str | None]:
        """The value behind each key, if it is known."""
        if source != PREDICTED:
            return self.value_names[self.sources[source].name].of(keys)
        classes = self.classes
        return [classes[key - 1] if key <= len(classes) else f"class {key - 1}" for key in keys]

    def name(self, source: int, key: int) -> str | None:
        return self.names(source, [key])[0]

    def prepare(self, batch: pa.Table | ColumnView) -> KeyedRows:
        view = ColumnView.of(batch)
        if view.table.schema.names != self._settled_names:
            self._admit(view.table)
        rows = KeyedRows(np.zeros((len(self.sources), len(view)), np.uint64), {})
        rules = {rule.text: rule for rule in self.rules}
        for index, (what, name, component) in enumerate(self.sources):
            if what == "column":
                rows.keys[index] = self._column_keys(view, name, index, rows.words)
            elif what == "component":
                vectors = view.vectors(name, self.watched[name].width)
                rows.keys[index] = keys_of(_component(vectors, component))
            elif what == "rule" and name in rules:
                rows.keys[index] = rules[name].keys(view)
        return rows

    def _column_keys(
        self, view: ColumnView, name: str, source: int, words: dict[int, Words]
    ) -> Keys:
        """Each row's key. Those of a text are its length, and its words go in `words`."""
        role = self.watched[name].role
        reading = self.watched[name].reading
        if role == Role.NUMBER:
            return keys_of(view.numbers(name, reading))
        names = self.value_names[name]
        if role == Role.CATEGORY:
            hashes = view.hashes(name, reading)
            names.update(hashes, lambda at: reading.text(view.column(name).take(at)).to_pylist())
            return hashes
        if role == Role.SPARSE and pa.types.is_list(view.column(name).type):
            indexes = view.column(name).flatten().field("index")
            lengths = view.column(name).value_lengths().fill_null(0).to_numpy()
            offsets = np.append(0, lengths.cumsum(dtype=np.int64))
            hashes = hash_values(indexes)
            names.update(hashes, lambda at: as_text(indexes.take(at)).to_pylist())
        else:
            tokens = view.tokens(name)
            offsets = tokens.offsets
            hashes = tokens.hashes
            names.update(hashes, tokens.words)
        words[source] = distinct_in_rows(offsets, hashes)
        lengths = np.diff(offsets)
        return keys_of(np.where(lengths > 0, lengths, np.nan))

    def _add_source(self, source: KeySource, *roles: Role) -> None:
        self.channels += [Channel(source.name, role, len(self.sources)) for role in roles]
        self.sources.append(source)

    def _take_rules(self, rules: list[RowRule]) -> None:
        self.rules = rules
        for rule in rules:
            if KeySource("rule", rule.text) not in self.sources:
                self._add_source(KeySource("rule", rule.text), Role.CATEGORY)

    def _admit(self, table: pa.Table) -> None:
        """Take up wanted columns that weren't there at first, in order of their first values."""
        names = table.schema.names
        respelled = {match_column(name, names) for name in self.watched.keys() - set(names)}
        strangers = [n for n in self.wanted(names) if n not in self.watched and n not in respelled]
        arrivals = []
        for name in strangers:
            if role := chosen_role(name, table[name], self.columns):
                first = table[name].is_valid().index(True).as_py()
                arrivals.append((first, name, role))
        for _, name, role in sorted(arrivals):
            self.add(name, WatchedColumn.of(role, as_array(table[name])))
        if len(arrivals) == len(strangers):
            self._settled_names: list[str] = names

    def _require_alike(self, other: "Layout") -> None:
        parts: dict[str, tuple[object, object]] = {"segment": (self.segment, other.segment)}
        for name in (name for name in self.watched if name in other.watched):
            parts[f'the role of "{name}"'] = self.watched[name].role, other.watched[name].role
            parts[f'the length of "{name}"'] = self.watched[name].width, other.watched[name].width
        if self.classes and other.classes:
            parts["classes"] = self.classes, other.classes
        for part, (ours, theirs) in parts.items():
            if ours != theirs:
                raise InputError(
                    f"Can't merge: they differ in {part} ({ours} and {theirs}). Make both with the "
                    "same options; --categorical and --numeric settle a role."
                )

    def _restore(self) -> None:
        for channel in self.channels:
            require_sound(0 <= channel.source < len(self.sources))
            require_sound(-1 <= channel.gate < len(self.sources))
        self._plan = np.empty(0, PLAN)
        self._settled_names = []


def _component(vectors: Vectors, component: int) -> Floats:
    """The sum of every 32nd dimension, from this one on: for a short vector, that one alone."""
    return vectors[:, component::MOST_COMPONENTS].sum(axis=1, dtype=np.float64)
