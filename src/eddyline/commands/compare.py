"""`compare`: what differs between two streams."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from typing import Any, Unpack, get_args

import numpy as np
import pyarrow as pa

from eddyline.base.columns import concat, match_column
from eddyline.base.errors import InputError, log, require_choice
from eddyline.base.options import Columns, Reading, group_options
from eddyline.base.options.keywords import TableKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.base.units import parse_bytes
from eddyline.commands.questions import open_checked, require_positive
from eddyline.commands.results import Result
from eddyline.features.roles import SETTLE_ROWS
from eddyline.features.terms import split_cross
from eddyline.insights.compare.comparison import (
    ComparedStream,
    Difference,
    Method,
    StreamComparison,
)
from eddyline.insights.compare.numbers import NumberShift
from eddyline.insights.items import item_encoder
from eddyline.insights.passes import even_sample, rereading, spooled
from eddyline.models.classes import Classes
from eddyline.models.target import FEW_CLASSES, Target
from eddyline.sources import Source


@dataclass(frozen=True)
class ComparedSide:
    name: str
    rows: int


@dataclass(frozen=True)
class CompareResult(Result):
    rows: int
    skipped_rows: int
    a: ComparedSide
    b: ComparedSide
    top_features: list[Difference]
    #: The numbers whose distribution differs.
    numbers: list[NumberShift]

    def _facts(self) -> dict[str, Any]:
        return asdict(self)


@with_options_shown
def compare(
    a: Any,
    b: Any = None,
    *,
    by: str | None = None,
    top: int = 10,
    min_count: int = 1,
    budget: str | int = "256KB",
    method: Method = "awm",
    **options: Unpack[TableKeywords],
) -> CompareResult:
    """What differs between `a` and `b`: the items whose share changed most, and the numbers.

    With `cross` and no `features`, only the crosses are compared.

    Parameters
    ----------
    a, b
        Paths, frames or rows.
    by
        Split `a` instead: by a column with two values, or by a comparison, which holds for B.
    top
        The most items, and the most numbers, to give.
    min_count
        The fewest rows behind an item.
    budget
        Memory for the sketch that finds items. A small one may miss some.
    method
        That sketch: "awm", or "count-min" as a baseline.

    Examples
    --------
    >>> before = [{"port": 80}] * 450 + [{"port": 22}] * 50
    >>> after = [{"port": 80}] * 100 + [{"port": 22}] * 100
    >>> [(found.name, found.ratio) for found in compare(before, after, top=1).top_features]
    [('port=22', 5.0)]
    """
    require_positive(top=top, min_count=min_count)
    require_choice("method", method, get_args(Method))
    if (b is None) == (by is None):
        raise InputError("Give two sources to compare, or one source and --by COLUMN.")
    size = parse_bytes(budget)
    reading, columns = group_options(options, Reading, Columns)
    only_crosses = bool(columns.pairs and not columns.features)
    sources = [open_checked(what, reading, columns) for what in ([a] if by else [a, b])]
    if only_crosses:
        sides = (side.strip() for cross in columns.pairs for side in split_cross(cross))
        named = [side for side in sides if match_column(side, sources[0].columns)]
        columns = replace(columns, features=tuple(named))
    wanted = list(columns.features) or None
    with ExitStack() as stack:
        if by:
            target = Target.parse(by, sources[0].columns, sources[0].name)
            if target.operator:
                sources[0].redaction.require_clear("--by", target.column)
            streams, names = _split(sources[0], target, wanted, stack)
            left_out = [target.column]
        else:
            streams = [_whole(source, wanted, stack) for source in sources]
            names = [source.name for source in sources]
            left_out = _unshared(*sources)
        samples = (
            even_sample(s.passes("Reading"), s.rows, SETTLE_ROWS // 2, columns) for s in streams
        )
        sample = concat(samples)
        encoder = item_encoder(sample, columns, left_out, sources[0].time, reading.timezone)
        comparison = StreamComparison(streams[0], streams[1], encoder, only_crosses)
        differences, shifted = comparison.differences(size, method, top, min_count)
    return CompareResult(
        sum(source.rows for source in sources),
        sum(source.skipped_rows for source in sources),
        ComparedSide(names[0], streams[0].rows),
        ComparedSide(names[1], streams[1].rows),
        differences,
        shifted,
    )


def _whole(source: Source, columns: list[str] | None, stack: ExitStack) -> ComparedStream:
    passes = stack.enter_context(rereading(source, columns))
    return ComparedStream(passes, sum(map(len, passes("Counting"))))


def _unshared(a: Source, b: Source) -> list[str]:
    """Columns that only one side has. Their being missing would drown every other difference."""
    pairs = ((a, b), (b, a))
    names = [n for own, other in pairs for n in own.columns if not match_column(n, other.columns)]
    if len(names) == len(a.columns) + len(b.columns):
        raise InputError(f"{a.name} and {b.name} have no column in common. Check their headers.")
    if names:
        log.warning(f"Left out, since only one source has it: {', '.join(names[:20])}.")
    return names


def _split(
    source: Source, target: Target, columns: list[str] | None, stack: ExitStack
) -> tuple[list[ComparedStream], list[str]]:
    """The two sides of one source, and their names. It is spooled, as both are read at once."""
    tables = source.batches(columns and [*columns, target.column], ordered=False)
    passes = stack.enter_context(spooled(tables))
    classes = Classes()
    counts = np.zeros(2, np.int64)
    for table in passes("Counting"):
        values = target.values(table)
        classes.encode(values.unique()[:FEW_CLASSES])
        if len(classes) > 2:
            break
        indexes = classes.encode(values)
        counts += [np.count_nonzero(indexes == index) for index in range(2)]
    names = [classes.names()[index] for index in classes.order]
    if len(names) != 2:
        raise InputError(
            f"--by needs two values, and it has {'more' if len(names) > 2 else 'fewer'} in "
            f"{source.name}. Give a comparison that some rows meet, such as "
            f"--by {shlex.quote(f'{target.column} == VALUE')}."
        )

    def side(wanted: int) -> ComparedStream:
        def read(activity: str, only: list[str] | None = None) -> Iterator[pa.Table]:
            for table in passes(activity):
                yield table.filter(classes.encode(target.values(table)) == wanted)

        return ComparedStream(read, int(counts[wanted]))

    if target.operator:
        names = ["the rest", f"{target.column} {target.operator} {target.value}"]
    else:
        names = [f"{target.column}={name}" for name in names]
    return [side(index) for index in classes.order], names
