"""The report of `run`, `demo` and `monitor`."""

from functools import partial
from typing import Any, NamedTuple

from eddyline.base.files import PathLike
from eddyline.base.units import counted, format_bytes
from eddyline.loop.record import Record
from eddyline.report import wording
from eddyline.report.incidents import panels
from eddyline.report.main_chart import main_chart
from eddyline.report.model_charts import calibration_chart
from eddyline.report.page import number, render_page, write_page
from eddyline.report.signal_charts import heat_map, strength_chart
from eddyline.report.timeline import Timeline, moment, period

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


def render_live(record: Record | None, status: dict[str, Any]) -> str:
    """A service's page, given its `/status`. There is no record until its watch has begun."""
    if record is None:
        return render_page("waiting.html", status=status)
    return render_page("run.html", **_context(record) | {"status": status})


def _context(record: Record) -> dict[str, Any]:
    timeline = Timeline(record.windows, record.calendar)
    columns = timeline.columns[:MOST_COLUMNS]
    calibration = record.calibration
    calibrated = calibration is not None and len(calibration.rows) > 1
    urgent = filter(wording.needs_action, reversed(record.incidents))
    unwatched = record.unwatched | dict.fromkeys(record.muted, "muted")
    return {
        "record": record,
        "status": None,
        "wording": wording,
        "moment": partial(moment, calendar=record.calendar),
        "period": partial(period, calendar=record.calendar),
        "urgent": sorted(urgent, key=lambda incident: incident.status != "confirmed"),
        "tiles": [*_score_tiles(record), *_watch_tiles(record)],
        "notes": _notes(record),
        "timeline": timeline,
        "main": main_chart(record, timeline) if timeline.size else None,
        "panels": panels(record),
        "heat_map": heat_map(timeline, columns) if columns else None,
        "signals": [(column, strength_chart(timeline, [column], 120)) for column in columns],
        "columns": _column_verdicts(record),
        "versions": _versions(record),
        "unwatched": [{"column": name, "why": why} for name, why in unwatched.items()],
        "calibration": calibration and calibrated and calibration_chart(calibration, record.task),
        "model": record.model or {},
    }


def _score_tiles(record: Record) -> list[Tile]:
    scores = record.progressive
    tiles = []
    for key, name, rival in (("log_loss", "Log loss", "base rate"), ("rmse", "RMSE", "the mean")):
        if scores.get(key) is not None:
            remark = f"{rival}: {number(scores[f'baseline_{key}'])}"
            tiles.append(Tile(name, number(scores[key]), remark))
    if (auc := scores.get("auc")) is not None:
        precision = number(scores["average_precision"])
        tiles.append(Tile("AUC", number(auc), f"avg. precision: {precision}"))
    elif (error := scores.get("error")) is not None:
        tiles.append(Tile("Error", f"{error:.1%}", "of labelled rows"))
    elif (error := scores.get("mae")) is not None:
        tiles.append(Tile("Mean absolute error", number(error), ""))
    return tiles


def _watch_tiles(record: Record) -> list[Tile]:
    counts = record.window_counts()
    unended = sum(incident.end is None for incident in record.incidents)
    tiles = [Tile("Incidents", number(len(record.incidents)), f"{unended:,} still open")]
    if record.model:
        promoted = sum(trial.outcome == "promoted" for trial in record.trials)
        tiles.append(Tile("Retrains", number(promoted), f"policy: {record.policy}"))
        tiles.append(Tile("Model", format_bytes(record.model["bytes"]), record.model["kind"]))
    else:
        compared = f"of {counts['compared']:,} compared"
        tiles.append(Tile("Windows in alarm", number(counts["alarm"]), compared))
    return [*tiles, Tile("Rows", number(record.rows), f"in {counted(counts['total'], 'window')}")]


def _column_verdicts(record: Record) -> list[dict[str, Any]]:
    """For a comparison of two tables. Over many windows, the heat map says more."""
    if record.window_counts()["compared"] != 1:
        return []
    return [
        {"column": each.column, "verdict": each.verdict, "how": each.reason or "", "PSI": each.psi}
        for each in record.columns
    ]


def _versions(record: Record) -> list[dict[str, Any]]:
    """The latest first. One version alone says nothing."""
    rows = [
        {
            "version": version["number"],
            "from": moment(version["start"], record.calendar),
            "saved because": version["reason"],
            "rows learned": version["rows"],
            "loss in use": version["loss"],
        }
        for version in reversed(record.versions)
    ]
    return rows if len(rows) > 1 else []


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
        "Dropped by the topic before they were read": record.lost_messages,
        "Skipped, since they couldn't be read": record.skipped_rows,
        "Not watched, for coming after their window closed": record.late_rows,
        "Not watched, for a date far from the rest": record.stray_rows,
    }
    return notes + [f"{why}: {counted(rows, 'row')}." for why, rows in left_out.items() if rows]
