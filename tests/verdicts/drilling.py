"""Playing drills to the loop and marking them, for the tests and the benchmark."""

from collections import Counter
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

import eddyline
from eddyline.commands.scored_data import ScoredData
from eddyline.insights.rehearsal.drills import PACES
from eddyline.loop.loop import Loop
from eddyline.service.service import Service
from eddyline.service.settings import ServiceSettings


def played(drill):
    """The health at the end of each step of `monitor` on one stream, and the incidents."""
    tables = drill.tables()
    whole = pa.concat_tables(tables).combine_chunks()
    scored = ScoredData(whole, drill.scores, 0, {"time": "time", "label": "y"})
    # A month's rows share one time, so it takes several months to show their rhythm.
    sample = whole[: 5 * len(tables[0]) if PACES[drill.pace].monthly else 4096]
    loop = Loop(scored.course(sample), sample, scored.watching, None, score=scored.score_name)
    healths = []
    with TemporaryDirectory() as folder:
        # Each batch ends with the next step's first row, which closes the step.
        for start, stop in pairwise([0, *(np.cumsum(list(map(len, tables))) + 1)]):
            loop.take(whole[start:stop], Path(folder))
            healths.append(loop.performance.health().state)
        loop.finish(Path(folder))
    return [*healths[:-1], loop.performance.health().state], loop.watch.incidents


def marked(drill):
    """Counts of what was asked of the verdicts, under `(target, "of")`, and of what they missed."""
    healths, incidents = played(drill)
    starts = drill.starts()
    week = 1 if PACES[drill.pace].monthly else 7
    confirmed = [incident for incident in incidents if incident.status == "confirmed"]
    marks = Counter()

    def mark(target, missed, of=1):
        marks[target, "missed"] += missed
        marks[target, "of"] += of

    if drill.fault in ("none", "harmless shift", "dead labels"):
        mark("false confirmation" if drill.fault == "none" else "false blame", bool(confirmed))
    for episode in drill.episodes:
        after_a_week = healths[episode.first + week - 1 : episode.stop]
        if episode.truth in ("harmed", "unknowable"):
            mark("false health", after_a_week.count("healthy"), len(after_a_week))
        if episode.truth == "harmed" and episode.stop < drill.steps:
            own = [i for i in confirmed if i.alarm_at <= starts[episode.stop + week]]
            is_closed = healths[episode.stop + week - 1] != "degraded"
            mark("closed in a week", not (is_closed and all(i.end is not None for i in own)))
        if episode.truth == "dented":
            named = [i.segments[0].name for i in confirmed if i.segments]
            mark("segment named", "country = BR" not in named)
    if drill.fault in ("lasting harm", "two in a row", "dead labels"):
        found = confirmed
        if drill.fault == "dead labels":
            found = [i for i in incidents if i.signals[0].statistic == "missing_labels"]
        mark("one incident", len(found) != len(drill.episodes) or found[-1].end is not None)
    return marks


def by_every_route(drill, folder, together=1):
    """What one file, a file for every `together` steps, and the service make of a frozen model.

    The service takes only Eddyline's own models, so one is learned from another seed's first steps.
    """
    tables = [table.drop_columns(drill.scores) for table in drill.tables()]
    earlier = type(drill)(drill.pace, drill.label, "none", drill.seed + 10**6).tables()
    history = pa.concat_tables(earlier).drop_columns(drill.scores)[:20_000]
    model = eddyline.learn(history, label="y", time="time", budget="64KB", history="none").model
    model.save(folder / "model.eddy")
    options = {"from_": folder / "model.eddy", "policy": "frozen"}
    whole = pa.concat_tables(tables)
    # The service leaves its last window open, so each route is given a row that closes it.
    last = whole[:1].set_column(0, "time", pa.array(drill.starts()[-1:], whole["time"].type))
    tables.append(last)
    records = [eddyline.run(pa.concat_tables(tables), **options).record]
    for first in range(0, len(tables), together):
        part = pa.concat_tables(tables[first : first + together])
        record = eddyline.run(part, out=folder / "daily", **options).record
    records += [record, _served(model, tables, folder / "service")]
    return [_verdicts(record) for record in records]


def _served(model, tables, folder):
    service = Service(model, ServiceSettings.of(model, policy="frozen"), folder)
    service.start()
    try:
        for step, table in enumerate(tables):
            rows = table.set_column(0, "time", table["time"].cast(pa.string())).to_pylist()
            events = [row | {"id": f"{step}-{place}"} for place, row in enumerate(rows)]
            labels = [{"id": event["id"], "label": event.pop("y")} for event in events]
            service.predict(events)
            service.label([label for label in labels if label["label"] is not None])
        while (record := service.record()) is None or record.rows < sum(map(len, tables)):
            assert service.trouble is None
        return record
    finally:
        service.close()


def _verdicts(record):
    incidents = [(i.start, i.alarm_at, i.end, i.status) for i in record.incidents]
    return record.health.state, incidents
