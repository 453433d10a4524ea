"""Each window's metrics and estimates, as columns of the table of windows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.arrays import Integers
from eddyline.drift.performance.figures import ESTIMATED, METRICS, Yardstick
from eddyline.drift.performance.ledger import Ledger, Sum

#: `loss` and `baseline_loss` are log loss or mean squared error, and `expected_loss` the estimate
#: of the first. `label_mean` is the share of positives, or the mean of a quantity.
FIGURES = (
    "loss",
    "baseline_loss",
    "expected_loss",
    "label_mean",
    *METRICS,
    *(f"estimated_{metric}" for metric in ESTIMATED),
)
_SCHEMA = pa.schema(
    {"window": pa.int64(), "labelled": pa.int64(), **dict.fromkeys(FIGURES, pa.float64())}
)
_MOST_PARTS = 64


class WindowFigures:
    """Keeps the figures of the windows that have left the ledger."""

    _retired: list[pa.Table]

    def __init__(self) -> None:
        self._retired = []

    def retire(self, ledger: Ledger, count: int, yardstick: Yardstick) -> None:
        """Take the oldest windows out of the ledger."""
        self._retired.append(_figures(ledger, count, yardstick))
        ledger.drop(count)
        if len(self._retired) > _MOST_PARTS:
            self._retired = [pa.concat_tables(self._retired).combine_chunks()]

    def forget(self, before: int) -> None:
        self._retired = [part for part in self._retired if part["window"][-1].as_py() >= before]

    def annotate(
        self, table: pa.Table, windows: Integers, ledger: Ledger, yardstick: Yardstick
    ) -> pa.Table:
        """Add the figures to a table that has a row for each of these windows."""
        known = pa.concat_tables([*self._retired, _figures(ledger, len(ledger.windows), yardstick)])
        figures = known.take(pc.index_in(windows, known["window"].combine_chunks()))
        columns = {name: table[name] for name in table.column_names}
        columns["labelled"] = figures["labelled"].fill_null(0)
        return pa.table(columns | {name: figures[name] for name in FIGURES})


def _figures(ledger: Ledger, count: int, yardstick: Yardstick) -> pa.Table:
    tally = ledger.tallies(slice(count))
    labelled = tally.sums[:, Sum.LABELLED]
    means = tally.sums.T / np.where(labelled > 0, labelled, np.nan)
    figures = {metric: yardstick.measure(metric, tally).value for metric in METRICS}
    figures |= {f"estimated_{name}": yardstick.estimate(name, tally).value for name in ESTIMATED}
    figures |= {
        "loss": means[Sum.LOSS] if yardstick.is_quantity else figures["log_loss"],
        "baseline_loss": means[Sum.BASELINE_LOSS],
        "expected_loss": figures["estimated_log_loss"],
        "label_mean": np.where(tally.sums[:, Sum.MANY_CLASSES] > 0, np.nan, means[Sum.ACTUAL]),
    }
    floats = (pa.array(figures[name], from_pandas=True) for name in FIGURES)
    return pa.table([ledger.windows[:count], labelled.astype(np.int64), *floats], _SCHEMA)
