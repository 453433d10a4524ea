"""`run`: predict, watch, confirm, retrain and report."""

from collections.abc import Iterable
from dataclasses import fields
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
    Watching,
    group_options,
    split_names,
)
from eddyline.commands.training_data import TrainingData, starting_model
from eddyline.commands.watching import WatchResult, saved_reference, watch_stream
from eddyline.loop.course import Course
from eddyline.loop.loop import Loop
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
    **options: Any,
) -> WatchResult:
    """Learn from `source`, watch it, and retrain when matured labels show that this helps.

    `options` are the fields of `Reading`, `Columns`, `Labels`, `Learning` and `Watching` in
    `eddyline.base.options`. `out` is the run folder, and `keep` names columns to copy into its
    predictions. `changes` are known changes for the report to mark, as `demo` gives them.
    """
    require_choice("policy", policy, get_args(Policy))
    *_, watching = group_options(options, Reading, Columns, Labels, Learning, Watching)
    own = {field.name for field in fields(Watching)}
    model = starting_model(from_, {name: options[name] for name in options if name not in own})
    data = TrainingData(source, model, options.get("labels"))
    names, where = data.source.columns, data.source.name
    kept = [find_column(name, names, where) for name in split_names(keep)]
    watching, reference = saved_reference(watching)
    segment = [find_column(watching.segment, names, where)] if watching.segment else []

    def start(sample: pa.Table) -> Loop:
        return Loop(Course(model, sample), sample, watching, policy, reference=reference)

    return watch_stream(
        data,
        data.batches("Running", also=(*kept, *segment)),
        start,
        out=out,
        options={"policy": policy, **options},
        keep=[*kept, *([model.labels.id] if model.labels.id else [])],
        top=top,
        changes=changes,
    )
