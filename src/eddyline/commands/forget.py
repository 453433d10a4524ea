"""`forget`: take rows out of a table or a model again."""

from dataclasses import dataclass
from typing import Any, Unpack

from eddyline.base.columns import match_column
from eddyline.base.errors import InputError, log
from eddyline.base.files import SUMMARY_FILE, PathLike, require_replaceable
from eddyline.base.options import Reading, group_options
from eddyline.base.options.keywords import SourceKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.base.summary import Summary, load
from eddyline.bet import ElementsTable
from eddyline.commands.results import Result
from eddyline.models.model import Model
from eddyline.models.tabular.inputs import with_label
from eddyline.sources import Source, open_source
from eddyline.sources.parsing.cells import CellRules


@dataclass(frozen=True)
class ForgetResult(Result):
    summary: ElementsTable | Model
    #: The rows forgotten.
    rows: int
    skipped_rows: int

    def _facts(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "skipped_rows": self.skipped_rows,
            "remaining_rows": self.summary.rows,
            "summary": self.summary.describe(),
        }


@with_options_shown
def forget(
    summary: Summary | PathLike,
    source: Any,
    *,
    out: PathLike | None = None,
    **options: Unpack[SourceKeywords],
) -> ForgetResult:
    """A copy of `summary` as it would be had it never learned the rows of `source`.

    A value that only those rows had is gone from the copy, name and all.

    Parameters
    ----------
    summary
        A table, a table model or a neighbour model, or the path of one.
    source
        The rows, as they were learned.
    out
        Save what remains as this `.eddy` file.

    Examples
    --------
    >>> table = ElementsTable().learn({"x": [1e9, 1, 2, 3]})
    >>> forget(table, {"x": [1e9]}).summary.rows
    3
    """
    found = summary.copy() if isinstance(summary, Summary) else load(summary)
    if not isinstance(found, ElementsTable | Model):
        raise InputError(
            f"A summary of kind {found.kind} can't forget. Tables and their models can."
        )
    if isinstance(found, Model):
        options = {"time": found.reading.time, "timezone": found.reading.timezone, **options}
    (reading,) = group_options(options, Reading)
    found.redaction.require_done(reading.redact, f"The {found.kind}")
    opened = open_source(source, reading, found.redaction)
    require_replaceable(out, SUMMARY_FILE, opened.paths)
    if isinstance(found, Model):
        found.forget(opened)
    else:
        _forget_in_table(found, opened)
    if out is not None:
        found.save(out)
        log.info(f"Saved what remains as {out}.")
    return ForgetResult(found, opened.rows, opened.skipped_rows)


def _forget_in_table(table: ElementsTable, source: Source) -> None:
    features = [name for name in table.columns if name != table.settings.label]
    if absent := [name for name in features if not match_column(name, source.columns)]:
        log.warning(f"Taken as missing, since {source.name} lacks it: {', '.join(absent[:20])}.")
    source.cell_rules = CellRules(dict(table.cell_rules))
    for batch in source.batches(ordered=False, activity="Forgetting"):
        table.forget(with_label(table, batch))
