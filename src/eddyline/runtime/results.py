"""What people read in a folder: the incidents, the windows, the models and the report."""

import json
from contextlib import closing
from dataclasses import replace
from typing import Any

import pyarrow.parquet as pq

from eddyline.base.json_values import as_json
from eddyline.base.options import Running
from eddyline.loop.findings import record_of
from eddyline.loop.loop import Loop
from eddyline.loop.record import Record
from eddyline.runtime.checkpoint import Checkpoint
from eddyline.runtime.ownership import MODEL, REPLACED, REPORT, VERSIONS, WAITING, WINDOWS
from eddyline.runtime.run_folder import RunFolder
from eddyline.runtime.sinks.sinks import Sinks
from eddyline.runtime.sinks.version_index import version_facts

#: Parquet's writer takes memory for a whole group of rows.
_WINDOWS_AT_ONCE = 4096


def full_record(state: Checkpoint, loop: Loop, top: int = 10) -> Record:
    """What the loop has found, with what its checkpoint knows of the source."""
    skipped = state.events.skipped_rows
    record = record_of(
        loop, state.source, state.rows, skipped_rows=skipped, top=top, kept_from=state.kept_from
    )
    listed = version_facts(loop.versions, record.windows, lambda time: time, [])
    versions = zip(listed, loop.versions.kept, strict=True)
    return replace(
        record,
        changes=json.loads(state.changes),
        lost_messages=sum(position.lost for position in state.positions.values()),
        versions=[facts | {"rows": version.rows} for facts, version in versions],
    )


def tell(
    folder: RunFolder, sinks: Sinks, record: Record, loop: Loop | None, *, aloud: bool
) -> None:
    """Pass on the incidents that have changed, and list them and the versions in the folder."""
    incidents: list[dict[str, Any]] = as_json(list(map(record.incident_facts, record.incidents)))
    sinks.tell(incidents, record.source, aloud=aloud)
    if folder.lasting:
        folder.write_incidents(incidents)
        if loop and loop.retraining:
            folder.write_versions(loop.versions, record.windows, record.when)


def write_results(
    folder: RunFolder, sinks: Sinks, record: Record, loop: Loop | None, *, aloud: bool
) -> None:
    tell(folder, sinks, record, loop, aloud=aloud)
    if not folder.lasting:
        return
    if loop and loop.retraining:
        folder.write_summary(MODEL, loop.validator.champion())
        if replaced := loop.retraining.replaced:
            folder.write_summary(REPLACED, loop.model.with_pipeline(replaced))
        else:
            folder.remove(REPLACED)
    with folder.writing(WINDOWS) as draft:
        pq.write_table(record.dated_windows(), draft, row_group_size=_WINDOWS_AT_ONCE)
    if folder.command != "serve":  # which draws it when asked
        from eddyline.report.run import write_run

        with folder.writing(REPORT) as draft:
            write_run(record, draft)
    folder.catch_up()


def refresh(folder: RunFolder) -> bool:
    """Carry out the decisions that wait in an idle folder, and write its results again.

    Returns False if the folder has no settled loop, so that they wait for its next command.
    """
    state = folder.checkpoint()
    if state is None or (loop := state.loop) is None:
        return False
    loop.versions.folder = folder.path / VERSIONS
    if state.decisions.apply(folder, loop):
        loop.versions.write()
        folder.save(state)
    if state.served is None:
        files = state.waiting_files
        loop.finish(folder.path / WAITING)
        loop.trainer.waiting.sweep(folder.path / WAITING, files)
        state.decisions.preview(folder, loop)
    record = full_record(state, loop)
    with closing(Sinks(Running(), folder)) as sinks:
        write_results(folder, sinks, record, loop, aloud=False)
    return True
