"""What `explain`, `compare` and `pmi` share."""

from typing import Any

from eddyline.base.errors import InputError
from eddyline.base.options import Columns, Reading
from eddyline.features.roles import require_columns
from eddyline.features.terms import require_crosses
from eddyline.sources import Source, open_source
from eddyline.sources.parsing.cells import CellRules


def open_checked(what: Any, reading: Reading, columns: Columns) -> Source:
    source = open_source(what, reading)
    require_columns(source.columns, columns, source.name)
    require_crosses(source.columns, columns, reading.time, source.name)
    source.redaction.require_clear("--numeric", *columns.numeric)
    source.has_unused_columns |= bool(columns.ignore)
    source.cell_rules = CellRules()
    return source


def require_positive(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise InputError(f"--{name.replace('_', '-')} must be 1 or more, not {count}.")
