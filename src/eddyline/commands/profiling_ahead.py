"""Workers who profile a run's windows, so that its one learner has only to decide on them."""

import copy
from collections.abc import Callable
from functools import partial

from eddyline.base.errors import log
from eddyline.cluster.team import Cluster
from eddyline.cluster.windows import Reader, profile_parts
from eddyline.commands.training_data import TrainingData
from eddyline.loop.loop import Loop

#: Given the settled loop, and whether it comes from a checkpoint.
ProfileAhead = Callable[[Loop, bool], None]


def profiling_ahead(cluster: Cluster, data: TrainingData, read: Reader) -> ProfileAhead | None:
    require_ending(cluster, data)
    return partial(_profile_ahead, cluster, data, read) if data.is_shared_by(cluster) else None


def require_ending(cluster: Cluster, data: TrainingData) -> None:
    if data.source.live:
        cluster.refuse("a live stream", "windows are merged only when every part has ended")


def _profile_ahead(
    cluster: Cluster, data: TrainingData, read: Reader, loop: Loop, resumed: bool
) -> None:
    watch = loop.watch
    if resumed and not watch.calendar.timed:
        log.warning("Without --time, workers can't tell where a run goes on, so one process does.")
        return
    with cluster.team(copy.copy(data.source), "Profiling") as team:
        clock, first_row = loop.course.clock, watch.calendar.origin
        watch.supply(profile_parts(team, watch.blank_profiles(), read, clock, first_row=first_row))
