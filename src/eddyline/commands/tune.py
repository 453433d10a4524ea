"""`tune`: cross-validated search for a model's settings."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Any, Unpack

from eddyline.base.errors import InputError, log, require_choice
from eddyline.base.files import REPORT_FILE, SUMMARY_FILE, PathLike, require_replaceable
from eddyline.base.options.keywords import LearnKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.commands.learn import require_epochs
from eddyline.commands.results import Result
from eddyline.commands.training import SMALL_ROWS, Training, is_set, without_history
from eddyline.commands.training_data import TrainingData, starting_model
from eddyline.insights.row_sets.order import shuffled
from eddyline.insights.tuning.grid import candidates, default_grid, parse_grid
from eddyline.insights.tuning.ranking import RANKINGS
from eddyline.insights.tuning.sample import Sample
from eddyline.insights.tuning.scoring import SCORINGS
from eddyline.insights.tuning.search import Search, SearchOutcome
from eddyline.loop.validator import with_sample_first
from eddyline.models.catalog import abilities_of
from eddyline.models.first_rows import sample_of
from eddyline.models.model import Model
from eddyline.models.pipeline import Pipeline

MAX_FOLDS = 100
#: The rows that a search uses unless told otherwise. Neighbours cost the square of them.
SAMPLE = 200_000
NEIGHBOR_SAMPLE = 20_000


@dataclass(frozen=True)
class TuneResult(Result):
    #: Learned from all of the rows, with the best settings.
    model: Model
    rows: int
    skipped_rows: int
    outcome: SearchOutcome
    shuffled: bool

    def _facts(self) -> dict[str, Any]:
        about = self.model.describe(0)
        return {
            "rows": self.rows,
            "skipped_rows": self.skipped_rows,
            "model": {key: about[key] for key in ("kind", "bytes", "label", "task")},
            "shuffled": self.shuffled,
            "best": asdict(self.outcome.trials[0]),
            **asdict(self.outcome),
        }


@with_options_shown
def tune(
    source: Any,
    *,
    grid: str | Iterable[str] | Mapping[str, Any] = (),
    folds: int = 5,
    scoring: str = "auto",
    rank_by: str = "correlation",
    sample: int | None = None,
    epochs: int | None = None,
    in_order: bool = False,
    out: PathLike | None = None,
    report: PathLike | None = None,
    **options: Unpack[LearnKeywords],
) -> TuneResult:
    """Score each setting in `grid` on rows that it hasn't learned, and learn a model with the best.

    Folds are stratified, or go forward in time if there is a time or a label delay.

    Parameters
    ----------
    source
        Paths, a frame or rows.
    grid
        The values to try, as "k=1,3,5" or `{"k": [1, 3, 5]}`. By default, the model's usual grid.
    folds
        How many folds.
    scoring
        "accuracy", "auc", "log-loss", "rmse" or "mae"; or "auto" to suit the model and the label.
    rank_by
        How neighbours' features are ranked: by "correlation", or by ridge "coefficient".
    sample
        The most labelled rows to search on: by default 200,000, or 20,000 for neighbours.
    epochs
        How many passes each model makes. By default a small set gets as many as help.
    in_order
        Keep the order of the rows, although they have no time.
    out
        Save the best model as this `.eddy` file.
    report
        Write the charts and all scores to this HTML page.

    Examples
    --------
    >>> rows = [{"x": x, "y": "ab"[x // 2 % 2]} for x in (0, 1, 2, 3, 4, 5) * 5]
    >>> tune(rows, label="y", model="knn", grid={"k": [21, 1]}).to_dict()["best"]["settings"]
    {'k': 1}
    """
    require_choice("scoring", scoring, ["auto", *SCORINGS])
    require_choice("ranking", rank_by, RANKINGS)
    if not 2 <= folds <= MAX_FOLDS:
        raise InputError(f"--folds must be from 2 to {MAX_FOLDS}, not {folds}.")
    if sample is not None and sample < 1:
        raise InputError(f"--sample must be 1 or more, not {sample}.")
    model = starting_model(None, dict(options))
    require_epochs(epochs, model)
    tried = candidates(parse_grid(grid) or default_grid(model.learning))
    data = TrainingData(source, model, options.get("labels"))
    require_replaceable(out, SUMMARY_FILE, data.source.paths)
    require_replaceable(report, REPORT_FILE, data.source.paths)
    as_set = not in_order and is_set(model, data)
    if as_set:
        without_history(model)
    learning = model.learning

    if as_set:
        settling, tables = shuffled(data.batches("Reading"), model.columns, learning.seed)
    else:
        tables = with_sample_first(data.batches("Reading"))
        first = next(tables)
        settling = sample_of(first)
        tables = chain([first], tables)
    pipeline = Pipeline.settle(settling, model.reading, model.columns, model.labels, learning)
    search = Search(pipeline, learning, epochs or 1, rank_by, reshuffles=as_set)
    for candidate in tried:  # refuse a bad setting before any work is done
        search.learner(candidate)
    pipeline.announce(settling)
    size = sample or (NEIGHBOR_SAMPLE if abilities_of(learning.model).votes else SAMPLE)
    drawn = Sample.draw(tables, pipeline, model.labels, size, learning.seed)
    if as_set and epochs is None and not drawn.partial and drawn.events.size <= SMALL_ROWS:
        search = search.with_passes_for(drawn)
    outcome, columns = search.run(drawn, folds, tried, scoring)

    best = outcome.trials[0].settings
    model.learning = search.settings(best, columns)
    model.settle(settling, replace(pipeline, learner=search.learner(best, columns)))
    if as_set:
        model = Training(model, data, search.epochs, validates=False).as_set().model
    else:
        again = drawn.partial and data.source.repeatable
        if drawn.partial and not again:
            log.warning("A pipe can't be read again, so the best model learns only the sample.")
        for number in range(search.epochs):
            if number:
                model.learner.end_first_pass()
            for table in data.batches("Learning") if again else [drawn.events.table]:
                model.take(table)
    result = TuneResult(model, data.source.rows, data.source.skipped_rows, outcome, as_set)
    if out is not None:
        model.save(out)
        log.info(f"Saved the best model as {out}.")
    if report is not None:
        from eddyline.report.tuning import write_tuning

        write_tuning(outcome, model, report)
        log.info(f"Wrote {report}.")
    return result
