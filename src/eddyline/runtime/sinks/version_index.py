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
                "start": when(version.start),
                "end": when(version.end),
                "current": version.number == versions.current,
                **score,
            }
        )
    return listed


def _score(version: ModelVersion, windows: pa.Table) -> Facts:
    """A window counts for the version that was in use when it ended."""
    ends = windows["end"].to_numpy()
    labelled = np.nan_to_num(as_numbers(windows["labelled"]))
    scored = (ends > version.start) & (labelled > 0) & np.isfinite(as_numbers(windows["loss"]))
    if version.end is not None:
        scored &= ends <= version.end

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
