"""`show` and `merge`."""

from typing import Annotated, Any, Literal

from cyclopts import Parameter

import eddyline
from eddyline.cli import parameters as p
from eddyline.cli.models import size_of
from eddyline.cli.terminal import Facts, number, present, print_table, say

#: Longer lists and mappings are cut to this many entries. `--json` has them all.
_LISTED = 30


def show(
    file: Annotated[str, Parameter(name="FILE", help="A model, sketch, table or profile.")],
    /,
    *,
    top: p.Top = 10,
    order: Annotated[
        Literal["evidence", "weight"],
        p.out("Rank features by how many predictions they move, or by raw weight."),
    ] = "evidence",
    json: p.Json = False,
) -> None:
    """Describe any saved summary.

    Example: eddyline show shop.eddy --top 20
    """
    present(eddyline.show(file, top=top, order=order), json, print_summary)


def merge(
    files: Annotated[list[str], Parameter(name="FILE", help="Summaries of one kind.")],
    /,
    *,
    out: Annotated[str, p.out("Save the result as this .eddy file.")],
    json: p.Json = False,
) -> None:
    """Merge summaries that were made apart.

    Example: eddyline merge shop.eddy shop.eddy --out both.eddy
    """
    present(eddyline.merge(files, out=out), json, print_summary)


def print_summary(facts: Facts) -> None:
    say(f"{facts['kind']}, {size_of(facts)}", "bold")
    rest = {k: v for k, v in facts.items() if k not in ("kind", "bytes", "bytes_beside")}
    tables = {k: v for k, v in rest.items() if isinstance(v, list) and v and isinstance(v[0], dict)}
    for name, value in rest.items():
        if name not in tables and value not in (None, [], {}):
            say(f"{name.replace('_', ' ')}: {_inline(value)}")
    for name, rows in tables.items():
        keys = list(rows[0])
        say()
        say(name.replace("_", " "), "bold")
        print_table(
            [key.replace("_", " ") for key in keys], ([row.get(k) for k in keys] for row in rows)
        )


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{key} ({_inline(item)})" for key, item in value.items()]
    if not isinstance(value, list):
        return number(value)
    more = f" and {len(value) - _LISTED} more" if len(value) > _LISTED else ""
    return ", ".join(map(_inline, value[:_LISTED])) + more
