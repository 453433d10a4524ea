"""What a loop is made from, once the start of its stream has come."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from eddyline.base.columns import column_or_nulls, match_column
from eddyline.base.errors import log
from eddyline.base.options import Policy, Watching
from eddyline.drift.calendar import Calendar
from eddyline.drift.monitor import DriftMonitor
from eddyline.drift.profiles.layout import Unwatched
from eddyline.drift.profiles.series import Profiles
from eddyline.features.view import ColumnView
from eddyline.loop.clock import microseconds
from eddyline.loop.labels.join import LabelJoin
from eddyline.loop.labels.matching import LabelMatcher
from eddyline.loop.loop import SERVED_ID, SERVED_SCORES, Loop
from eddyline.loop.validator import ProgressiveValidator
from eddyline.models.first_rows import sample_of
from eddyline.models.model import Model
from eddyline.runtime.warm_up import WarmUp

#: A new model whose labels come apart waits for this many, to tell what kind of label it has.
_TELLING_LABELS = 256


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    """Each draft of the loop is made from the same one. `Loop` describes most of its fields."""

    model: Model
    watching: Watching
    policy: Policy | None
    #: Sets a copy of the model on the stream that begins with a sample.
    validate: Callable[[Model, pa.Table], ProgressiveValidator] = ProgressiveValidator
    #: Is given each new loop, before any row.
    prepare: Callable[[Loop], None] | None = None
    reference: Profiles | None = None
    score: str | None = "score"
    matcher: LabelMatcher | None = None
    join: LabelJoin | None = None
    #: Columns that the model doesn't read, but that are in use; and those that predictions copy.
    also: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()

    def can_settle(self, warm_up: WarmUp) -> bool:
        """Whether the stream's start now shows all that a loop is settled on."""
        if warm_up.events is None or not (warm_up.has_sample or warm_up.is_full):
            return False
        if warm_up.is_full:
            return True
        if time := self.model.reading.time:
            times = microseconds(column_or_nulls(warm_up.events, time))
            if Calendar.needs_more(times, self.watching, timed=True):
                return False
        if self.model.settled or not self.join or not self.join.id or self.join.timeout:
            return True
        rows = self.join.labelled_sample(warm_up.events, warm_up.labels)
        return len(rows) - rows[str(self.model.labels.label)].null_count >= _TELLING_LABELS

    def build(self, warm_up: WarmUp) -> Loop:
        """A loop that has seen nothing yet."""
        assert warm_up.events is not None
        own = [name for name in warm_up.events.schema.names if name[:1] != "\0"]
        rows = warm_up.events.select(own)
        if self.join:
            rows = self.join.labelled_sample(rows, warm_up.labels)
        validator = self.validate((warm_up.first_model or self.model).copy(), sample_of(rows))
        loop = Loop(
            validator,
            rows,
            self.watching,
            self.policy,
            reference=self.reference,
            score=self.score,
            matcher=copy.deepcopy(self.matcher),
        )
        if self.prepare:
            self.prepare(loop)
        announce(loop.watch)
        return loop

    def in_use(self, batch: ColumnView, model: Model | None = None) -> ColumnView:
        """The batch without the columns that nothing reads, which must never be stored."""
        names = batch.table.schema.names
        added = self.join.added_columns if self.join else []
        others = (*self.also, *self.keep, *added, self.model.labels.id, SERVED_ID, SERVED_SCORES)
        wanted = {match_column(name, names) for name in others if name}
        wanted.update((model or self.model).stored_columns(names))
        return batch.select(name for name in names if name in wanted)


def announce(watch: DriftMonitor) -> None:
    log.info(f"Watching {watch.calendar.describe()}.")
    for reason in (Unwatched.TIME_DERIVED, Unwatched.COUNTER):  # the roles tell of the others
        if columns := [name for name, why in watch.unwatched.items() if why == reason]:
            log.info(f"Not watched, since {reason}: {', '.join(columns)}.")
