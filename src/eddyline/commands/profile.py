"""`profile`: a stream's windows, summarised for `monitor`."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pyarrow as pa

from eddyline.base.errors import log
from eddyline.base.files import SUMMARY_FILE, PathLike, require_replaceable
from eddyline.base.units import counted
from eddyline.cluster.team import Cluster
from eddyline.cluster.windows import profile_parts
from eddyline.commands.results import Result
from eddyline.commands.scored_data import ScoredData
from eddyline.drift.profiles.series import Profiles
from eddyline.loop.clock import Clock
from eddyline.loop.profiling import fill, infer_profiler
from eddyline.loop.validator import with_sample_first
from eddyline.loop.windows import Windows
from eddyline.models.first_rows import sample_of
from eddyline.models.given_scores import GivenScores
from eddyline.sources.kafka.stored import as_stored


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
    kafka_config: str | None = None,
    **options: Any,
) -> ProfileResult:
    """Profile each window of `source`. The arguments are those of `monitor`."""
    cluster = Cluster(workers, scheduler)
    scored = ScoredData(as_stored(source, kafka_config), score, seed, options)
    rows = scored.data.source
    require_replaceable(out, SUMMARY_FILE, rows.paths)
    shared = scored.data.is_shared_by(cluster)
    profiles = shared_profiles(scored, cluster) if shared else _profiles(scored)
    if left_out := rows.rows - profiles.rows:
        log.warning(
            f"Not profiled, for being late or far from the rest: {counted(left_out, 'row')}."
        )
    if out is not None:
        profiles.save(out)
        log.info(f"Saved the profiles as {out}.")
    return ProfileResult(profiles, rows.rows, rows.skipped_rows)


def shared_profiles(scored: ScoredData, cluster: Cluster) -> Profiles:
    clock, given, blank = _settle(scored, scored.sample())
    with cluster.team(scored.data.source, "Profiling") as team:
        return profile_parts(team, blank, scored.batches_of, clock, given)


def _profiles(scored: ScoredData) -> Profiles:
    tables = with_sample_first(scored.batches("Profiling"))
    clock, given, profiles = _settle(scored, first := next(tables))
    fill(profiles, Windows(profiles.calendar), chain([first], tables), clock, given)
    return profiles


def _settle(scored: ScoredData, first: pa.Table) -> tuple[Clock, GivenScores, Profiles]:
    """What reads times, what reads scores, and profiles of no rows yet."""
    validator = scored.course(sample := sample_of(first))
    learner = validator.model.learner
    assert isinstance(learner, GivenScores)
    calendar, profiler = infer_profiler(validator, sample, scored.watching, scored.score_name)
    profiles = Profiles(profiler, calendar)
    profiles.redaction = validator.model.redaction
    profiles.layout.classes = learner.classes.names() if learner.task == "classify" else []
    return validator.clock, learner, profiles
