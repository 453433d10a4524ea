"""Models, their encoders and their labels.

A version-1 encoder read every value as it was spelled, and goes on doing so.
"""

import numpy as np

from eddyline.base.format.trees import Arrays, Tree, add_array, objects_with, rename, summaries

_AS_SPELLED = {"fold_case": False, "flag": False, "numeric": False, "widen": False, "missing": []}
#: Version 1 kept no range, so it is taken to be where a number wasn't cut off.
_CLIP = 8.0
_SAMPLE_ROWS = 4096
_COMMON = 64
_SHARED_COLUMNS = 16
_COUNTS = np.dtype(
    [(name, np.int64) for name in ("values", "outside", "steps", "tiny_steps")]
    + [("last", np.float64), ("resting", np.int64), ("rest", np.int64)]
)


def update(tree: Tree, arrays: Arrays) -> None:
    for model in summaries(tree, "model"):
        rename(model, fit="pipeline")
        model["first_rows"] = {"table": model.pop("buffer")}
        model["found_rules"] = []
        model["begun_in_version_1"] = model["first_rows"]["table"] is not None
    for owner in objects_with(tree, "task", "classes"):
        if isinstance(owner["classes"], dict):
            owner["classes"]["chosen"] = None
    for encoder in objects_with(tree, "fields", "rarities"):
        for field in encoder["fields"]:
            _update_field(field)
        counts = add_array(np.zeros(0, _COUNTS), arrays)
        encoder["reviewer"] = {"names": [], "counts": counts, "reviews": []}
        encoder["seen"] = {"bits": [], "odd_cells": []}


def _update_field(field: Tree) -> None:
    common = field["common"]
    field.update(
        rule=dict(_AS_SPELLED),
        cells={"numbers": True if field["scale"] else None, "mark": None, "unit": None},
        renewals=[],
        placeholders=[],
        vector=None,
        common_counts=[1] * len(common),
        shared_columns=_SHARED_COLUMNS if len(common) == _COMMON else 1,
    )
    if scale := field["scale"]:
        reach = _CLIP * float(scale["spread"])
        scale.update(
            low=scale["center"] - reach, high=scale["center"] + reach, step=0.0, count=_SAMPLE_ROWS
        )
