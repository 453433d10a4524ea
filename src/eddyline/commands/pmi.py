"""`pmi`: what occurs together."""

from dataclasses import asdict, dataclass
from typing import Any, Unpack

import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.columns import as_text, column_or_nulls, find_column
from eddyline.base.errors import InputError, log
from eddyline.base.options import Columns, Reading, group_options
from eddyline.base.options.keywords import TableKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.base.units import parse_bytes
from eddyline.commands.questions import open_checked, require_positive
from eddyline.commands.results import Result
from eddyline.features.roles import Role, infer_roles
from eddyline.insights.passes import first_rows, rereading, spooled
from eddyline.insights.pmi.associations import Associations, Pair
from eddyline.insights.pmi.groups import baskets, by_basket, lines

MAX_SPAN = 100


@dataclass(frozen=True)
class PmiResult(Result):
    rows: int
    skipped_rows: int
    #: How many words or items were read, and how many pairs they made.
    tokens: int
    pairs_seen: int
    min_count: int
    pairs: list[Pair]

    def _facts(self) -> dict[str, Any]:
        return asdict(self)


@with_options_shown
def pmi(
    source: Any,
    *,
    span: int = 1,
    basket: str | None = None,
    top: int = 10,
    min_count: int | None = None,
    budget: str | int = "2MB",
    seed: int = 0,
    **options: Unpack[TableKeywords],
) -> PmiResult:
    """The pairs that occur together most, beyond what their own frequencies would give.

    A pair is two words of a line, or two items of a basket. `features` or `text` names the column.

    Parameters
    ----------
    source
        Paths, a frame or rows.
    span
        Pair each word with this many that follow it.
    basket
        Pair the items of rows that share this column instead, such as an order.
    top
        The most pairs to give.
    min_count
        How often a pair must occur: by default 50 times, or fewer in a small source.
    budget
        Memory for the sketch that finds pairs. A small one may miss some.
    seed
        Seeds the sampling of unrelated pairs.

    Examples
    --------
    >>> posts = [{"post": f"{a} new york {b}"} for a in "abcd" for b in "abcd"] * 3
    >>> [(pair.left, pair.right, pair.count) for pair in pmi(posts, top=1).pairs]
    [('new', 'york', 48)]
    """
    require_positive(span=span, top=top, min_count=min_count)
    if span > MAX_SPAN or (basket and span != 1):
        raise InputError(f"--span is up to {MAX_SPAN} words of text, and isn't for baskets.")
    reading, columns = group_options(options, Reading, Columns)
    size = parse_bytes(budget)
    data = open_checked(source, reading, columns)
    group = [find_column(basket, data.columns, data.name)] if basket else []
    asked = (*columns.features, *columns.text, *columns.categorical)
    named = list(dict.fromkeys(find_column(name, data.columns) for name in asked))
    named = [name for name in named if name not in group]
    with rereading(data, [*named, *group] if named else None) as passes:
        chosen = named or _likely_columns(first_rows(passes("Reading")), columns, group)
        if not basket:
            found = Associations(lambda activity: lines(passes(activity, chosen), chosen), span)
            pairs = found.strongest(size, top, min_count, seed)
        else:
            with spooled(by_basket(passes("Grouping", chosen + group), group[0], chosen)) as items:
                found = Associations(lambda activity: baskets(items(activity)), None)
                pairs = found.strongest(size, top, min_count, seed)
    return PmiResult(data.rows, data.skipped_rows, found.words, found.pairs, found.least, pairs)


def _likely_columns(sample: pa.Table, columns: Columns, basket: list[str]) -> list[str]:
    """The columns of text or, in baskets, the column that differs most from row to row."""
    roles = infer_roles(sample, columns, basket)
    if len(roles) == 1:
        return list(roles)
    if basket:
        names = [name for name in roles if roles[name] in (Role.CATEGORY, Role.TEXT)]
        distinct = [len(pc.unique(as_text(column_or_nulls(sample, name)))) for name in names]
        chosen = [names[distinct.index(max(distinct))]] if names else []
    else:
        chosen = [name for name in roles if roles[name] is Role.TEXT]
    if not chosen:
        raise InputError(
            "Name the column of items with --features."
            if basket
            else "No column looks like text. Name one with --text, or group rows with --basket."
        )
    log.info(f"Reading {', '.join(chosen)}. Choose other columns with --features.")
    return chosen
