"""A folder's model versions as users see them, each with its score."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from eddyline.base.columns import as_numbers
from eddyline.models.versions import ModelVersion, Versions

Facts = dict[str, Any]


def version_facts(
    versions: Versions, windows: pa.Table, when: Callable[[int | None], Any], earlier: list[Facts]
) -> list[Facts]:
    """A version's score is the mean loss of the labelled rows that were predicted under it.

    `earlier` is the last list. It has the scores of versions whose windows are past retention.
    """
    known = {facts["number"]: facts for facts in earlier}
    listed = []
    for version in versions.kept:
        score = _score(version, windows)
        before = known.get(version.number)
        if before and before["labelled_rows"] > score["labelled_rows"] and version.end is not None:
            score = {name: before[name] for name in score}
        listed.append(
            {
                "number": version.number,
                "reason": version.reason,
                "restored_from": version.restored_from,
                "start": _shown(when(version.start)),
                "end": _shown(when(version.end)),
                "current": version.number == versions.current,
                **score,
            }
        )
    return listed


def _shown(moment: Any) -> Any:
    """Without times, the clock stands at -1 until the first row."""
    return 0 if moment == -1 else moment


def _score(version: ModelVersion, windows: pa.Table) -> Facts:
    """A window counts for the version that was in use when it began."""
    starts = windows["start"].to_numpy()
    labelled = np.nan_to_num(as_numbers(windows["labelled"]))
    scored = (labelled > 0) & np.isfinite(as_numbers(windows["loss"]))
    if version.reason in ("time", "promoted"):  # these begin with a window, and others after a row
        scored &= starts >= version.start
    elif version.number > 1:
        scored &= starts > version.start
    if version.end is not None:
        scored &= starts < version.end

    def mean(name: str) -> float | None:
        if not scored.any():
            return None
        found = np.average(as_numbers(windows[name])[scored], weights=labelled[scored])
        return float(found) if np.isfinite(found) else None

    return {
        "labelled_rows": int(labelled[scored].sum()),
        "loss": mean("loss"),
        "baseline_loss": mean("baseline_loss"),
    }
