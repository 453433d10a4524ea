"""`explain`: what marks these rows."""

from dataclasses import asdict, dataclass
from typing import Any

from eddyline.base.options import Columns, Reading, group_options
from eddyline.base.units import parse_bytes
from eddyline.commands.questions import open_checked, require_positive
from eddyline.commands.results import Result
from eddyline.features.encoder import Encoder
from eddyline.insights.explain.explanation import Explanation, Marker
from eddyline.insights.explain.marking import Marking, column_of
from eddyline.insights.items import announce
from eddyline.insights.passes import first_rows, rereading


@dataclass(frozen=True)
class ExplainResult(Result):
    rows: int
    skipped_rows: int
    labelled_rows: int
    marked_rows: int
    #: The condition that marks a row, with any percentile replaced by its value.
    label: str
    min_count: int
    top_features: list[Marker]

    def _facts(self) -> dict[str, Any]:
        return asdict(self)


def explain(
    source: Any,
    *,
    label: str,
    top: int = 10,
    min_count: int | None = None,
    budget: str | int = "256KB",
    **options: Any,
) -> ExplainResult:
    """The values, and pairs of values, that raise the risk of `label` most.

    `label` is a column with two values, or a comparison such as "delay > 120" or "delay > p99". A
    finding needs `min_count` rows: by default 200, or fewer in a small source. `options` are the
    fields of `Reading` and `Columns`.

    >>> calls = [{"os": os, "slow": os == "old"} for os in ["new", "new", "new", "old"] * 50]
    >>> [(found.name, found.support) for found in explain(calls, label="slow").top_features]
    [('os=old', 50)]
    """
    require_positive(top=top, min_count=min_count)
    reading, columns = group_options(options, Reading, Columns)
    size, data = parse_bytes(budget), open_checked(source, reading, columns)
    column = column_of(label, data.columns, data.name)
    data.redaction.require_clear("--label", column)
    with rereading(data, [*columns.features, column] if columns.features else None) as passes:
        marking = Marking.of(label, data.columns, passes)
        sample = first_rows(passes("Reading"))
        encoder = Encoder(
            sample, columns, reserved=[column], time=data.time, timezone=reading.timezone
        )
        announce(encoder)
        least = min_count or min(max(marking.rows // 500, 5), 200)
        markers = Explanation(passes, marking, encoder, size).markers(top, least)
    return ExplainResult(
        data.rows, data.skipped_rows, marking.rows, marking.marked, marking.label, least, markers
    )
