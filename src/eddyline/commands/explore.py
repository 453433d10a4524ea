"""`explore`: statistics and tests, from one pass into a Basic Elements Table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from eddyline.base.columns import column_or_nulls, match_column
from eddyline.base.errors import InputError, log, require_choice
from eddyline.base.files import PathLike, require_not_input
from eddyline.base.options import Columns, Reading, group_options
from eddyline.base.summary import load
from eddyline.bet import ElementsTable
from eddyline.bet.explorer.overview import Overview
from eddyline.bet.table import MAX_CATEGORIES
from eddyline.cluster.tables import Explored, explore_parts
from eddyline.cluster.team import Cluster
from eddyline.commands.results import Result
from eddyline.features import roles
from eddyline.features.roles import Role
from eddyline.loop.validator import with_sample_first
from eddyline.models.tabular.inputs import label_name, with_label
from eddyline.models.target import Target
from eddyline.sources import Source, open_source
from eddyline.sources.inputs import lone
from eddyline.sources.kafka.stored import as_stored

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
    **options: Any,
) -> ExploreResult:
    """Describe each column and pair, and rank the columns by their association with `label`.

    `source` may also be a table, saved or not. `options` are the fields of `Reading` and `Columns`
    in `eddyline.base.options`. `workers` starts a Dask cluster, and `scheduler` joins one.

    >>> explore({"price": [1, None, 3]}).to_dict()["columns"]["price"]["variance"]
    2.0
    """
    require_choice("task", task, ("auto", "classify", "regress"))
    reading, columns = group_options(options, Reading, Columns)
    if columns.cross:
        raise InputError("explore takes no --cross: its table holds every pair of columns already.")
    cluster = Cluster(workers, scheduler)
    if saved := _saved_table(source):
        cluster.refuse("a saved table", "it has no rows to share")
        table, path = saved
        name = path.name if path else "the table"
        require_not_input(report, [path] if path else [])
        table.redaction.require_done(reading.redact, str(path or "The table"))
        label = table.find(label) if label else table.settings.label
        skipped, left_out = 0, dict[str, str]()
        table = _chosen_columns(table, columns, label)
    else:
        opened = open_source(as_stored(source, kafka_config), reading)
        require_not_input(out, opened.paths)
        require_not_input(report, opened.paths)
        limits = {"max_categories": max_categories, "budget": budget}
        table, left_out = _read(opened, columns, label, task, limits, cluster)
        name, skipped, label = opened.name, opened.skipped_rows, table.settings.label
    result = ExploreResult(table, Overview.of(table, label), name, skipped, left_out, top)
    if out is not None:
        table.save(out)
        log.info(f"Saved the table as {out}.")
    if report is not None:
        from eddyline.report.exploration import write_exploration

        write_exploration(report, result.overview, name, table.rows, left_out)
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
) -> Explored:
    """The table of the source's rows, and the columns left out of it."""
    roles.require_columns(source.columns, columns, source.name)
    target = Target.parse(label, source.columns, source.name) if label else None
    reserved = [target.column] if target else []
    source.redaction.require_clear("--label", *reserved)
    source.redaction.require_clear("--numeric", *columns.numeric)
    names = roles.wanted_columns(source.columns, columns, reserved)
    ElementsTable([], **limits).require_width(len(names))
    shared, explorer = cluster.can_share(source), _Explorer(columns, reserved)
    batches = with_sample_first(explorer.batches(source))
    first = next(batches)
    table = _new_table(first.slice(0, roles.SETTLE_ROWS), columns, target, task, limits)
    table.redaction = source.redaction
    start = table, dict.fromkeys(names, "empty")
    table, left_out = explorer.take(start, [first] if shared else chain([first], batches))
    if shared:
        with cluster.team(source, "Exploring") as team:
            table, left_out = explore_parts(team, (table, left_out), explorer.take_part)
    if not table.columns:
        raise InputError(f"{source.name} has no numbers or categories to explore.")
    return table, {name: why for name, why in left_out.items() if name not in table.columns}


@dataclass(frozen=True)
class _Explorer:
    columns: Columns
    reserved: list[str]

    def batches(self, source: Source) -> Iterator[pa.Table]:
        wanted = [*self.columns.features, *self.reserved] if self.columns.features else None
        return source.batches(wanted, ordered=False, activity="Exploring")

    def take(self, explored: Explored, batches: Iterable[pa.Table]) -> Explored:
        table, left_out = explored
        for batch in batches:
            judged = (name for name in left_out if left_out[name] != "empty")
            settled = [*table.columns, *self.reserved, *judged]
            left_out |= _take_up_columns(table, batch, self.columns, settled)
            table.learn(with_label(table, batch))
        return explored

    def take_part(self, explored: Explored, part: Source) -> Explored:
        return self.take(explored, self.batches(part))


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


def _take_up_columns(
    table: ElementsTable, batch: pa.Table, columns: Columns, settled: list[str]
) -> dict[str, str]:
    """Grow the table by the columns that have their first values here. Returns all their roles."""
    found = {}
    for name in roles.wanted_columns(batch.schema.names, columns, settled):
        values = column_or_nulls(batch, name).drop_null()[: roles.SETTLE_ROWS]
        if role := roles.chosen_role(name, values, columns):
            found[name] = role
            if _is_numbering(name, role, values, columns, table.settings.max_categories):
                found[name], table.ids = Role.NUMBER, (*table.ids, name)
    table.grow(*([n for n in found if found[n] is role] for role in (Role.NUMBER, Role.CATEGORY)))
    return {name: str(role) for name, role in found.items()}


def _is_numbering(name: str, role: Role, values: pa.Array, columns: Columns, cap: int) -> bool:
    """Row numbers, and codes too many to count, tell more as numbers than as "other"."""
    if role not in (Role.ID, Role.CATEGORY) or match_column(name, columns.categorical):
        return False
    return roles.are_numbers(values) and (role is Role.ID or len(values.unique()) > cap)
