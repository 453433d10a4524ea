"""`explain`: what marks these rows."""

from dataclasses import asdict, dataclass
from typing import Any, Unpack

from eddyline.base.options import Columns, Reading, group_options
from eddyline.base.options.keywords import TableKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.base.units import parse_bytes
from eddyline.commands.questions import open_checked, require_positive
from eddyline.commands.results import Result
from eddyline.insights.explain.explanation import Explanation, Marker
from eddyline.insights.explain.marking import Marking, column_of
from eddyline.insights.items import item_encoder
from eddyline.insights.passes import spooled
from eddyline.insights.row_sets.order import shuffled

#: A finding needs the usual number of rows. In a small source it needs one for each so many of
#: the source's, but no fewer than the fewest.
_USUAL = 200
_ROWS_FOR_EACH = 500
_FEWEST = 5


@dataclass(frozen=True)
class ExplainResult(Result):
    rows: int
    skipped_rows: int
    labelled_rows: int
    marked_rows: int
    #: The condition that marks a row, with any percentile replaced by its value.
    label: str
    min_count: int
    #: What raises the risk, and what lowers it.
    top_features: list[Marker]
    protective: list[Marker]

    def _facts(self) -> dict[str, Any]:
        return asdict(self)


@with_options_shown
def explain(
    source: Any,
    *,
    label: str,
    top: int = 10,
    min_count: int | None = None,
    budget: str | int = "256KB",
    **options: Unpack[TableKeywords],
) -> ExplainResult:
    """The values, and pairs of values, that raise the risk of `label` most, and that lower it.

    Parameters
    ----------
    source
        Paths, a frame or rows.
    label
        A column with two values, or a comparison such as "delay > 120" or "delay > p99".
    top
        The most findings of each kind.
    min_count
        The fewest rows behind a finding: by default 200, or fewer in a small source.
    budget
        Memory for the sketch that finds them. A small one may miss some.

    Examples
    --------
    >>> calls = [{"os": os, "slow": os == "old"} for os in ["new", "new", "new", "old"] * 50]
    >>> [(found.name, found.support) for found in explain(calls, label="slow").top_features]
    [('os=old', 50)]
    """
    require_positive(top=top, min_count=min_count)
    reading, columns = group_options(options, Reading, Columns)
    size = parse_bytes(budget)
    data = open_checked(source, reading, columns)
    column = column_of(label, data.columns, data.name)
    data.redaction.require_clear("--label", column)
    wanted = [*columns.features, column] if columns.features else None
    # The sketch leans towards the latest rows, so in a sorted file it would miss what came first.
    sample, tables = shuffled(data.batches(wanted, ordered=False), columns, seed=0)
    with spooled(tables) as passes:
        marking = Marking.of(label, data.columns, passes)
        encoder = item_encoder(sample, columns, [column], data.time, reading.timezone)
        least = min_count or min(max(marking.rows // _ROWS_FOR_EACH, _FEWEST), _USUAL)
        risky, protective = Explanation(passes, marking, encoder, size).markers(top, least)
    return ExplainResult(
        rows=data.rows,
        skipped_rows=data.skipped_rows,
        labelled_rows=marking.rows,
        marked_rows=marking.marked,
        label=marking.label,
        min_count=least,
        top_features=risky,
        protective=protective,
    )
