"""A service's folder from format version 1, whose journal held the checkpoint and all that waited.

The new checkpoint is written first, and the journal's tables are then changed in one transaction.
So a process that is killed on the way leaves a folder that is upgraded again.
"""

import json
from contextlib import closing
from pathlib import Path

import numpy as np

from eddyline.base.summary import from_bytes
from eddyline.features.view import ColumnView
from eddyline.loop.events import Events, matrix_of
from eddyline.loop.loop import SERVED_ID, SERVED_SCORES, Loop
from eddyline.models.learner import Schedule
from eddyline.models.pipeline import Pipeline
from eddyline.runtime.checkpoint import Checkpoint
from eddyline.service.entries import event_table
from eddyline.service.journal import AT_ONCE, TABLES, LoggedEvent, connect

_UNLEARNED = """
select number, served, time, "values", substr(answer, 1, ?) from events
where number < ? and coalesce(due, served + ?) >= ? and (due is null or (due, number) > (?, ?))
order by number
"""
_MOVE = """
insert into log select number, served, time, "values", substr(answer, 1, {score_bytes})
    from events where number >= {taken};
insert into waiting select number, id, served, label_of(target), coalesce(due, served + {wait})
    from events;
drop table events;
drop table checkpoint;
"""


def earlier_checkpoint(path: Path) -> Checkpoint | None:
    """The checkpoint in a version 1 journal, or None if there is no such journal."""
    if not path.exists():
        return None
    with closing(connect(path)) as journal:
        if not journal.execute("select 1 from sqlite_master where name = 'checkpoint'").fetchone():
            return None
        saved = journal.execute("select state from checkpoint").fetchone()
    return from_bytes(saved[0], str(path)) if saved else None


def take_waiting_events(path: Path, state: Checkpoint, wait: int, folder: Path) -> None:
    """Give the loop the events that it has watched, and whose labels it hasn't learned."""
    loop = state.loop
    served = state.served
    if loop is None or served is None:
        return
    turn = served.label_turn
    score_bytes = 8 * loop.model.learner.outputs
    with closing(connect(path)) as journal:
        found = journal.execute(_UNLEARNED, (score_bytes, state.rows, wait, turn[0], *turn))
        while events := list(map(LoggedEvent._make, found.fetchmany(16 * AT_ONCE))):
            _await_labels(loop, events, state.rows, folder)


def upgrade_tables(path: Path, state: Checkpoint, pipeline: Pipeline, wait: int) -> None:
    learner = pipeline.learner

    def label_of(target: float | None) -> str | None:
        if target is None:
            return None
        return json.dumps(
            target if learner.task == "regress" else learner.classes.labels[int(target)]
        )

    move = _MOVE.format(score_bytes=8 * learner.outputs, taken=state.rows, wait=wait)
    with closing(connect(path)) as journal:
        journal.create_function("label_of", 1, label_of)
        journal.executescript(f"begin; {TABLES} {move} commit;")


def _await_labels(loop: Loop, logged: list[LoggedEvent], taken: int, folder: Path) -> None:
    clock = loop.clock
    pipeline = loop.model.pipeline
    matcher = loop.matcher
    assert matcher is not None
    table = event_table(logged, clock.time)
    view = ColumnView(table.drop_columns([SERVED_ID, SERVED_SCORES]))
    numbers = np.array([event.number for event in logged]) + clock.rows - taken
    times = (
        np.minimum(clock.event_times(table, 0), clock.now) if clock.time else numbers - clock.offset
    )
    targets, weights, _ = supervision = pipeline.supervision(view.table)
    predicting = Schedule.predicting(0, len(logged))
    events = Events.of(
        view,
        numbers=numbers,
        times=times,
        dues=times,
        targets=targets,
        weights=weights,
        windows=loop.watch.calendar.window_of(times),
        scores=matrix_of(table[SERVED_SCORES]),
        baseline=loop.trainer.base_rate.step(supervision, predicting, pipeline.learner.outputs),
    )
    events = matcher.expect(events, table[SERVED_ID], clock, pipeline)
    loop.trainer.waiting.put(events.take(events.in_due_order(events.keys > 0)), folder)
