"""A sample of recent labelled rows, for the questions that sums can't answer."""

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import column_or_nulls, concat
from eddyline.drift.detectors.adwin import ADWIN
from eddyline.drift.detectors.cusum import CUSUM
from eddyline.drift.detectors.ddm import DDM
from eddyline.drift.detectors.detector import Detector
from eddyline.drift.detectors.page_hinkley import PageHinkley
from eddyline.drift.performance.judged_model import JudgedModel
from eddyline.drift.performance.ledger import Matured, Sampled
from eddyline.features.roles import Role
from eddyline.models.segments import Segment, worst_segments

#: About this many rows are sampled from each stretch as long as the reference.
ROWS = 16_384
#: However the rate of events leaps, no more are kept.
_MOST_ROWS = 4 * ROWS
#: Of a wider table, only the first columns are kept, so that the sample stays within a few MB.
_MOST_COLUMNS = 48
_MOST_PARTS = 32

# Names that no reader gives a column.
_WINDOW = "\0window"
_TARGET = "\0target"
_WEIGHT = "\0weight"
_LOSS = "\0loss"
_CELL = "\0cell"


class _Noted(NamedTuple):
    """Sampled rows that are still in their batch."""

    places: Integers
    windows: Integers
    targets: Floats
    weights: Floats
    losses: Floats
    cells: Integers


class RowSample:
    """`add` only notes where its rows are. `pack` copies them, and must come before a save."""

    _parts: list[pa.Table]

    def __init__(self) -> None:
        self._parts = []
        self._restore()

    def _restore(self) -> None:
        self._table: pa.Table | None = None
        self._columns: list[str] = []
        self._noted: list[_Noted] = []

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self._parts)

    def add(
        self, table: pa.Table, roles: Mapping[str, Role], matured: Matured, sampled: Sampled
    ) -> None:
        if table is not self._table:
            self.pack()
            self._table = table
            self._columns = list(_segmentable(roles))
        rows = sampled.rows
        if len(rows):
            self._noted.append(
                _Noted(rows, matured.windows[rows], matured.targets[rows], *sampled[1:])
            )

    def pack(self) -> None:
        if self._table is not None and self._noted:
            noted = _Noted._make(map(np.concatenate, zip(*self._noted, strict=True)))
            columns = {name: column_or_nulls(self._table, name) for name in self._columns}
            own = {
                _WINDOW: noted.windows,
                _TARGET: noted.targets,
                _WEIGHT: noted.weights,
                _LOSS: noted.losses,
                _CELL: noted.cells.astype(np.int16),
            }
            taken = {name: column.take(noted.places) for name, column in columns.items()}
            self._parts.append(pa.table(taken | own))
        self._restore()
        if len(self._parts) > _MOST_PARTS:
            self._parts = [concat(self._parts).combine_chunks()]

    def forget(self, before: int) -> None:
        """Drop the rows of earlier windows. Those that were only noted are never copied."""
        self._parts = list(filter(len, (_rows_since(before, part) for part in self._parts)))
        self._noted = [
            noted if is_kept.all() else _Noted._make(array[is_kept] for array in noted)
            for noted in self._noted
            if (is_kept := noted.windows >= before).any()
        ]
        rows = sum(map(len, self._parts)) + sum(len(noted.places) for noted in self._noted)
        if rows > _MOST_ROWS and (table := self._whole()) is not None:
            self._parts = [table.take(np.arange(rows - _MOST_ROWS, rows))]

    def segments(
        self,
        roles: Mapping[str, Role],
        before: int,
        span: range,
        cell_losses: Floats | None,
        model: JudgedModel,
    ) -> list[Segment]:
        """Where the loss rose most, from the windows since `before` to those in `span`."""
        if (table := self._between(before, span.stop)) is None:
            return []
        earlier = table[_WINDOW].to_numpy() < span.start
        labels = table[_TARGET].to_numpy()
        losses = _losses(table, cell_losses)
        weights = table[_WEIGHT].to_numpy()
        allowances = None
        if model.has_two_classes:
            labels = (labels == model.positive).astype(np.float64)
            allowances = _usual_losses(labels.astype(np.int64), losses, weights * earlier)
        return worst_segments(
            table,
            _segmentable(roles),
            losses,
            weights=weights,
            allowances=allowances,
            labels=labels if model.is_quantity or model.has_two_classes else None,
            before=earlier if earlier.any() else None,
        )

    def shows_rise(self, detector: str, span: range, cell_losses: Floats | None) -> bool:
        """Whether a detector that reads earlier rows, and then those in `span`, sees a rise."""
        if (table := self._whole()) is None:
            return True
        windows = table[_WINDOW].to_numpy()
        losses = _losses(table, cell_losses)
        weights = table[_WEIGHT].to_numpy()
        sides = (windows < span.start, (windows >= span.start) & (windows < span.stop))
        if not all(side.any() for side in sides):
            return True
        rng = np.random.default_rng(0)
        usual, later = (
            rng.choice(losses[side], min(round(total), 2 * ROWS), p=weights[side] / total)
            for side in sides
            for total in [weights[side].sum()]
        )
        rows = np.concatenate([usual, later])
        if detector == "ddm":  # a mistake is a row among the worst tenth of the earlier ones
            values = rows > np.quantile(usual, 0.9)
        else:
            values = np.clip((rows - usual.mean()) / (usual.std() + 1e-12), -20, 20)
        return bool((_detector(detector, len(usual)).update(values) >= len(usual)).any())

    def _between(self, first: int, stop: int) -> pa.Table | None:
        if (table := self._whole()) is None:
            return None
        windows = table[_WINDOW].to_numpy()
        return table.filter((windows >= first) & (windows < stop))

    def _whole(self) -> pa.Table | None:
        self.pack()
        return concat(self._parts) if self._parts else None


def _rows_since(window: int, table: pa.Table) -> pa.Table:
    is_kept = table[_WINDOW].to_numpy() >= window
    dropped = len(table) - np.count_nonzero(is_kept)
    return table[dropped:] if is_kept[dropped:].all() else table.filter(is_kept)


def _segmentable(roles: Mapping[str, Role]) -> dict[str, Role]:
    plain = (item for item in roles.items() if item[1] in (Role.CATEGORY, Role.NUMBER))
    return dict(islice(plain, _MOST_COLUMNS))


def _losses(table: pa.Table, cell_losses: Floats | None) -> Floats:
    return table[_LOSS].to_numpy() if cell_losses is None else cell_losses[table[_CELL].to_numpy()]


def _usual_losses(classes: Integers, losses: Floats, weights: Floats) -> Floats:
    """For each row, the weighted mean loss of its class."""
    totals, rows = (np.bincount(classes, terms) for terms in (weights * losses, weights))
    return (totals / np.maximum(rows, 1))[classes]


def _detector(name: str, usual_rows: int) -> Detector:
    """Each is set to find a lasting rise of a tenth of a standard deviation."""
    match name:
        case "ddm":
            return DDM(warm_up=usual_rows // 2)
        case "page-hinkley":
            return PageHinkley(0.05, 80, warm_up=usual_rows, direction="up")
        case "cusum":
            return CUSUM(0.05, 80, warm_up=max(usual_rows, 2), direction="up")
    return ADWIN(direction="up")
