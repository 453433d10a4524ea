"""Reading the rows to predict, and saying what they lack or have that is unfamiliar."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from eddyline.base.columns import match_column
from eddyline.base.errors import InputError, log
from eddyline.features.encoder import Encoder
from eddyline.features.familiarity import Finding, Surprises
from eddyline.features.view import ColumnView
from eddyline.sources import Source
from eddyline.sources.parsing.cells import CellRules

#: A longer batch is judged by this many evenly spaced rows.
_JUDGED_ROWS = 4096
#: A message names this many columns at most.
_NAMED = 20


class PredictionReader:
    """Each thing is said once, however often the model predicts."""

    def __init__(self) -> None:
        #: The columns that were "absent" are among these.
        self.said: set[Finding] = set()

    def batches(
        self, source: Source, encoder: Encoder, keep: dict[str, str], also: Iterable[str]
    ) -> Iterator[pa.Table]:
        times = [encoder.time] if encoder.time else []
        wanted = [field.name for field in encoder.used()] + times
        absent = [name for name in wanted if match_column(name, source.columns) is None]
        if wanted and absent == wanted and source.paths:
            raise InputError(
                f"{source.name} has none of the model's columns ({', '.join(wanted[:_NAMED])})."
            )
        if unsaid := [name for name in absent if (name, "absent") not in self.said]:
            self.said.update((name, "absent") for name in unsaid)
            names = ", ".join(unsaid[:_NAMED])
            log.warning(f"Taken as missing, since {source.name} lacks it: {names}.")
        source.cell_rules = CellRules(encoder.cell_rules)
        columns = [*wanted, *also] if absent != wanted else None
        surprises = Surprises(encoder.seen, encoder.seed)
        for table in source.batches(
            columns, ordered=False, times=times, verbatim=keep, activity="Predicting"
        ):
            spaced = np.arange(0, len(table), math.ceil(len(table) / _JUDGED_ROWS) or 1)
            surprises.update(encoder.used(), ColumnView(table).take(spaced), len(table))
            yield table
        unsaid_findings = [pair for pair in surprises.findings() if pair[0] not in self.said]
        self.said.update(finding for finding, _ in unsaid_findings)
        for _, sentence in unsaid_findings[:_NAMED]:
            log.warning(sentence)
