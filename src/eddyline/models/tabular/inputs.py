"""What a table is given: the raw columns with any crosses, and labels in one spelling."""

import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.columns import as_numbers, as_text, find_column
from eddyline.base.errors import InputError
from eddyline.bet import ElementsTable
from eddyline.features.roles import Role
from eddyline.features.rows import Rows
from eddyline.features.rules import ValueRule
from eddyline.features.table_rows import TableRows
from eddyline.features.terms import split_cross
from eddyline.models.classes import Classes
from eddyline.models.target import Target


def feature_roles(rows: Rows) -> dict[str, Role]:
    return rows.roles | {name: rows.roles[pair[0]] for name, pair in _crosses(rows).items()}


def reading_rules(rows: Rows) -> dict[str, ValueRule]:
    if not isinstance(rows, TableRows):
        return {}
    categories = [field for field in rows.encoder.fields if field.role is Role.CATEGORY]
    titles = ("{0.name}", "{0.name} as {0.role}")  # the second, once it has changed its role
    rules = {title.format(field): field.rule for field in categories for title in titles}
    return rules | {name: ValueRule(fold_case=True) for name in _crosses(rows)}


def feature_table(rows: Rows) -> pa.Table:
    """A cross of numbers is their product, and one of categories is a category of pairs."""
    table = rows.table
    for name, pair in _crosses(rows).items():
        if rows.roles[pair[0]] is Role.NUMBER:
            crossed = as_numbers(table[pair[0]]) * as_numbers(table[pair[1]])
        else:
            crossed = pc.binary_join_element_wise(*(as_text(table[side]) for side in pair), " & ")
        table = table.append_column(name, [crossed])
    return table


def levels_of(table: ElementsTable, column: str) -> list[str]:
    return [term.level for term in table.ledger.terms.levels.get(column, ())]


def with_label(table: ElementsTable, rows: pa.Table) -> pa.Table:
    """The rows with the table's label, which may be a comparison, spelled as the table has it."""
    label = table.settings.label
    if label is None or not table.columns.get(label) or not Target.fits(label, rows.schema.names):
        return rows
    classes = Classes()
    classes.encode(levels_of(table, label))
    target = Target.parse(label, rows.schema.names)
    indexes = pa.array(classes.encode(as_text(target.values(rows))), from_pandas=True)
    spelled = pa.array(classes.labels, pa.string()).take(indexes.cast(pa.int64()))
    return rows.drop_columns(target.column).append_column(label, spelled)


def label_name(target: Target) -> str:
    return f"{target.column} {target.operator} {target.value}" if target.operator else target.column


def _crosses(rows: Rows) -> dict[str, list[str]]:
    found = {}
    for cross in rows.encoder.columns.pairs if isinstance(rows, TableRows) else ():
        pair = [find_column(side, rows.roles, "the features") for side in split_cross(cross)]
        if rows.roles[pair[0]] is not rows.roles[pair[1]]:
            raise InputError(f"This model crosses two numbers or two categories, unlike {cross}.")
        found[" & ".join(pair)] = pair
    return found
