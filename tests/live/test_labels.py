"""Labels as a stream of their own: from daily files, beside a pipe, and from a topic."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import eddyline
from eddyline.base.summary import load
from eddyline.loop.labels import pending
from eddyline.loop.loop import Loop
from tests.live.runs import SMALL, piped, results, visits, write

VISITS = visits()
EVENTS = VISITS.drop_columns("bought")
#: Each comes two hours, or 600 events, after its own.
LABELS = VISITS.select(["id", "bought"]).append_column("at", pc.add(VISITS["at"], 7200))
PURCHASES = LABELS.filter(pc.equal(LABELS["bought"], 1)).drop_columns("bought")
OPTIONS = SMALL | {"id": "id", "label_delay": None}

pytestmark = pytest.mark.usefixtures("no_report")


def watched(out):
    _, predictions, *rest = results(out)
    return predictions["probability"], rest


def by_time(table, start, stop):
    first, last = (VISITS["at"][0].as_py() + 12 * row for row in (start, stop))
    return table.filter((pc.field("at") >= first) & (pc.field("at") < last))


@pytest.mark.parametrize(("labels", "timeout"), [(LABELS, None), (PURCHASES, "3h")])
def test_a_daily_job_takes_each_row_once_and_needs_no_old_file(
    tmp_path, out, monkeypatch, labels, timeout
):
    options = OPTIONS | {"label_timeout": timeout}
    whole = eddyline.run(EVENTS, labels=labels, out=tmp_path / "whole", **options)
    monkeypatch.setattr(pending, "IN_MEMORY", 1000)
    taken, take = [], Loop.take
    monkeypatch.setattr(
        Loop,
        "take",
        lambda loop, table, *rest: taken.append(len(table)) or take(loop, table, *rest),
    )
    for day, rows in enumerate([(0, 5000), (5000, 5300), (5300, 9000), (9000, 13_000)]):
        files = [
            write(by_time(table, *rows), tmp_path / f"{name}{day}.csv")
            for name, table in (("events", EVENTS), ("labels", labels))
        ]
        result = eddyline.run(files[0], labels=files[1], out=out, **options)
        for file in files:
            file.unlink()
    assert sum(taken) == len(EVENTS)
    assert watched(out) == watched(tmp_path / "whole")
    assert result.label_counts == whole.label_counts
    assert result.progressive == pytest.approx(whole.progressive)


def test_a_run_and_one_pass_agree_on_a_timeout():
    late = pc.add(PURCHASES["at"], np.arange(len(PURCHASES)) % 7 * 1000)
    purchases = PURCHASES.set_column(1, "at", late)
    options = {"label": "bought", "time": "at", "id": "id", "label_timeout": "3h", "budget": "16KB"}
    learned = eddyline.learn(EVENTS[:5000], labels=purchases, **options)
    ran = eddyline.run(EVENTS[:5000], labels=purchases, **options)
    assert ran.label_counts == learned.label_counts and ran.label_counts.late
    assert ran.progressive == pytest.approx(learned.progressive)


def test_labels_alone_may_come_and_their_file_may_grow(tmp_path, out):
    events = write(EVENTS[:6000], tmp_path / "events.csv")
    for rows in (0, 3000, 3000, 6000):
        labels = write(LABELS[:rows].drop_columns("at"), tmp_path / "labels.csv")
        result = eddyline.run(events, labels=labels, out=out, **OPTIONS)
        counts = result.label_counts
        assert (result.record.labelled_rows, counts.matched, counts.orphan) == (rows, rows, 0)


def test_a_label_that_comes_a_day_before_its_event_is_kept(tmp_path, out):
    eddyline.run(EVENTS[:5000], labels=write(LABELS[:5100], tmp_path / "a.csv"), out=out, **OPTIONS)
    later = write(LABELS[5100:6000], tmp_path / "b.csv")
    counts = eddyline.run(EVENTS[5000:6000], labels=later, out=out, **OPTIONS).label_counts
    assert (counts.matched, counts.orphan) == (6000, 0)


def test_an_event_is_let_go_after_its_wait(out):
    eddyline.run(EVENTS, labels=LABELS[:5000], out=out, wait="5h", **OPTIONS)
    assert load(out / "checkpoint.eddy").describe()["waiting_labels"] == 5 * 300 + 1


def test_a_pipe_may_hold_its_own_positives_and_time_out_the_rest(out):
    bought = pc.if_else(pc.equal(VISITS["bought"], 1), "yes", pa.scalar(None, pa.string()))
    events = EVENTS.append_column("bought", bought)[:5000]
    options = SMALL | {"label_delay": None, "label_timeout": "3h"}
    live = piped(events, out, **options)
    assert live.progressive == pytest.approx(eddyline.run(events, **options).progressive)
    assert live.label_counts.undecided == 900 and live.label_counts.timed_out > 1500
