"""`profile`: a stream's windows, summarised for `monitor`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa

from eddyline.base.errors import log
from eddyline.base.files import PathLike, require_not_input
from eddyline.base.options import Watching
from eddyline.cluster.team import Cluster
from eddyline.cluster.windows import PartWindows, drop_strays, number_rows
from eddyline.commands.results import Result
from eddyline.commands.scored_data import ScoredData
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles import Profiles
from eddyline.features.roles import SETTLE_ROWS
from eddyline.loop.course import Course, with_sample_first
from eddyline.loop.windows import Windows
from eddyline.models.given_scores import GivenScores
from eddyline.sources import Source


@dataclass(frozen=True)
class ProfileResult(Result):
    profiles: Profiles
    rows: int
    skipped_rows: int

    def _facts(self) -> dict[str, Any]:
        return {**self.profiles.describe(), "rows": self.rows, "skipped_rows": self.skipped_rows}


def profile(
    source: Any,
    *,
    score: str | Iterable[str] = (),
    out: PathLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> ProfileResult:
    """Profile each window of `source`. The arguments are those of `monitor`."""
    cluster, scored = Cluster(workers, scheduler), ScoredData(source, score, seed, options)
    rows = scored.data.source
    require_not_input(out, rows.paths)
    shared = scored.data.is_shared_by(cluster)
    profiles = shared_profiles(scored, cluster) if shared else _profiles(scored)
    if left_out := rows.rows - profiles.rows:
        log.warning(
            f"Not profiled, for coming late or for a date far from the rest: {left_out:,} rows."
        )
    if out is not None:
        profiles.save(out)
        log.info(f"Saved the profiles as {out}.")
    return ProfileResult(profiles, rows.rows, rows.skipped_rows)


def shared_profiles(scored: ScoredData, cluster: Cluster) -> Profiles:
    course, blank = _settle(scored, scored.sample())
    with cluster.team(scored.data.source, "Profiling") as team:
        if not blank.calendar.timed:
            number_rows(team)
        profiles = team.fold(partial(_profile_part, scored, course, blank), Profiles.merge)
    drop_strays(profiles)
    return profiles


def _profiles(scored: ScoredData) -> Profiles:
    tables = with_sample_first(scored.batches("Profiling"))
    course, profiles = _settle(scored, first := next(tables))
    _fill(profiles, Windows(profiles.calendar), course, chain([first], tables), 0)
    return profiles


def _profile_part(scored: ScoredData, course: Course, profiles: Profiles, part: Source) -> Profiles:
    scored.data.source, calendar = part, profiles.calendar
    tables = scored.batches("Profiling")
    if (first := next(tables, None)) is not None:
        # Files needn't be given in order of time, and a merge keeps the earliest beginning.
        times = course.clock.event_times(first.slice(0, SETTLE_ROWS), part.first_row)
        origin = Calendar.settle(times, Watching(), timed=calendar.timed).origin
        profiles.calendar = replace(calendar, origin=min(origin, calendar.origin))
        _fill(profiles, PartWindows(calendar), course, chain([first], tables), part.first_row)
    return profiles


def _settle(scored: ScoredData, first: pa.Table) -> tuple[Course, Profiles]:
    """The course that reads times and scores, and profiles of no rows yet."""
    course = scored.course(sample := first.slice(0, SETTLE_ROWS))
    encoder, learner = course.model.fit.encoder, course.model.learner
    times = course.clock.event_times(sample, 0)
    calendar = Calendar.settle(
        times, scored.watching, timed=bool(encoder.time), timezone=encoder.timezone
    )
    profiles = Profiles(
        encoder.roles,
        calendar,
        scored.watching,
        sample,
        times=times,
        columns=encoder.columns,
        reserved=encoder.reserved,
        score=scored.score_name,
        seed=encoder.seed,
    )
    profiles.redaction = course.model.redaction
    profiles.layout.classes = learner.classes.names() if learner.task == "classify" else []
    return course, profiles


def _fill(
    profiles: Profiles, windows: Windows, course: Course, tables: Iterable[pa.Table], row: int
) -> None:
    learner = course.model.learner
    assert isinstance(learner, GivenScores)
    for table in tables:
        observed, scores = profiles.prepare(table), learner.read(table) if learner.columns else None
        for window, start, stop, closes, stray in windows.cut(course.clock.event_times(table, row)):
            if not stray:
                profiles.update(
                    observed, start, stop, None if scores is None else scores[start:stop]
                )
            if closes:
                profiles.close(window)
        row += len(table)
    profiles.close(windows.open or 0)
