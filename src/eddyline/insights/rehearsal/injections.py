"""Which changes a rehearsal injects: for each kind, a column that suits it, and three sizes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.arrays import Integers
from eddyline.base.columns import as_array, as_numbers, as_text, concat
from eddyline.base.hashing import hash_values
from eddyline.drift.phrases import percent
from eddyline.drift.reference.targets import DEPENDENCE
from eddyline.features.roles import Role
from eddyline.insights.rehearsal import controls, faults
from eddyline.insights.rehearsal.controls import ControlStream, Random

LABEL_RULE = "changed label rule"
#: The names of the alarms that labels raise, and that their absence does.
LOSS = "loss"
NO_LABELS = "missing labels"

#: Columns are chosen on a sample of so many rows, with each column's values in so many groups.
_SAMPLE_ROWS = 20_000
_GROUPS = 12
#: Pairs are sought among this many columns.
_MOST_PAIRED = 10
#: A column with more values has too few rows of each to give it a rule of its own.
_MOST_RULES = 300
#: The segment that is harmed is the value of a category that is nearest to this share of the rows.
_SEGMENT_SHARE = 0.08
#: Columns that share fewer bits have no dependence to break.
_LEAST_BITS = 0.02


@dataclass(frozen=True)
class Injection:
    kind: str
    column: str
    size: str
    #: What an alarm must name, for the change to count as found.
    signal: str
    #: Changes a stream from its first row on.
    apply: Callable[[ControlStream], pa.Table]


class Injections:
    """`window` is the finest one tried, and a crawler's burst lasts for `burst`."""

    def __init__(
        self, table: pa.Table, roles: dict[str, Role], window: int, burst: int, rng: Random
    ) -> None:
        self.window = window
        self.burst = burst
        self.rng = rng
        self.sample = table.take(rng.permutation(len(table))[:_SAMPLE_ROWS])
        plain = [name for name, role in roles.items() if role in (Role.NUMBER, Role.CATEGORY)]
        self.distinct = {name: len(self.sample[name].drop_null().unique()) for name in plain}
        varied = [name for name in plain if self.distinct[name] > 1]
        self.numbers = [name for name in varied if roles[name] == Role.NUMBER]
        self.categories = [name for name in varied if roles[name] == Role.CATEGORY]
        self.groups = {name: _groups(self.sample[name], roles[name]) for name in varied}
        self.others = [name for name, role in roles.items() if role == Role.TEXT]

    def of_inputs(self) -> list[Injection]:
        kinds = (self._shifts, self._losses, self._renames, self._crawlers, self._unlinks)
        return [injection for kind in kinds for injection in kind()]

    def of_label(self, label: str, targets: Callable[[pa.Table], pa.Array]) -> list[Injection]:
        """The drills' faults and, last, a new rule in the column that says most about the label."""
        outcomes = as_array(targets(self.sample))
        known = outcomes.is_valid().to_numpy(zero_copy_only=False)
        outcomes = outcomes.drop_null()
        role = Role.NUMBER if len(outcomes.unique()) > _GROUPS else Role.CATEGORY
        groups = _groups(outcomes, role if np.isfinite(as_numbers(outcomes)).any() else None)
        coarse = [
            name
            for name in self.groups
            if self.distinct[name] <= _MOST_RULES or pa.types.is_floating(self.sample[name].type)
        ]
        if not (coarse and known.any()):
            return []
        by = max(coarse, key=lambda name: _bits(self.groups[name][known], groups))

        def relabel(share: float, stream: ControlStream) -> pa.Table:
            within = stream.times // self.window
            return controls.relabel(stream.table, 0, label, by, self.rng, within, share)

        return [*self._faults(label), *_by_share(LABEL_RULE, by, LOSS, (0.1, 0.3, 1.0), relabel)]

    def _faults(self, label: str) -> Iterator[Injection]:
        shares = {
            (name, each["values"]): each["counts"] / len(self.sample)
            for name in self.categories
            if self.distinct[name] <= _MOST_RULES
            for each in as_text(self.sample[name]).drop_null().value_counts().to_pylist()
        }
        segment = min(
            shares, key=lambda key: abs(np.log(shares[key] / _SEGMENT_SHARE)), default=None
        )

        def strike(fault: faults.Strike, stream: ControlStream) -> pa.Table:
            return fault(faults.ExposedRows(stream.table, label, None, segment), self.rng)

        yield Injection(
            "random model", label, "all rows", LOSS, partial(strike, faults.shuffle_labels)
        )
        if segment:
            size = f"{percent(shares[segment])} of rows"
            harm = partial(strike, faults.shuffle_segment)
            yield Injection("random in one segment", segment[0], size, LOSS, harm)
        yield Injection(
            "dead labels", label, "all rows", NO_LABELS, partial(strike, faults.drop_labels)
        )

    def _shifts(self) -> Iterator[Injection]:
        if column := max(self.numbers, key=self.distinct.__getitem__, default=None):

            def shift(deviations: float, stream: ControlStream) -> pa.Table:
                return controls.shift(stream.table, 0, column, deviations)

            for size in (0.1, 0.3, 1.0):
                yield Injection("shift", column, f"{size:g} σ", column, partial(shift, size))

    def _losses(self) -> Iterator[Injection]:
        columns = [*self.categories, *self.numbers, *self.others]
        if column := min(columns, key=lambda name: self.sample[name].null_count, default=None):

            def lose(share: float, stream: ControlStream) -> pa.Table:
                return controls.lose(stream.table, 0, column, self.rng, share)

            yield from _by_share("missing values", column, column, (0.01, 0.05, 0.2), lose)

    def _renames(self) -> Iterator[Injection]:
        """A column of about twenty values has both rare and common ones."""
        unlike = {name: abs(np.log(self.distinct[name] / 20)) for name in self.categories}
        if column := min(unlike, key=unlike.__getitem__, default=None):
            counts = as_text(self.sample[column]).drop_null().value_counts().field("counts")
            shares = counts.to_numpy() / len(self.sample)
            sizes = {shares[np.abs(np.log(shares / aim)).argmin()] for aim in (0.01, 0.05, 0.2)}

            def rename(share: float, stream: ControlStream) -> pa.Table:
                return controls.rename(stream.table, 0, column, share)

            yield from _by_share("renamed value", column, column, tuple(sorted(sizes)), rename)

    def _crawlers(self) -> Iterator[Injection]:
        if column := max(self.categories, key=self.distinct.__getitem__, default=None):

            def crawl(share: float, stream: ControlStream) -> pa.Table:
                over = stream.row_at(stream.times[0] + self.burst)
                burst = controls.crawl(stream.table[:over], 0, column, self.rng, share)
                return concat([burst, stream.table[over:]])

            yield from _by_share("crawler burst", column, column, (0.01, 0.05, 0.2), crawl)

    def _unlinks(self) -> Iterator[Injection]:
        pairs = combinations(list(self.groups)[:_MOST_PAIRED], 2)
        bits = {(a, b): _bits(self.groups[a], self.groups[b]) for a, b in pairs}
        if max(bits.values(), default=0) >= _LEAST_BITS:
            column = max(bits, key=bits.__getitem__)[0]

            def unlink(share: float, stream: ControlStream) -> pa.Table:
                within = stream.times // self.window
                return controls.unlink(stream.table, 0, column, self.rng, within, share)

            yield from _by_share("broken dependence", column, DEPENDENCE, (0.1, 0.3, 1.0), unlink)


def _by_share(
    kind: str,
    column: str,
    signal: str,
    shares: tuple[float, ...],
    change: Callable[[float, ControlStream], pa.Table],
) -> Iterator[Injection]:
    for share in shares:
        yield Injection(kind, column, f"{percent(share)} of rows", signal, partial(change, share))


def _groups(values: pa.Array, role: Role | None) -> Integers:
    """A number's quantile, or else the rank of a common value."""
    if role == Role.NUMBER:
        ranks = pc.rank(pa.array(as_numbers(values)), tiebreaker="min").to_numpy()
        return (ranks.astype(np.int64) - 1) * _GROUPS // max(len(ranks), 1)
    _, codes, counts = np.unique(hash_values(values), return_inverse=True, return_counts=True)
    return np.minimum(np.argsort(np.argsort(-counts)), _GROUPS - 1)[codes]


def _bits(first: Integers, second: Integers) -> float:
    """Mutual information."""
    joint = np.bincount(first * _GROUPS + second, minlength=_GROUPS**2) / len(first)
    joint = joint.reshape(_GROUPS, _GROUPS)
    apart = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    held = joint > 0
    return float(joint[held] @ np.log2(joint[held] / apart[held]))
