"""Where a model does worst: the values and ranges of columns whose rows lose most."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import as_numbers, as_text, column_or_nulls
from eddyline.features.roles import Role

#: The chance of naming any segment when none stands out.
_FALSE_NAMING = 0.01
#: Fewer rows than this can't be judged by a normal approximation.
_FEWEST_ROWS = 20
#: A category is tried by this many of its commonest values.
_MOST_VALUES = 200
#: A number is tried below and above these quantiles.
_CUTS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95)
#: A segment stands out if its loss, or the rise in it, is this many times that of the other rows.
_STANDS_OUT = 1.2
_RISE_STANDS_OUT = 2.0


@dataclass(frozen=True)
class Segment:
    """The rows with one value of a column, or in one range of it."""

    column: str
    #: Such as "= BR", "> 120" or "is missing".
    condition: str
    #: The segment's share of all rows, and how many rows it was judged on.
    share: float
    rows: int
    #: Mean losses: its own and that of all other rows; and the same earlier, if that was compared.
    loss: float
    loss_elsewhere: float
    loss_before: float | None
    loss_elsewhere_before: float | None
    #: Corrected for the number of segments that were tried (Bonferroni).
    p_value: float
    #: Its mean label or its share of positives, now and earlier. None where that isn't known.
    label: float | None = None
    label_before: float | None = None

    @property
    def name(self) -> str:
        return f"{self.column} {self.condition}"

    @property
    def is_main(self) -> bool:
        """Whether it has most of the loss, or of the rise in it, on fewer than half of the rows."""
        elsewhere = self.loss_elsewhere_before or 0.0
        own = self.loss - (elsewhere if self.loss_before is None else self.loss_before)
        others = self.loss_elsewhere - elsewhere
        return self.share < 0.5 and self.share * own > 1.5 * (1 - self.share) * others


class _Candidates(NamedTuple):
    """A column's rows in a few groups, and the segments that can be made of the groups."""

    column: str
    groups: Integers
    conditions: list[str]
    #: `[segment, group]`
    members: NDArray[np.bool_]


class _Mean(NamedTuple):
    """For each of a column's segments, or for the rows outside each."""

    rows: Floats
    weight: Floats
    loss: Floats
    variance: Floats


def worst_segments(
    table: pa.Table,
    roles: Mapping[str, Role],
    losses: Floats,
    *,
    weights: Floats | None = None,
    labels: Floats | None = None,
    before: NDArray[np.bool_] | None = None,
    allowances: Floats | None = None,
    top: int = 3,
) -> list[Segment]:
    """The segments that lose clearly more than the rest, worst first.

    Each is sought among the rows outside those before it, so none merely echoes another.

    Parameters
    ----------
    table
        The rows.
    roles
        The columns to try. Only categories and numbers give segments.
    losses
        Each row's loss. NaN leaves a row out.
    weights
        How many rows each stands for, if they are an uneven sample.
    labels
        Each row's label as a number, for the segments' means.
    before
        Marks rows from an earlier period. Segments are then ranked by the rise in their loss.
    allowances
        With `before`: the loss that each row's label alone leads one to expect. Taken off, it keeps
        the luck of how many rare labels a segment got out of the ranking.
    top
        The most segments to return.

    Examples
    --------
    >>> shop = np.repeat(["north", "south", "west"], 100)
    >>> losses = np.random.default_rng(0).random(300) + (shop == "west")
    >>> worst_segments(pa.table({"shop": shop}), {"shop": Role.CATEGORY}, losses)[0].name
    'shop = west'
    """
    left = ~np.isnan(losses)
    earlier = np.zeros(len(losses), np.bool_) if before is None else before
    search = _Search(np.nan_to_num(losses), np.ones(len(losses)) if weights is None else weights)
    ranking = (
        search
        if before is None or allowances is None
        else replace(search, losses=search.losses - allowances)
    )
    columns = list(_candidates(table, roles, left & ~earlier))
    tried = sum(len(column.conditions) for column in columns)
    whole = search.weights[left & ~earlier].sum()
    found: list[Segment] = []
    while columns and len(found) < top:
        periods = (left & ~earlier, None if before is None else left & earlier)
        scores = [ranking.surprises(column, *periods) for column in columns]
        best = int(np.argmax([surprises.max() for surprises in scores]))
        index = int(scores[best].argmax())
        p_value = tried * math.erfc(scores[best][index] / math.sqrt(2)) / 2
        if p_value > _FALSE_NAMING:
            break
        column = columns[best]
        inside, outside = search.means(column, periods[0])
        past, past_outside = search.means(column, left & earlier)
        segment = Segment(
            column=column.column,
            condition=column.conditions[index],
            share=float(inside.weight[index] / whole),
            rows=int(inside.rows[index]),
            loss=float(inside.loss[index]),
            loss_elsewhere=float(outside.loss[index]),
            loss_before=float(past.loss[index]) if past.rows[index] else None,
            loss_elsewhere_before=None if before is None else float(past_outside.loss[index]),
            p_value=p_value,
        )
        members = left & column.members[index][column.groups]
        if labels is not None:
            now, then = (search.mean_of(labels, members & side) for side in (~earlier, earlier))
            segment = replace(segment, label=now, label_before=then)
        found.append(segment)
        left &= ~members
    return found


@dataclass(frozen=True)
class _Search:
    losses: Floats
    weights: Floats

    def surprises(
        self, column: _Candidates, now: NDArray[np.bool_], earlier: NDArray[np.bool_] | None
    ) -> Floats:
        """By how many standard errors each segment stands out; 0 where it doesn't matter."""
        inside, outside = self.means(column, now)
        own = inside.loss
        others = outside.loss
        variance = inside.variance + outside.variance
        matters = own > _STANDS_OUT * others
        if earlier is not None:
            was_inside, was_outside = self.means(column, earlier)
            is_new = was_inside.rows < _FEWEST_ROWS  # a new value is held to the usual loss
            own = own - np.where(is_new, was_outside.loss, was_inside.loss)
            others = others - was_outside.loss
            variance = variance + was_outside.variance + np.where(is_new, 0, was_inside.variance)
            matters = own > _RISE_STANDS_OUT * np.maximum(others, 0)
        enough = np.minimum(inside.rows, outside.rows) >= _FEWEST_ROWS
        return np.where(enough & matters, (own - others) / np.sqrt(variance + 1e-300), 0)

    def mean_of(self, values: Floats, rows: NDArray[np.bool_]) -> float | None:
        return float(np.average(values[rows], weights=self.weights[rows])) if rows.any() else None

    def means(self, column: _Candidates, rows: NDArray[np.bool_]) -> tuple[_Mean, _Mean]:
        """The mean loss inside each segment, and outside it."""
        weights = self.weights[rows]
        losses = self.losses[rows]
        squares = weights**2
        terms = (None, weights, weights * losses, squares, squares * losses, squares * losses**2)
        groups = column.members.shape[1]
        sums = np.array([np.bincount(column.groups[rows], term, groups) for term in terms])
        whole = _mean(sums.sum(axis=1, keepdims=True))
        inside, outside = (_mean(sums @ side.T) for side in (column.members, ~column.members))
        # A few rows that happen to lack a large loss look steadier than they are.
        least = whole.variance * whole.weight / np.where(outside.rows > 0, outside.weight, 1)
        return inside, outside._replace(variance=np.maximum(outside.variance, least))


def _mean(sums: Floats) -> _Mean:
    """A weighted mean, and its variance: Σw²(x − mean)² / (Σw)²."""
    rows, weight, loss, squares, squares_by_loss, squares_by_square = sums
    divisor = np.where(rows > 0, weight, 1)
    mean = loss / divisor
    scatter = squares_by_square - 2 * mean * squares_by_loss + mean**2 * squares
    return _Mean(rows, weight, mean, np.maximum(scatter, 0) / divisor**2)


def _candidates(
    table: pa.Table, roles: Mapping[str, Role], now: NDArray[np.bool_]
) -> Iterator[_Candidates]:
    for name, role in roles.items():
        if role == Role.CATEGORY:
            yield _values(name, column_or_nulls(table, name), now)
        elif role == Role.NUMBER:
            yield _ranges(name, as_numbers(column_or_nulls(table, name)), now)


def _values(name: str, column: pa.Array, now: NDArray[np.bool_]) -> _Candidates:
    encoded = as_text(column).dictionary_encode(null_encoding="encode")
    codes = encoded.indices.to_numpy()
    counts = np.bincount(codes[now], minlength=max(len(encoded.dictionary), 1))
    common = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
    common = common[counts[common] >= _FEWEST_ROWS]
    groups = np.full(len(counts), len(common))
    groups[common] = np.arange(len(common))
    values = encoded.dictionary.take(common).to_pylist()
    conditions = ["is missing" if value is None else f"= {value}" for value in values]
    members = np.eye(len(common) + 1, dtype=np.bool_)
    return _Candidates(name, groups[codes], [*conditions, "has a rare value"], members)


def _ranges(name: str, numbers: Floats, now: NDArray[np.bool_]) -> _Candidates:
    """Each tail, each range between two neighbouring cuts, and the missing values."""
    known = numbers[now & ~np.isnan(numbers)]
    cuts = np.unique(np.quantile(known, _CUTS, method="lower")) if len(known) else known
    if len(cuts) > 1:  # to no more digits than tell them well apart
        cuts = np.unique(cuts.round(2 - math.floor(math.log10(np.diff(cuts).min() * 10))))
    missing = len(cuts) + 1
    groups = np.where(np.isnan(numbers), missing, cuts.searchsorted(numbers))
    group = np.arange(missing + 1)
    segments = {"is missing": group == missing}
    for index, cut in enumerate(cuts):
        segments[f"<= {cut:.10g}"] = group <= index
        segments[f"> {cut:.10g}"] = (group > index) & (group != missing)
        if index:
            segments[f"over {cuts[index - 1]:.10g}, up to {cut:.10g}"] = group == index
    return _Candidates(name, groups, list(segments), np.array(list(segments.values())))
