"""Whether a later file of a source has the columns that the first had."""

from collections.abc import Callable, Iterable

from eddyline.base.errors import InputError
from eddyline.sources.inputs import Input, excerpt
from eddyline.sources.names import name_key
from eddyline.sources.scan import Request


def check_header(
    later: Input,
    first_columns: list[str],
    needed: Iterable[str],
    request: Request,
    warn: Callable[[str], None],
) -> None:
    """Refuse a file whose values would be lost or exposed, and say so if it only lacks a column.

    A file that both lacks a column and brings a new one has probably renamed it.
    """
    if later.columns == first_columns:
        return
    present = set(map(name_key, later.columns))
    known = set(map(name_key, first_columns))
    lacking = [name for name in first_columns if name_key(name) not in present]
    new = [name for name in later.columns if name_key(name) not in known]
    if new and any(map(request.redaction.covers, lacking)):
        redacted = min(filter(request.redaction.covers, lacking))
        raise InputError(
            f'{later.name} lacks the redacted column "{redacted}", and has new columns that may '
            "hold its values. Give every file the same header."
        )
    if new and present.isdisjoint(known):
        raise InputError(
            f"{later.name} has none of the columns of the first file, such as "
            f"{excerpt(first_columns[0])}. Give every file the same header."
        )
    needed_keys = set(map(name_key, needed))
    lost = [name for name in lacking if name_key(name) in needed_keys]
    if lost and new:
        raise InputError(
            f'{later.name} has no column "{lost[0]}", but has a new one, {excerpt(new[0])}. '
            "Give the column the same name in every file."
        )
    if in_use := lost or list(filter(request.wants, lacking)):
        instead = f" It has a new one, {excerpt(new[0])}." if new else ""
        warn(f'{later.name} has no column "{in_use[0]}", so that is missing in its rows.{instead}')
