"""`evaluate`: how good a saved model is on labelled rows."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

from eddyline.base.errors import InputError, log
from eddyline.base.files import REPORT_FILE, PathLike, require_replaceable
from eddyline.base.options import Reading, group_options
from eddyline.base.options.keywords import SourceKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.commands.results import Result
from eddyline.commands.training_data import load_model
from eddyline.insights.evaluation import Evaluation, ModelAssessment
from eddyline.models.model import Model
from eddyline.models.target import Target
from eddyline.sources import open_source


@dataclass(frozen=True)
class EvaluateResult(Result):
    #: The names of the model, of the one set against it, and of the rows.
    model: str
    against: str | None
    source: str
    label: str
    threshold: float | None
    rows: int
    skipped_rows: int
    assessment: ModelAssessment

    @property
    def metrics(self) -> dict[str, float | None]:
        return self.assessment.metrics

    def html(self) -> str:
        """The page that `report` writes."""
        from eddyline.report.evaluation import render_evaluation

        return render_evaluation(self.to_dict(), self.assessment.calibration)

    def _facts(self) -> dict[str, Any]:
        against = None
        if rival := self.assessment.rival:
            against = {
                "model": self.against,
                "metrics": rival.metrics,
                "difference": {
                    k: found and found._asdict() for k, found in rival.difference.items()
                },
                "verdict": rival.verdict,
            }
        return {
            "model": self.model,
            "source": self.source,
            "label": self.label,
            "threshold": self.threshold,
            "rows": self.rows,
            "skipped_rows": self.skipped_rows,
            "labelled_rows": self.assessment.rows,
            **self.assessment.to_dict(),
            "against": against,
        }


@with_options_shown
def evaluate(
    model: Model | PathLike,
    source: Any,
    *,
    against: Model | PathLike | None = None,
    label: str | None = None,
    threshold: float | None = None,
    positive: str | None = None,
    report: PathLike | None = None,
    top: int = 5,
    **options: Unpack[SourceKeywords],
) -> EvaluateResult:
    """Score a model on the labelled rows of `source`. It learns nothing from them.

    Parameters
    ----------
    model
        A `Model`, or the path of a saved one.
    source
        Paths, a frame or rows.
    against
        Another model of the same label, to score on the same rows.
    label
        The column or comparison that holds the truth, if it isn't the model's own.
    threshold
        The probability from which the positive class is predicted.
    positive
        Of two classes, the one that precision, recall and `threshold` speak of.
    report
        Write this HTML page.
    top
        The most segments to name.

    Examples
    --------
    >>> rows = [{"km": km, "late": km > 50} for km in range(0, 100, 3)]
    >>> model = Model("late", "lda").partial_fit(rows)
    >>> evaluate(model, [{"km": 9, "late": False}, {"km": 70, "late": True}]).assessment.confusion
    [[1, 0], [0, 1]]
    """
    first = load_model(model)
    rival = None if against is None else load_model(against)
    if rival:
        _require_comparable(first, rival, label)
    if positive is not None:
        first = _with_positive(first, positive)
    _require_threshold(first, threshold)
    # Of two models, one with a time column reads the rows, so that it gets its times.
    reader, *others = sorted(filter(None, (first, rival)), key=lambda each: not each.reading.time)
    (reading,) = group_options({"timezone": reader.reading.timezone, **options}, Reading)
    rows = open_source(source, replace(reading, time=None), reader.redaction)
    require_replaceable(report, REPORT_FILE, rows.paths)
    truth = label or first.labels.label or "label"
    target = Target.parse(truth, rows.columns, rows.name)

    evaluation = Evaluation(first, rival, target, threshold)
    also = [field.name for other in others for field in other.pipeline.encoder.used()]
    for table in reader.batches_to_predict(rows, {}, [target.column, *also]):
        evaluation.take(table)
    if not evaluation.rows:
        raise InputError(f'No row of {rows.name} has a value for the label "{truth}".')
    _report_unknown_classes(first, evaluation, rows.name)
    result = EvaluateResult(
        model=_name(model, "the model"),
        against=None if against is None else _name(against, "the other model"),
        source=rows.name,
        label=truth,
        threshold=threshold,
        rows=rows.rows,
        skipped_rows=rows.skipped_rows,
        assessment=evaluation.assessment(top),
    )
    if report is not None:
        from eddyline.report.evaluation import write_evaluation

        write_evaluation(report, result.to_dict(), result.assessment.calibration)
        log.info(f"Wrote the report to {report}.")
    return result


def _name(model: Model | PathLike, unsaved: str) -> str:
    return unsaved if isinstance(model, Model) else str(model)


def _require_comparable(model: Model, rival: Model, label: str | None) -> None:
    labels = [str(each.labels.label) for each in (model, rival)]
    if label is None and len({"".join(text.casefold().split()) for text in labels}) > 1:
        raise InputError(
            f'One model predicts "{labels[0]}" and the other "{labels[1]}". If those are the same '
            "thing, name its column with --label."
        )
    if model.learner.task != rival.learner.task:
        raise InputError(
            "One model predicts classes and the other a quantity. Evaluate each by itself."
        )
    if len({model.reading.time, rival.reading.time} - {None}) > 1:
        raise InputError("The models have different time columns. Evaluate each by itself.")
    model.redaction.require_same(rival.redaction, "The models")


def _with_positive(model: Model, positive: str) -> Model:
    if model.learner.task == "regress":
        raise InputError("--positive is for a label with two classes, and this is a quantity.")
    twin = model.copy()
    twin.learner.classes.choose_positive(positive)
    return twin


def _require_threshold(model: Model, threshold: float | None) -> None:
    if threshold is None:
        return
    if not 0 <= threshold <= 1:
        raise InputError(f"--threshold is a probability, from 0 to 1, not {threshold}.")
    if model.learner.task == "regress" or len(model.learner.classes) != 2:
        raise InputError("--threshold needs a label with two classes.")


def _report_unknown_classes(model: Model, evaluation: Evaluation, source: str) -> None:
    known = len(model.learner.classes)
    names = evaluation.classes.names()
    unknown = {
        names[index]: rows for index, rows in evaluation.class_rows().items() if index >= known
    }
    listed = ", ".join(list(unknown)[:10])
    if sum(unknown.values()) == evaluation.rows:
        raise InputError(
            f"The labels of {source} ({listed}) are none of the model's classes "
            f"({', '.join(names[:known][:10])}). Check the file, or give --label."
        )
    if unknown:
        log.warning(f"Counted as wrong, since the model never met the class: {listed}.")
