"""`run`: predict, watch, confirm, retrain and report."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Unpack, get_args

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
    split_names,
)
from eddyline.base.options.keywords import RunKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.cluster.team import Cluster
from eddyline.commands.references import load_reference
from eddyline.commands.training_data import TrainingData, starting_model
from eddyline.commands.watching import WatchResult, warn_of_gaps
from eddyline.models.model import Model
from eddyline.runtime.blueprint import Blueprint
from eddyline.runtime.config import RunConfig, name_of
from eddyline.runtime.following import Stream, open_run


@with_options_shown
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
    **options: Unpack[RunKeywords],
) -> WatchResult:
    """Learn from `source`, watch it, and retrain when matured labels show that this helps.

    Parameters
    ----------
    source
        Files, a pipe, a Kafka topic or a frame of events.
    out
        The run folder. If it holds a run, that run goes on with the rows that it hasn't seen.
    policy
        "online" learns every label. "gated" changes the model only for a confirmed incident, and
        "frozen" never does.
    from_
        A model to start from, with its options.
    keep
        Columns to copy into the predictions.
    top
        How many features the result lists.
    changes
        Known changes for the report to mark, as `demo` gives them.
    workers
        Start so many processes, to read and hash the rows ahead of the one learner.
    scheduler
        Have the Dask cluster at this address do that instead.

    Examples
    --------
    >>> visits = [{"page": "cart", "bought": 1}, {"page": "blog", "bought": 0}] * 200
    >>> result = run(visits, label="bought")
    >>> result.record.rows, result.incidents
    (400, [])
    """
    require_choice("policy", policy, get_args(Policy))
    cluster = Cluster(workers, scheduler)
    config = RunConfig.of(
        options,
        *(Reading, Columns, Labels, Learning, Watching, Running),
        command="run",
        source=source,
        out=out,
        own={"policy": policy, "from": name_of(from_), "keep": split_names(keep)},
        policy=policy,
        top=top,
        changes=changes or [],
    )
    with open_run(config) as held:
        model = starting_model(from_, config.model_options)
        events = held.events(model.reading)
        data = TrainingData(events, model, held.labels(events))
        watching, reference = load_reference(config.reference, config.watching, model)
        watched = data.watched_columns(watching)
        kept = data.find_columns([*split_names(keep), model.labels.id])
        blueprint = Blueprint(
            model=model,
            watching=watching,
            policy=policy,
            reference=reference,
            join=data.join,
            also=watched,
            keep=kept,
        )
        also = (*kept, *watched)
        stream = Stream(
            events, data.batches("Running", also), partial(data.batches_of, also=also), cluster
        )
        outcome = held.follow(stream, blueprint)
    warn_of_gaps(outcome.record)
    return WatchResult(*outcome)
