"""`tune`: cross-validated search for a model's settings."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Any

from eddyline.base.errors import InputError, log, require_choice
from eddyline.base.files import PathLike, require_not_input
from eddyline.commands.results import Result
from eddyline.commands.training_data import TrainingData, starting_model
from eddyline.features.roles import SETTLE_ROWS
from eddyline.insights.tuning.grid import candidates, default_grid, parse_grid
from eddyline.insights.tuning.ranking import RANKINGS
from eddyline.insights.tuning.sample import Sample
from eddyline.insights.tuning.scoring import SCORINGS
from eddyline.insights.tuning.search import Outcome, Search
from eddyline.loop.validator import with_sample_first
from eddyline.models.model import Model
from eddyline.models.pipeline import Pipeline

MAX_FOLDS = 100
#: The rows that a search uses unless told otherwise. Neighbours cost the square of them.
SAMPLE, NEIGHBOR_SAMPLE = 200_000, 20_000


@dataclass(frozen=True)
class TuneResult(Result):
    #: Learned from all of the rows, with the best settings.
    model: Model
    rows: int
    skipped_rows: int
    outcome: Outcome

    def _facts(self) -> dict[str, Any]:
        about = self.model.describe(0)
        return {
            "rows": self.rows,
            "skipped_rows": self.skipped_rows,
            "model": {key: about[key] for key in ("kind", "bytes", "label", "task")},
            "best": asdict(self.outcome.trials[0]),
            **asdict(self.outcome),
        }


def tune(
    source: Any,
    *,
    grid: str | Iterable[str] | Mapping[str, Any] = (),
    folds: int = 5,
    scoring: str = "auto",
    rank_by: str = "correlation",
    sample: int | None = None,
    epochs: int = 1,
    out: PathLike | None = None,
    report: PathLike | None = None,
    **options: Any,
) -> TuneResult:
    """Score each setting in `grid` on rows that it hasn't learned, and learn a model with the best.

    Folds are stratified, or go forward in time if there is a `time` or a `label_delay`. At most
    `sample` labelled rows take part. `options` are those of `learn`.

    >>> rows = [{"x": x, "y": "ab"[x // 2 % 2]} for x in (0, 1, 2, 3, 4, 5) * 5]
    >>> tune(rows, label="y", model="knn", grid={"k": [21, 1]}).to_dict()["best"]["settings"]
    {'k': 1}
    """
    require_choice("scoring", scoring, ["auto", *SCORINGS])
    require_choice("ranking", rank_by, RANKINGS)
    if not 2 <= folds <= MAX_FOLDS:
        raise InputError(f"--folds must be from 2 to {MAX_FOLDS}, not {folds}.")
    if epochs < 1 or (sample is not None and sample < 1):
        raise InputError("--epochs and --sample must be 1 or more.")
    model = starting_model(None, options)
    learning = model.learning
    if epochs > 1 and learning.model == "knn":
        raise InputError("Neighbours store each row once, so leave out --epochs.")
    tried = candidates(parse_grid(grid) or default_grid(learning))
    data = TrainingData(source, model, options.get("labels"))
    for path in (out, report):
        require_not_input(path, data.source.paths)

    tables = with_sample_first(data.batches("Reading"))
    first = next(tables)
    settling = first.slice(0, SETTLE_ROWS)
    pipeline = Pipeline.settle(settling, model.reading, model.columns, model.labels, learning)
    search = Search(pipeline, learning, epochs, rank_by)
    for candidate in tried:  # refuse a bad setting before any work is done
        search.learner(candidate)
    pipeline.announce(settling)
    size = sample or (NEIGHBOR_SAMPLE if learning.model == "knn" else SAMPLE)
    drawn = Sample.draw(chain([first], tables), pipeline, model.labels, size, learning.seed)
    outcome, columns = search.run(drawn, folds, tried, scoring)

    best = outcome.trials[0].settings
    model.learning = search.settings(best, columns)
    model.settle(settling, replace(pipeline, learner=search.learner(best, columns)))
    again = drawn.partial and data.source.repeatable
    if drawn.partial and not again:
        log.warning("A pipe can't be read again, so the best model learns only the sample.")
    for _ in range(epochs):
        for table in data.batches("Learning") if again else [drawn.events.table]:
            model.take(table)
    result = TuneResult(model, data.source.rows, data.source.skipped_rows, outcome)
    if out is not None:
        model.save(out)
        log.info(f"Saved the best model as {out}.")
    if report is not None:
        from eddyline.report.tuning import write_tuning

        write_tuning(outcome, model, report)
        log.info(f"Wrote {report}.")
    return result
