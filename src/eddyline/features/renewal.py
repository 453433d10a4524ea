"""Noticing that a column no longer fits what was settled about it, and settling it again.

A column's values are counted in blocks. A block in which many lie outside the column's scales, or
too close together for them, puts it under review: its next values are kept, and decide. Blocks and
reviews are counted in values, so the outcome doesn't depend on how rows are cut into batches.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.columns import as_array, as_text
from eddyline.base.errors import log
from eddyline.base.hashing import MISSING
from eddyline.base.jit import inline, jit
from eddyline.base.summary import require_sound
from eddyline.features.fields import Field
from eddyline.features.roles import Role
from eddyline.features.scales import FEW_VALUES, HUGE, Renewal, Scale, choose_scales, is_discrete
from eddyline.features.view import ColumnView

#: Values in a block, and in a review. A renewal begins at a row that is a multiple of the first.
BLOCK = 256
REVIEW_VALUES = 512
#: A column keeps at most this many further scales, so that the encoder's size is bounded.
MOST_RENEWALS = 16

#: A column has left its range if this share of its values lie outside. One that was constant has
#: if even a few do. If most are still within so many standard deviations of an old scale's centre,
#: the new scale takes only those outside.
_OUTSIDE = 0.2
_OUTSIDE_CONSTANT = 0.02
_MOST = 0.5
_USUAL = 3.0
#: A step from one value to the next is tiny if the usual one was this many times as long. A column
#: has shrunk if this share of its steps are, where chance would make about an eighth so.
_TINY = 4.0
_SHRUNK = 0.7
#: A review confirms that if it spreads this many times less, in no more than this many of its bins.
#: Values on both sides of 0 can't leave their range by shrinking, so less is asked of them.
_SHRINKAGE = 20.0
_SHRINKAGE_ABOUT_0 = 8.0
_FEW_BINS = 2
#: An earlier scale is used again if it holds this share of the values, with steps of their size.
_FITS = 0.95
#: Values follow a course if they move by less than this many standard deviations from row to row,
#: and climb or fall if they correlate this strongly with their order.
_SMOOTH = 0.3
_TRENDING = 0.9
#: After reviews that changed nothing, a column is left alone for 1, 3, 7… blocks, up to this many.
_LONGEST_REST = 63
#: A review keeps no more of a value than this, which is enough to tell what it is.
_LONGEST_VALUE = 200

_COUNTS = np.dtype(
    [
        ("values", np.int64),
        ("outside", np.int64),
        ("steps", np.int64),
        ("tiny_steps", np.int64),
        ("last", np.float64),
        # Blocks still to pass over, and how many there were at first.
        ("resting", np.int64),
        ("rest", np.int64),
    ]
)

#: The role that the options and some values give a column.
RoleChooser = Callable[[str, pa.Array], Role | None]


class _Ranges(NamedTuple):
    """A column's scales, by priority."""

    lows: Floats
    highs: Floats
    tiny_steps: Floats
    #: How many of a block's values may lie outside them all.
    allowed: float


class Reviewer:
    """Follows the columns of an encoder, and says what they have become."""

    #: The columns that are followed, and a record of `_COUNTS` for each.
    _names: list[str]
    _counts: NDArray[np.void]
    #: The values so far of the columns that are under review.
    _reviews: dict[str, list[str]]

    def __init__(self) -> None:
        self._names = []
        self._counts = np.zeros(0, _COUNTS)
        self._reviews = {}
        self._restore()

    @property
    def nbytes(self) -> int:
        return self._counts.nbytes + sum(len("".join(kept)) for kept in self._reviews.values())

    @property
    def quiet_rows(self) -> int:
        """How many more rows may pass before a review could end. One begins as a block ends."""
        if self._reviews:
            return REVIEW_VALUES - max(map(len, self._reviews.values()))
        return BLOCK - int(self._counts["values"].max(initial=0)) + REVIEW_VALUES

    def follow(
        self, field: Field, view: ColumnView, first_row: int, seed: int, role_of: RoleChooser
    ) -> list[Field]:
        """What the field becomes in these rows, if anything: renewed, or with another role."""
        changes: list[Field] = []
        start = max(field.since - first_row, 0)
        while start < len(view) and is_followed(field):
            counts = self._counts_of(field.name)
            numbers = _followed_values(field, view, seed)
            if field.name not in self._reviews:
                room = np.empty((2, BLOCK + 1))
                start = _count(numbers, start, self._ranges_of(field), counts, room)
                if start < 0:
                    break
                self._reviews[field.name] = []
            kept = self._reviews[field.name]
            rows = start + np.flatnonzero(~np.isnan(numbers[start:]))[: REVIEW_VALUES - len(kept)]
            values = as_text(view.column(field.name).take(rows)).to_pylist()
            kept += [value[:_LONGEST_VALUE] for value in values]
            if len(kept) < REVIEW_VALUES:
                break
            start = int(rows[-1]) + 1
            since = -(-(first_row + start) // BLOCK) * BLOCK
            reviewed = _reviewed(field, as_array(self._reviews.pop(field.name)), since, role_of)
            if reviewed is None:
                rest = min(2 * counts["rest"][0] + 1, _LONGEST_REST)
                # A category that has merely begun to vary needs nothing more.
                counts["resting"] = counts["rest"] = rest if field.scale else np.iinfo(np.int64).max
                continue
            counts[0] = 0
            field = reviewed
            changes.append(field)
            start = max(field.since - first_row, start)
        self._reviews = dict(sorted(self._reviews.items())) if self._reviews else self._reviews
        return changes

    def watch(self, names: list[str]) -> None:
        """Follow these columns too."""
        new = [name for name in names if name not in self._places]
        self._names += new
        self._counts = np.append(self._counts, np.zeros(len(new), _COUNTS))
        self._restore()

    def forget(self) -> None:
        """Drop every value that is kept."""
        self._counts["last"] = 0
        self._reviews = {}

    def _counts_of(self, name: str) -> NDArray[np.void]:
        place = self._places[name]
        return self._counts[place : place + 1]

    def _ranges_of(self, field: Field) -> _Ranges:
        known = self._ranges.get(field.name)
        if known is None or known[0] is not field:
            known = self._ranges[field.name] = field, _ranges(field)
        return known[1]

    def _restore(self) -> None:
        require_sound(self._counts.dtype == _COUNTS and self._counts.shape == (len(self._names),))
        self._places = {name: place for place, name in enumerate(self._names)}
        self._ranges: dict[str, tuple[Field, _Ranges]] = {}


def is_followed(field: Field) -> bool:
    """Numbers are, and so is a category with one value, which may be standing in for anything."""
    if field.scale:
        return len(field.renewals) < MOST_RENEWALS
    return field.role is Role.CATEGORY and len(field.common) == 1 and not field.rule.flag


def _followed_values(field: Field, view: ColumnView, seed: int) -> Floats:
    """NaN where a value is missing, and infinity where it is of another kind than was settled."""
    if not field.scale:
        hashes = view.hashes(field.name, field.rule, seed)
        others = np.where(hashes == field.common_hashes(seed)[0], 0.0, np.inf)
        return np.where(hashes == MISSING, np.nan, others)
    numbers = view.numbers(field.name, field.rule)
    odd = view.odd_cells(field.name, field.rule)
    return np.where(odd, np.inf, numbers) if odd.any() else numbers


def _ranges(field: Field) -> _Ranges:
    scales = [renewal.scale for renewal in field.scales] or [Scale.of(np.zeros(1))]
    return _Ranges(
        np.array([scale.low for scale in scales]),
        np.array([scale.high for scale in scales]),
        np.array([scale.step / _TINY for scale in scales]),
        BLOCK * _allowed_share(scales),
    )


def _allowed_share(scales: list[Scale]) -> float:
    return _OUTSIDE_CONSTANT if all(scale.constant for scale in scales) else _OUTSIDE


def _reviewed(field: Field, sample: pa.Array, since: int, role_of: RoleChooser) -> Field | None:
    """What the field should be from the row `since` on; None if it may stay as it is."""
    numbers = field.rule.numbers(sample)
    if field.scale and np.isnan(numbers).mean() < _MOST:
        renewal = _renewal(field, numbers[~np.isnan(numbers)], since)
        if renewal is None:
            return None
        log.info(
            f'"{field.name}" has moved to about {renewal.scale.center:.4g} ± '
            f"{renewal.scale.spread:.2g} by row {since:,}, so it gets a scale for those values."
        )
        return replace(field, renewals=(*field.renewals, renewal))
    others = sample.filter(~np.isin(sample.to_numpy(zero_copy_only=False), field.common))
    role = None if field.since else role_of(field.name, others)  # so a role changes only once
    if role is None or role is field.role or not role.used or len(others.unique()) < 2:
        return None
    log.info(f'"{field.name}" has changed by row {since:,}, and is now taken as a {role}.')
    return Field.of(field.name, role, others, since)


def _renewal(field: Field, numbers: Floats, since: int) -> Renewal | None:
    numbers = numbers.clip(-HUGE, HUGE)
    scales = [renewal.scale for renewal in field.scales]
    outside = ~np.any([scale.holds(numbers) for scale in scales], axis=0)
    home = scales[np.bincount(choose_scales(field.scales, numbers, None)).argmax()]
    fresh = Scale.of(numbers)
    # Such as months or hours that the sample didn't reach, which each have a bin already.
    next_in_line = np.abs(numbers - home.center).max() <= 2 * FEW_VALUES
    has_own_bins = home.discrete and is_discrete(numbers) and next_in_line
    if numbers.min() == numbers.max() or has_own_bins:
        return None
    if outside.mean() >= _allowed_share(scales):
        if _is_on_a_course(field, home, numbers):
            return Renewal(_spanning(scales, fresh), since, replaces=True)
        usual = [np.abs(numbers - scale.center) <= _USUAL * scale.spread for scale in scales]
        if (~outside & np.any(usual, axis=0)).mean() < _MOST:
            return Renewal(fresh, since, replaces=True)
        return Renewal(Scale.of(numbers[outside]), since, replaces=False)
    if not _has_shrunk(home, fresh, numbers):
        return None
    fitting = (
        scale
        for scale in scales
        if scale.holds(numbers).mean() >= _FITS and fresh.step / 2 < scale.step < 2 * fresh.step
    )
    return Renewal(next(fitting, fresh), since, replaces=True)


def _has_shrunk(home: Scale, fresh: Scale, numbers: Floats) -> bool:
    """Whether the values are in a larger unit, and not just in a calm spell."""
    if fresh.constant:
        return False
    if all(abs(scale.center) < scale.spread for scale in (home, fresh)) and numbers.min() < 0:
        return fresh.spread * _SHRINKAGE_ABOUT_0 < home.spread
    bins = np.sort(np.bincount(np.searchsorted(home.edges, numbers, "right")))
    in_few_bins = bins[-_FEW_BINS:].sum() >= _FITS * len(numbers)
    return bool(in_few_bins and fresh.spread * _SHRINKAGE < home.spread)


def _is_on_a_course(field: Field, home: Scale, numbers: Floats) -> bool:
    """Whether the column has walked out of its range, as a counter or a season does."""
    if abs(np.corrcoef(numbers, np.arange(len(numbers)))[0, 1]) > _TRENDING:
        return True
    near = abs(np.median(numbers) - home.center) < 2 * (home.high - home.low)
    smooth = np.diff(numbers).std() < _SMOOTH * numbers.std()
    return bool(near and (smooth or len(field.renewals) >= 2))


def _spanning(scales: list[Scale], fresh: Scale) -> Scale:
    """A scale for the whole way so far. Each is some times as wide as the last, so few are made."""
    ends = [each.center + side * each.spread for each in (*scales, fresh) for side in (-2, 2)]
    even = Scale.of(np.linspace(min(ends), max(ends), REVIEW_VALUES))
    return replace(even, step=fresh.step, discrete=False)


@jit(_nrt=False)
def _count(
    numbers: Floats, row: int, ranges: _Ranges, records: NDArray[np.void], room: Floats
) -> int:
    """Count on from `row`. Returns the row after a block that calls for a review, or -1.

    `room` has two lines, each for a block and one value more.
    """
    counts = records[0]
    values = room[0]
    while row < len(numbers):
        values[0] = counts.last
        size = 0
        while row < len(numbers) and counts.values + size < BLOCK:
            values[np.uint64(size + 1)] = numbers[np.uint64(row)]
            size += not np.isnan(numbers[np.uint64(row)])
            row += 1
        _count_values(values, size, ranges, counts, room[1])
        if counts.values == BLOCK:
            shrunk = counts.tiny_steps > _SHRUNK * counts.steps > _OUTSIDE * BLOCK
            suspect = shrunk or counts.outside > ranges.allowed
            counts.values = counts.outside = counts.steps = counts.tiny_steps = 0
            if counts.resting:
                counts.resting -= 1
            elif suspect:
                return row
            else:
                counts.rest = 0
    return -1


@inline
def _count_values(values: Floats, size: int, ranges: _Ranges, counts: Any, tiny: Floats) -> None:
    """Count `size` values, which follow the one that came last."""
    for at in range(size):
        tiny[at] = -1.0  # for a value that no scale holds
    for scale in range(len(ranges.lows) - 1, -1, -1):
        low = ranges.lows[scale]
        high = ranges.highs[scale]
        tiny_step = ranges.tiny_steps[scale]
        for at in range(size):
            tiny[at] = tiny_step if (values[at + 1] >= low) & (values[at + 1] <= high) else tiny[at]
    outside = steps = tiny_steps = 0
    for at in range(size):
        step = abs(values[at + 1] - values[at])
        outside += tiny[at] < 0
        steps += step > 0
        tiny_steps += (step > 0) & (step < tiny[at])
    counts.outside += outside
    counts.steps += steps
    counts.tiny_steps += tiny_steps
    counts.values += size
    counts.last = values[size]
