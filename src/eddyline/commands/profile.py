"""`profile`: a stream's windows, summarised for `monitor`."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from eddyline.base.errors import log
from eddyline.base.files import PathLike, require_not_input
from eddyline.commands.results import Result
from eddyline.commands.scored_data import ScoredData
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles import Profiles
from eddyline.features.roles import SETTLE_ROWS
from eddyline.loop.course import with_sample_first
from eddyline.loop.windows import Windows
from eddyline.models.given_scores import GivenScores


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
    **options: Any,
) -> ProfileResult:
    """Profile each window of `source`. The arguments are those of `monitor`."""
    scored = ScoredData(source, score, seed, options)
    require_not_input(out, scored.data.source.paths)
    tables = with_sample_first(scored.batches("Profiling"))
    sample = (first := next(tables)).slice(0, SETTLE_ROWS)
    course = scored.course(sample)
    encoder, learner, clock = course.model.fit.encoder, course.model.learner, course.clock
    assert isinstance(learner, GivenScores)
    times = clock.event_times(sample, 0)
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
        seed=seed,
    )
    profiles.layout.classes = learner.classes.names() if learner.task == "classify" else []
    windows, rows = Windows(calendar), 0
    for table in chain([first], tables):
        observed, scores = profiles.prepare(table), learner.read(table) if scored.scores else None
        for window, start, stop, closes, stray in windows.cut(clock.event_times(table, rows)):
            if not stray:
                profiles.update(
                    observed, start, stop, None if scores is None else scores[start:stop]
                )
            if closes:
                profiles.close(window)
        rows += len(table)
    profiles.close(windows.open or 0)
    if left_out := windows.late + windows.strays:
        log.warning(
            f"Not profiled, for coming late or for a date far from the rest: {left_out:,} rows."
        )
    if out is not None:
        profiles.save(out)
        log.info(f"Saved the profiles as {out}.")
    return ProfileResult(profiles, rows, scored.data.source.skipped_rows)
