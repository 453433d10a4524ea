"""The report of `run`, `demo` and `monitor`."""

from functools import partial
from typing import Any, NamedTuple

from eddyline.base.files import PathLike
from eddyline.base.units import counted, format_bytes
from eddyline.loop.record import Record
from eddyline.report.course_chart import course_chart
from eddyline.report.incidents import panels
from eddyline.report.model_charts import calibration_chart
from eddyline.report.page import number, render_page, write_page
from eddyline.report.signal_charts import heat_map, strength_chart
from eddyline.report.timeline import Timeline, moment
from eddyline.report.wording import Vocabulary, health

#: The charts of signals show the columns that alarmed most.
MOST_COLUMNS = 24


class Tile(NamedTuple):
    name: str
    figure: str
    remark: str


def render_run(record: Record) -> str:
    return render_page("run.html", **_context(record))


def write_run(record: Record, path: PathLike) -> None:
    write_page(path, "run.html", **_context(record))


def _context(record: Record) -> dict[str, Any]:
    timeline, calibration = Timeline(record.windows, record.calendar), record.calibration
    columns = timeline.columns[:MOST_COLUMNS]
    calibrated = calibration is not None and len(calibration.rows) > 1
    return {
        "record": record,
        "moment": partial(moment, calendar=record.calendar),
        "health": health(record),
        "tiles": _tiles(record),
        "notes": _notes(record),
        "timeline": timeline,
        "course": course_chart(record, timeline) if timeline.size else None,
        "panels": panels(record),
        "heat_map": heat_map(timeline, columns) if columns else None,
        "signals": [(column, strength_chart(timeline, [column], 120)) for column in columns],
        "calibration": calibration and calibrated and calibration_chart(calibration, record.task),
        "model": record.model or {},
    }


def _tiles(record: Record) -> list[Tile]:
    terms, scores, counts = Vocabulary.of(record), record.progressive, record.window_counts()
    tiles = []
    if scores.get(terms.key) is not None:
        rival = f"{terms.rival}: {number(scores[f'baseline_{terms.key}'])}"
        tiles.append(Tile(terms.loss_title, number(scores[terms.key]), rival))
    if (auc := scores.get("auc")) is not None:
        precision = number(scores["average_precision"])
        tiles.append(Tile("AUC", number(auc), f"avg. precision: {precision}"))
    elif (error := scores.get("error")) is not None:
        tiles.append(Tile("Error", f"{error:.1%}", "of labelled rows"))
    elif (error := scores.get("mae")) is not None:
        tiles.append(Tile("Mean absolute error", number(error), ""))
    confirmed = sum(incident.status == "confirmed" for incident in record.incidents)
    unended = sum(incident.end is None for incident in record.incidents)
    remark = f"{confirmed:,} raised the loss" if record.labelled_rows else f"{unended:,} still open"
    tiles.append(Tile("Incidents", number(len(record.incidents)), remark))
    if record.model:
        promoted = sum(trial.outcome == "promoted" for trial in record.trials)
        tiles.append(Tile("Retrains", number(promoted), f"policy: {record.policy}"))
        tiles.append(Tile("Model", format_bytes(record.model["bytes"]), record.model["kind"]))
    else:
        compared = f"of {counts['compared']:,} compared"
        tiles.append(Tile("Windows in alarm", number(counts["alarm"]), compared))
    return [*tiles, Tile("Rows", number(record.rows), f"in {counts['total']:,} windows")]


def _notes(record: Record) -> list[str]:
    notes = []
    if record.immediate_labels and record.labelled_rows:
        notes.append(
            "Each label was taken as known right after its event. If labels really come later, "
            "these results are too good: give --label-delay or --label-time."
        )
    if record.kept_from is not None:
        kept_from = moment(record.kept_from, record.calendar)
        notes.append(f"Windows and incidents that had ended by {kept_from} are no longer kept.")
    left_out = {
        "Skipped, since they couldn't be read": record.skipped_rows,
        "Not watched, for coming after their window closed": record.late_rows,
        "Not watched, for a date far from the rest": record.stray_rows,
    }
    return notes + [f"{why}: {counted(rows, 'row')}." for why, rows in left_out.items() if rows]
