"""`run`: predict, watch, confirm, retrain and report."""

from collections.abc import Iterable
from functools import partial
from typing import Any, get_args

import pyarrow as pa

from eddyline.base.columns import find_column
from eddyline.base.errors import require_choice
from eddyline.base.files import PathLike
from eddyline.base.options import (
    Columns,
    Labels,
    Learning,
    Policy,
    Reading,
    Running,
    Watching,
    group_options,
    split_names,
)
from eddyline.cluster.team import Cluster
from eddyline.commands.driver import Job
from eddyline.commands.profiling_ahead import profiling_ahead
from eddyline.commands.resuming import Command, Inputs, follow, without
from eddyline.commands.training_data import TrainingData, starting_model
from eddyline.commands.watching import WatchResult, saved_reference
from eddyline.loop.loop import Loop
from eddyline.loop.validator import ProgressiveValidator
from eddyline.models.model import Model


def run(
    source: Any,
    *,
    out: PathLike | None = None,
    policy: Policy = "online",
    from_: Model | PathLike | None = None,
    keep: str | Iterable[str] = (),
    top: int = 10,
    changes: list[dict[str, Any]] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> WatchResult:
    """Learn from `source`, watch it, and retrain when matured labels show that this helps.

    `options` are the fields of `Reading`, `Columns`, `Labels`, `Learning`, `Watching` and
    `Running` in `eddyline.base.options`. `out` is the run folder: if it holds a run, that run goes
    on with the rows that it hasn't seen. `keep` names columns to copy into the predictions.
    `changes` are known changes for the report to mark, as `demo` gives them. `workers` starts a
    Dask cluster to profile the rows, and `scheduler` joins one.
    """
    cluster = Cluster(workers, scheduler)
    require_choice("policy", policy, get_args(Policy))
    *_, asked, running = group_options(
        options, Reading, Columns, Labels, Learning, Watching, Running
    )
    modelling = without(options, Watching, Running)

    def plan(inputs: Inputs) -> Job:
        model = starting_model(from_, modelling)
        watching, reference = saved_reference(asked, model.redaction)
        data = TrainingData(inputs.events(model.reading), model, inputs.labels)
        names, where = data.source.columns, data.source.name
        kept = [find_column(name, names, where) for name in split_names(keep)]
        segment = [find_column(watching.segment, names, where)] if watching.segment else []

        def start(sample: pa.Table) -> Loop:
            course = ProgressiveValidator(model.copy(), sample)
            return Loop(course, sample, watching, policy, reference=reference)

        batches = data.batches("Running", also=(*kept, *segment))
        ahead = profiling_ahead(cluster, data, partial(data.batches_of, also=tuple(segment)))
        copied = [*kept, *([model.labels.id] if model.labels.id else [])]
        return Job(data, batches, start, copied, top, changes or [], ahead)

    given = {"policy": policy, "from": from_, "keep": split_names(keep), **options}
    return follow(Command("run", source, out, given, running), plan)
