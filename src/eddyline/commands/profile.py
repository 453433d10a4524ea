"""`profile`: a stream's windows, summarised for `monitor`."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any, Unpack

import pyarrow as pa

from eddyline.base.columns import concat
from eddyline.base.errors import log
from eddyline.base.files import SUMMARY_FILE, PathLike, require_replaceable
from eddyline.base.options.keywords import ProfileKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.base.units import counted
from eddyline.cluster.team import Cluster
from eddyline.cluster.windows import profile_parts
from eddyline.commands.results import Result
from eddyline.commands.scored_data import ScoredData
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.series import Profiles
from eddyline.loop.clock import Clock, microseconds
from eddyline.loop.profiling import fill, infer_profiler
from eddyline.loop.validator import with_sample_first
from eddyline.loop.windows import Windows
from eddyline.models.first_rows import sample_of
from eddyline.models.given_scores import GivenScores
from eddyline.sources.kafka.stored import as_stored
from eddyline.sources.sizes import SAMPLE_BYTES


@dataclass(frozen=True)
class ProfileResult(Result):
    profiles: Profiles
    rows: int
    skipped_rows: int

    def _facts(self) -> dict[str, Any]:
        return {**self.profiles.describe(), "rows": self.rows, "skipped_rows": self.skipped_rows}


@with_options_shown
def profile(
    source: Any,
    *,
    score: str | Iterable[str] = (),
    out: PathLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    kafka_config: str | None = None,
    **options: Unpack[ProfileKeywords],
) -> ProfileResult:
    """Profile each window of `source`, for `monitor` to watch or to compare with.

    Parameters
    ----------
    source
        Files, a pipe, a Kafka topic as it stands, or a frame.
    score
        The column of another model's predictions, or one for each class.
    out
        The `.eddy` file to save the profiles in.
    seed
        Seeds hashing and sampling.
    workers
        Start so many processes, to profile the rows.
    scheduler
        Have the Dask cluster at this address do that instead.
    kafka_config
        A file of Kafka client settings.

    Examples
    --------
    >>> profile({"price": [10.0, 12.0, 11.0] * 400}, window=500).profiles.rows
    1200
    """
    cluster = Cluster(workers, scheduler)
    scored = ScoredData(as_stored(source, kafka_config), score, seed, dict(options))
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
    first = next(tables)
    time = scored.data.source.time
    # Snapshots of a few dates each show their rhythm only beyond the sample.
    while time and first.nbytes < SAMPLE_BYTES:
        needs_more = Calendar.needs_more(microseconds(first[time]), scored.watching, timed=True)
        if not needs_more or (more := next(tables, None)) is None:
            break
        first = concat([first, more])
    clock, given, profiles = _settle(scored, first)
    fill(profiles, Windows(profiles.calendar), chain([first], tables), clock, given)
    return profiles


def _settle(scored: ScoredData, first: pa.Table) -> tuple[Clock, GivenScores, Profiles]:
    """What reads times, what reads scores, and profiles of no rows yet."""
    validator = scored.course(sample_of(first))
    learner = validator.model.learner
    assert isinstance(learner, GivenScores)
    calendar, profiler = infer_profiler(validator, first, scored.watching, scored.score_name)
    profiles = Profiles(profiler, calendar)
    profiles.redaction = validator.model.redaction
    profiles.layout.classes = learner.classes.names() if learner.task == "classify" else []
    return validator.clock, learner, profiles
