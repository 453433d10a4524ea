"""Labels as a stream of their own, matched to events by id. Either may come first."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import as_array, as_text, concat
from eddyline.base.hashing import Hashes, hash_values
from eddyline.base.units import DAY
from eddyline.loop.clock import Clock, is_present, microseconds
from eddyline.loop.events import Events
from eddyline.loop.labels.pending import PendingRows
from eddyline.loop.stream_time import DAWN
from eddyline.models.classes import negative_for
from eddyline.models.pipeline import Pipeline

#: The columns of a table of labels. A missing label says that none will come. One with no time
#: came after `POSITION` of the events that are given with it or, lacking that too, with its own.
ID = "id"
TIME = "time"
LABEL = "label"
POSITION = "position"
#: The time of a label that never came, and a wait that never ends: past the year 9999.
NOT_EVER = 3_000_000 * DAY
#: How many labels are kept for events that haven't come. Past that, the earliest are dropped.
MOST_HELD = 250_000


@dataclass
class LabelCounts:
    #: Events that have a label.
    matched: int = 0
    #: Labels dated before their event, later ones for the same id, and those with no event.
    early: int = 0
    repeated: int = 0
    orphan: int = 0
    #: Labels that came after the timeout, and events that the timeout made negative.
    late: int = 0
    timed_out: int = 0
    #: Events whose timeout hadn't passed when the data ended. None of them is learned.
    undecided: int = 0

    def __str__(self) -> str:
        counts = asdict(self).items()
        return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts if count)


class LabelMatcher:
    """Has each event without a label wait for one, and each label without an event likewise.

    Parameters
    ----------
    id
        The events' column of ids, or None if no label can come apart from its event.
    patience
        How long an event waits, on the stream's clock.
    timeout
        Whether an event is then a negative. Otherwise it is let go.
    """

    id: str | None
    patience: int
    timeout: bool
    counts: LabelCounts
    #: The end of the data is taken as this time: all that is due by then is known.
    known_until: int
    #: Labels whose events haven't come, by `ID`, which is here a key, in order.
    _held: pa.Table | None

    def __init__(self, id: str | None, patience: int, *, timeout: bool = False) -> None:
        self.id = id
        self.patience = patience
        self.timeout = timeout
        self.counts = LabelCounts()
        self.known_until = DAWN
        self._held = None

    @property
    def held(self) -> int:
        return 0 if self._held is None else len(self._held)

    def expect(self, events: Events, ids: pa.Array, clock: Clock, pipeline: Pipeline) -> Events:
        """New events, of which those without a label get a held one, or are set to wait."""
        labelled = ~np.isnan(events.targets)
        dated = events.view.column(clock.label_time) if clock.label_time else pa.nulls(events.size)
        arrived = microseconds(dated)
        labelled &= arrived < NOT_EVER
        deadlines = events.times + max(self.patience, clock.wait)
        late = labelled & (arrived > deadlines) & self.timeout
        self.counts.matched += int(labelled.sum())
        self.counts.late += int(late.sum())
        self._note(np.where(self.timeout, arrived, events.dues)[labelled])
        silent = ~labelled | late
        keys = keys_of(ids)
        negative = _negative(pipeline) if self.timeout else np.nan
        events = events._replace(
            dues=np.where(silent, deadlines, events.dues),
            targets=np.where(silent, negative, events.targets),
            keys=np.where(silent, np.maximum(keys, int(self.timeout)), 0).astype(np.uint64),
        )
        if self._held is not None:
            held = self._held[ID].to_numpy()
            places = np.minimum(held.searchsorted(events.keys), len(held) - 1)
            rows = np.flatnonzero(held[places] == events.keys)
            self._give(events, rows, self._held.take(places[rows]), clock, pipeline)
            self._keep(_without(self._held, places[rows]))
        return events

    def claim(
        self, labels: pa.Table, pending: PendingRows, folder: Path, clock: Clock, pipeline: Pipeline
    ) -> pa.Table:
        """Give labels to the pending rows that wait for them. Returns those that found none."""
        self._note(_arrivals(labels) if self.timeout else np.empty(0, np.int64))
        every = keys_of(labels[ID])
        keys, firsts = _earliest(every, labels)
        found = np.zeros(len(keys), np.bool_)
        for events, places in pending.claim(keys, folder):
            found[places] = True
            self._give(events, np.arange(events.size), labels.take(firsts[places]), clock, pipeline)
            kept = events.in_due_order(~np.isnan(events.targets) | (events.keys > 0))
            pending.put(events.take(kept), folder)
        unmatched = ~np.isin(every, keys[found])
        self.counts.repeated += int((~unmatched).sum() - found.sum())
        return labels.filter(unmatched)

    def hold(self, labels: pa.Table) -> None:
        """Keep labels for events that are yet to come. Until then they count as orphans."""
        keyed = pa.table({ID: keys_of(labels[ID]), TIME: labels[TIME], LABEL: labels[LABEL]})
        every = keyed if self._held is None else concat([self._held, keyed])
        keys = every[ID].to_numpy()
        _, firsts = _earliest(keys, every)
        self.counts.repeated += int((keys > 0).sum()) - len(firsts)
        self.counts.orphan += int((keys == 0).sum())
        self._keep(every.take(firsts))

    def trim(self) -> None:
        if self._held is not None and self.held > MOST_HELD:
            latest = np.argsort(_arrivals(self._held), kind="stable")[-MOST_HELD:]
            dropped = self.held - MOST_HELD
            self._keep(self._held.take(np.sort(latest)))
            self.counts.orphan += dropped

    def _keep(self, held: pa.Table) -> None:
        self.counts.orphan += len(held) - self.held
        self._held = held.combine_chunks() if len(held) else None

    def _give(
        self, events: Events, rows: Integers, labels: pa.Table, clock: Clock, pipeline: Pipeline
    ) -> None:
        """Write a label into each of these rows, unless it came too late."""
        arrived = _arrivals(labels)
        in_time = arrived <= events.dues[rows]
        real = is_present(labels[LABEL])
        self.counts.matched += int(real.sum())
        self.counts.late += int((real & ~in_time).sum())
        self.counts.early += int((real & (arrived < events.times[rows]) & (arrived > DAWN)).sum())
        rows = rows[in_time]
        events.targets[rows] = _targets(as_array(labels[LABEL]), pipeline)[in_time]
        events.dues[rows] = np.maximum(events.times[rows] + clock.wait, arrived[in_time])
        events.keys[rows] = 0
        self._note(events.dues[rows[: 0 if self.timeout else None]])

    def _note(self, times: Integers) -> None:
        self.known_until = int(times.max(initial=self.known_until))


def keys_of(ids: pa.Array | pa.ChunkedArray) -> Hashes:
    """A key for each id, or 0 where it is missing. `7`, `7.0` and `"7"` are one id."""
    values = as_array(ids)
    if values.type == pa.uint64():  # only the service numbers its events so
        return values.to_numpy()
    return hash_values(as_text(values))


def dated(labels: pa.Table, times: Integers) -> pa.Table:
    """Date labels by their positions. `times[n]` is just after the first n events."""
    if POSITION not in labels.schema.names:
        return labels
    positions = labels[POSITION].fill_null(-1).to_numpy()
    given = pc.coalesce(labels[TIME], pa.array(times[positions], mask=positions < 0))
    return labels.set_column(labels.schema.get_field_index(TIME), TIME, given)


def _arrivals(labels: pa.Table) -> Integers:
    return labels[TIME].fill_null(DAWN).to_numpy()


def _earliest(keys: Hashes, labels: pa.Table) -> tuple[Hashes, Integers]:
    """The keys in order, and the row of the label that stands for each."""
    order = np.lexsort((_arrivals(labels), keys))
    order = order[np.diff(keys[order], prepend=np.uint64(0)) > 0]
    return keys[order], order


def _without(table: pa.Table, rows: Integers) -> pa.Table:
    kept = np.ones(len(table), np.bool_)
    kept[rows] = False
    return table.filter(kept) if len(rows) else table


def _targets(values: pa.Array, pipeline: Pipeline) -> Floats:
    """For a label that is a comparison, the values are its outcomes."""
    target = pipeline.target
    assert target is not None
    if target.operator:
        return pipeline.learner.supervision(values).targets
    return pipeline.supervision(pa.table({target.column: values})).targets


def _negative(pipeline: Pipeline) -> float:
    """The target of an event whose label never came."""
    if pipeline.learner.task == "regress":
        return 0.0
    classes = pipeline.learner.classes
    met = [str(classes.labels[index]) for index in classes.order]
    is_flag = all(isinstance(classes.labels[index], bool) for index in classes.order)
    return float(classes.encode([False if is_flag else negative_for(met)])[0])
