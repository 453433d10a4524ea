"""Scores as the columns that users get."""

import pyarrow as pa

from eddyline.base.errors import InputError
from eddyline.models.learner import Learner, Scores

MODEL_VERSION = "model_version"


def prediction_columns(
    learner: Learner, scores: Scores, threshold: float | None = None
) -> dict[str, pa.Array]:
    """`prediction`, and `probability` of the positive class or `probability_CLASS` for each."""
    if learner.task == "regress":
        if threshold is not None:
            raise InputError("--threshold is for a label with two classes, not a quantity.")
        return {"prediction": pa.array(scores[:, 0])}
    classes = learner.classes
    columns = {"prediction": classes.choose(scores, threshold)}
    if len(classes) == 2:
        return {**columns, "probability": pa.array(scores[:, classes.positive])}
    names = classes.names()
    return columns | {f"probability_{names[i]}": pa.array(scores[:, i]) for i in classes.order}
