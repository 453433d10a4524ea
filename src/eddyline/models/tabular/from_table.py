"""A model from a saved table, with no pass over the rows."""

import re
import shlex
from dataclasses import asdict, replace

import pyarrow as pa

from eddyline.base.columns import match_column
from eddyline.base.errors import InputError, log, suggest
from eddyline.base.options import Columns, Labels, Learning
from eddyline.bet import ElementsTable, modeler
from eddyline.bet.parts import UNLABELLED
from eddyline.bet.two_valued import as_category
from eddyline.features.roles import require_columns, wanted_columns
from eddyline.models.catalog import make_learner
from eddyline.models.classes import Label
from eddyline.models.model import Model
from eddyline.models.pipeline import Pipeline
from eddyline.models.tabular.inputs import label_name, levels_of
from eddyline.models.tabular.learner import TableLearner
from eddyline.models.tabular.methods import CLASSIFIERS, REGRESSIONS
from eddyline.models.target import Target


def model_from_table(
    table: ElementsTable, labels: Labels, columns: Columns, learning: Learning
) -> Model:
    """The label defaults to the table's own, and the model to LDA or ridge."""
    label = _label(table, labels.label)
    table.redaction.require_clear("learning", label)
    if learning.model == "auto":
        classes = table.columns[label] or labels.task == "classify"
        learning = replace(learning, model="lda" if classes else "ridge")
    if learning.model not in REGRESSIONS | CLASSIFIERS:
        raise InputError(
            f"--model {learning.model} needs the rows themselves. From a table, choose one of: "
            f"{', '.join(REGRESSIONS | CLASSIFIERS)}."
        )
    task = "classify" if labels.task == "auto" else labels.task
    learner = make_learner(learning, task, guessed=labels.task == "auto")
    assert isinstance(learner, TableLearner)
    _require_fitting_options(table, learner.table, labels, columns, label)
    features = _features(table, columns, label)
    if learner.task == "classify" and not table.columns[label]:
        table = as_category(table, label)
    narrowed = _narrowed(table, features, label)
    if learner.table.ledger.incomplete is None:  # this method has no use for them
        narrowed.ledger.incomplete = None
    learner.adopt(narrowed, label)
    learner.floor = False  # sums can't show that no label was below 0
    if learner.task == "regress" and table.settings.folds > 1 and table.settings.label == label:
        _report_validation(table, learner, features)

    columns = replace(columns, features=tuple(features))  # or later rows would add those left out
    # The encoder only passes columns through, so one made-up row with the right roles settles it.
    sample = pa.table({name: ["a" if table.columns[name] else 0.5] for name in features})
    target = Target.parse(label, _label_columns(label))
    learner.classes.adopt(_typed(levels_of(table, label)))
    learner.announce()  # fit now, so that a refusal comes before anything is saved
    options = asdict(replace(labels, label=label)) | asdict(columns) | asdict(learning)
    model = Model.for_stream(**options)
    model.settle(
        sample, Pipeline.around(learner, target, sample, model.reading, columns, labels, 0)
    )
    model.pipeline.encoder.adopt(table.cell_rules)
    model.reading = replace(model.reading, redact=table.redaction.columns)
    model.rows = table.rows
    model.redaction = table.redaction
    return model


def _label(table: ElementsTable, asked: str | None) -> str:
    own = table.settings.label
    if asked is None and own is None:
        raise InputError(f"Say what to predict, with --label. {suggest('', table.columns)}")
    if asked is None or match_column(asked, table.columns):
        return table.find(asked or str(own))
    name = label_name(
        Target.parse(asked, [*table.columns, *_label_columns(own or "")], "the table")
    )
    if name not in table.columns:
        raise InputError(
            f"A table has no rows to compare. Make it with --label {shlex.quote(name)}."
        )
    return name


def _label_columns(label: str) -> list[str]:
    """The column that a label is read from, given as `label_name` spells it."""
    return re.split(r" (?:[<>=!]=|[<>=]) ", label)[:1]


def _require_fitting_options(
    table: ElementsTable, fresh: ElementsTable, labels: Labels, columns: Columns, label: str
) -> None:
    """Refuse options that could only have applied while the rows were read."""
    require_columns(list(table.columns), columns, "the table")
    given = {
        "--categorical": any(
            not table.columns[table.find(n)] for n in columns.categorical if n != label
        ),
        "--numeric": any(table.columns[table.find(name)] for name in columns.numeric),
        "--text": columns.text,
        "--cross": columns.pairs,
        "--weight": labels.weight,
        "--set window": fresh.settings.window,
        "--set half_life": fresh.settings.half_life,
    }
    for option in (option for option, value in given.items() if value):
        raise InputError(
            f"{option} can't change a table that is made. Learn from the rows instead."
        )


def _features(table: ElementsTable, columns: Columns, label: str) -> list[str]:
    unwanted = [label, *(() if columns.features else table.ids)]
    features = wanted_columns(list(table.columns), columns, unwanted)
    if not features:
        raise InputError(f'The table has no features beside "{label}". Leave fewer out.')
    if ids := [name for name in table.ids if name in table.columns and name not in features]:
        log.info(f"Left out as ids or codes: {', '.join(ids)}.")
    return features


def _narrowed(table: ElementsTable, features: list[str], label: str) -> ElementsTable:
    """A copy with just the model's columns and, where they are kept apart, the labelled rows."""
    own = table.settings.label == label
    if own:
        table = table.labelled()
    table = table.copy() if own and table.columns[label] else table.pooled()
    return table.shrink([name for name in table.columns if name not in (*features, label)])


def _report_validation(table: ElementsTable, learner: TableLearner, features: list[str]) -> None:
    if sum(part != UNLABELLED and sums.count > 0 for part, sums in table.ledger.parts.items()) > 1:
        method = learner.method
        found = modeler.cross_validate(
            table, method.function, learner.target, features, **method.parameters
        )
        log.info(f"RMSE {found.rmse:.4g} by {len(found.errors)}-fold validation, from the table.")


def _typed(levels: list[str]) -> list[Label]:
    """Classes in the type that they had before the table made text of them."""
    if set(levels) <= {"true", "false"}:
        return [level == "true" for level in levels]
    whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", level) for level in levels)
    return [int(level) if whole else level for level in levels]
