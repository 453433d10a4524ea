"""`explore`: statistics and tests, from one pass into a Basic Elements Table."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from eddyline.base.columns import match_column
from eddyline.base.errors import InputError, log, require_choice
from eddyline.base.files import REPORT_FILE, SUMMARY_FILE, PathLike, require_replaceable
from eddyline.base.options import Columns, Reading, group_options
from eddyline.base.options.keywords import TableKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.base.summary import load
from eddyline.base.units import counted
from eddyline.bet import ElementsTable
from eddyline.bet.census import MOST_VALUES, census
from eddyline.bet.explorer.overview import Overview
from eddyline.bet.table import MAX_CATEGORIES
from eddyline.cluster.team import Cluster
from eddyline.commands.results import Result
from eddyline.features import roles
from eddyline.insights.exploration import Exploration
from eddyline.loop.validator import with_sample_first
from eddyline.models.first_rows import sample_of
from eddyline.models.tabular.inputs import label_name
from eddyline.models.target import Target
from eddyline.sources import Source, open_source
from eddyline.sources.inputs import lone
from eddyline.sources.kafka.stored import as_stored
from eddyline.sources.parsing.cells import CellRules

#: A table of a quantity keeps this many folds, so that `learn` can validate from it.
FOLDS = 5


@dataclass(frozen=True)
class ExploreResult(Result):
    table: ElementsTable
    overview: Overview
    source: str
    skipped_rows: int
    #: The columns that the table doesn't hold, and what each was taken to be.
    left_out: dict[str, str] = field(default_factory=dict)
    top: int = 10

    def _facts(self) -> dict[str, Any]:
        return {
            "rows": self.table.rows,
            "skipped_rows": self.skipped_rows,
            "bytes": self.table.nbytes,
            "left_out": self.left_out,
            **self.overview.to_dict(self.top),
        }


@with_options_shown
def explore(
    source: Any,
    *,
    label: str | None = None,
    task: str = "auto",
    max_categories: int = MAX_CATEGORIES,
    budget: str | int = "1GB",
    out: PathLike | None = None,
    report: PathLike | None = None,
    top: int = 10,
    workers: int | None = None,
    scheduler: str | None = None,
    kafka_config: str | None = None,
    **options: Unpack[TableKeywords],
) -> ExploreResult:
    """Describe each column and pair, and rank the columns by their association with `label`.

    Parameters
    ----------
    source
        Paths, a frame or rows; or a table, saved or not.
    label
        A column, or a comparison such as "delay > 15".
    task
        Whether the label holds classes ("classify") or a quantity ("regress"), or "auto".
    max_categories
        Count so many of a category's commonest values, and the rest as one.
    budget
        The most memory for the table.
    out
        Save the table as this `.eddy` file, for `learn`.
    report
        Write this HTML page.
    top
        How many pairs, and values of each category, `to_dict` lists.
    workers
        Start a Dask cluster of so many processes, to share the reading.
    scheduler
        Join the Dask cluster at this address instead.
    kafka_config
        A file of Kafka client settings.

    Examples
    --------
    >>> explore({"price": [1, None, 3]}).to_dict()["columns"]["price"]["variance"]
    2.0
    """
    require_choice("task", task, ("auto", "classify", "regress"))
    reading, columns = group_options(options, Reading, Columns)
    if columns.pairs:
        raise InputError("explore takes no --cross: its table holds every pair of columns already.")
    cluster = Cluster(workers, scheduler)
    if saved := _saved_table(source):
        cluster.refuse("a saved table", "it has no rows to share")
        table, path = saved
        require_replaceable(out, SUMMARY_FILE)
        require_replaceable(report, REPORT_FILE, [path] if path else [])
        table.redaction.require_done(reading.redact, str(path or "The table"))
        label = table.find(label) if label else table.settings.label
        table = _chosen_columns(table, columns, label)
        name = path.name if path else "the table"
        result = ExploreResult(table, Overview.of(table, label), name, skipped_rows=0, top=top)
    else:
        opened = open_source(as_stored(source, kafka_config), reading)
        require_replaceable(out, SUMMARY_FILE, opened.paths)
        require_replaceable(report, REPORT_FILE, opened.paths)
        limits = {"max_categories": max_categories, "budget": budget}
        found = _read(opened, columns, label, task, limits, cluster)
        table = found.table
        overview = Overview.of(table, table.settings.label, found.spreads(), found.distinct)
        result = ExploreResult(
            table, overview, opened.name, opened.skipped_rows, found.left_out, top
        )
    if table.capped:
        log.info(
            f"Only the {table.cap.size:,} commonest values are counted apart in: "
            f"{', '.join(table.capped)}. --max-categories sets how many."
        )
    if out is not None:
        table.save(out)
        log.info(f"Saved the table as {out}.")
    if report is not None:
        from eddyline.report.exploration import write_exploration

        write_exploration(report, result.overview, result.source, table.rows, result.left_out)
        log.info(f"Wrote the report to {report}.")
    return result


def _saved_table(source: Any) -> tuple[ElementsTable, Path | None] | None:
    only = lone(source)
    if isinstance(only, str | Path) and str(only).endswith(".eddy"):
        table = load(only)
        if not isinstance(table, ElementsTable):
            raise InputError(f"{only} holds a summary of kind {table.kind}. Use `eddyline show`.")
        return table, Path(only)
    return (only, None) if isinstance(only, ElementsTable) else None


def _chosen_columns(table: ElementsTable, columns: Columns, label: str | None) -> ElementsTable:
    roles.require_columns(list(table.columns), columns, "the table")
    if columns.categorical or columns.numeric or columns.text:
        raise InputError("A column's role can't change in a table that is made. Explore the rows.")
    wanted = {*roles.wanted_columns(list(table.columns), columns), label}
    dropped = [name for name in table.columns if name not in wanted]
    return table.pooled().shrink(dropped) if dropped else table


def _read(
    source: Source,
    columns: Columns,
    label: str | None,
    task: str,
    limits: dict[str, Any],
    cluster: Cluster,
) -> Exploration:
    roles.require_columns(source.columns, columns, source.name)
    target = Target.parse(label, source.columns, source.name) if label else None
    reserved = [target.column] if target else []
    source.redaction.require_clear("--label", *reserved)
    source.redaction.require_clear("--numeric", *columns.numeric)
    names = roles.wanted_columns(source.columns, columns, reserved)
    ElementsTable([], **limits).require_width(len(names))
    wanted = [*columns.features, *reserved] if columns.features else None
    source.cell_rules = CellRules()
    source.has_unused_columns |= bool(columns.ignore)
    shared = cluster.can_share(source)
    batches = with_sample_first(_batches(source, wanted))
    first = next(batches)
    table = _new_table(sample_of(first), columns, target, task, limits)
    table.redaction = source.redaction
    found = Exploration(table, columns, reserved, names).take([first])
    with ExitStack() as stack:
        team = stack.enter_context(cluster.team(source, "Exploring")) if shared else None

        def read_all(blank: Exploration) -> Exploration:
            if team is None:
                return blank.take(_batches(source, wanted))
            return team.fold(partial(_take_part, blank, wanted), Exploration.merge)

        if not (source.repeatable and found.table.capped):
            found = read_all(found.emptied()) if team else found.take(batches)
        if source.repeatable and found.table.capped:
            # Only a count of all the rows can tell which values are the commonest.
            found = found.emptied()
            rules = dict(found.table.ledger.terms.rules)
            rules.pop(found.table.settings.label or "", None)
            values = census(source.batches(list(rules), ordered=False), rules)
            found.table.expect(values)
            found = read_all(found)
            found.table.expect({})
            found.distinct = {
                n: len(c.keys) for n, c in values.items() if len(c.keys) < MOST_VALUES
            }
    if not found.table.columns:
        raise InputError(f"{source.name} has no numbers or categories to explore.")
    for name, cells in (+found.odd_cells).items():
        log.warning(f'Taken as missing: {counted(cells, "cell")} of "{name}" with no number.')
    units = source.cell_rules.found.items()
    found.table.cell_rules = {name: rule for name, rule in units if name in found.table.columns}
    return found


def _batches(source: Source, columns: list[str] | None) -> Iterator[pa.Table]:
    return source.batches(columns, ordered=False, activity="Exploring")


def _take_part(blank: Exploration, columns: list[str] | None, part: Source) -> Exploration:
    return blank.take(_batches(part, columns))


def _new_table(
    sample: pa.Table, columns: Columns, target: Target | None, task: str, limits: dict[str, Any]
) -> ElementsTable:
    if target is None:
        return ElementsTable([], **limits)
    if target.operator or match_column(target.column, columns.categorical):
        task = "classify"
    elif task == "auto":
        task = "regress" if match_column(target.column, columns.numeric) else target.task(sample)
    name = label_name(target)
    if task == "classify":
        return ElementsTable([name], categorical=[name], label=name, **limits)
    target.as_quantity(sample)  # refuses text
    return ElementsTable([name], label=name, folds=FOLDS, **limits)
