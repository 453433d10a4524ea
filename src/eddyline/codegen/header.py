"""What the templates are told of a model.

They are a second implementation of `features` and `models.linear`, step for step and to within
rounding. The tests compile them and compare the two.
"""

import re
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pyarrow as pa

from eddyline.base.errors import InputError
from eddyline.codegen import literals
from eddyline.codegen.features import feature_facts
from eddyline.models.catalog import LINEAR, abilities_of
from eddyline.models.learner import LARGEST_TARGET
from eddyline.models.linear.descent import FAINT, MANY
from eddyline.models.linear.losses import LARGEST_LOG, LONGEST_STEP, LOSSES, STRONGEST_PULL
from eddyline.models.linear.rule import L1_HORIZON, L1_PERIOD, PRIOR
from eddyline.models.linear.standardiser import FARTHEST
from eddyline.models.linear.ways import WAYS
from eddyline.models.model import Model

#: Beyond this, compilers take minutes and gigabytes over the initialiser.
MAX_BYTES = 16 << 20


def exportable(model: Model) -> Model:
    """A copy of the model that learns as its header will: settled, and with no race or history."""
    if model.redaction:
        raise InputError(
            "A redacted model can't be exported: the header would need the key to hash values, and "
            "would give it away. Learn it without --redact, or --ignore those columns."
        )
    if not model.learner.abilities.exports:
        *others, last = (name for name in LINEAR if abilities_of(name).exports)
        raise InputError(
            f"A model of kind {model.learning.model} can't be exported. Choose another --model: "
            f"{', '.join(others)} or {last}."
        )
    if not model.pipeline.encoder.used() and not model.pipeline.encoder.time:
        raise InputError("The model has no features. Learn it again, with --features.")
    if model.learner.task == "classify" and len(model.learner.classes.order) < 2:
        raise InputError("The model has met fewer than two classes. Learn more rows first.")
    if model.nbytes > MAX_BYTES:
        raise InputError(f"A header holds up to {MAX_BYTES >> 20} MB. Use a smaller --budget.")
    twin = model.copy()
    pipeline = twin.settle(pa.table({}))
    pipeline.learner = pipeline.learner.for_export()
    return twin


def render(model: Model, prefix: str) -> str:
    """The header of an `exportable` model, whose names all begin with `prefix`."""

    def template(name: str) -> str:
        source = files("eddyline.codegen").joinpath("templates", name).read_text("utf-8")
        # Jinja's own line statements would swallow the blank lines after them.
        source = re.sub("^%% (.*)$", r"{% \1 %}", source, flags=re.MULTILINE)
        return source.replace("eddy_", f"{prefix}_").replace("EDDY_", f"{prefix.upper()}_")

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(template),
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    for name in ("text", "double", "float32", "unsigned", "entry", "listed"):
        environment.filters[name] = getattr(literals, name)
    target = model.pipeline.target
    encoder = model.pipeline.encoder
    learner: Any = model.learner
    return environment.get_template("model.h").render(
        label=model.labels.label or "label",
        rows=f"{model.rows:,}",
        largest_label=min(target.absurd if target else np.inf, LARGEST_TARGET),
        **feature_facts(encoder, learner.terms(encoder)),
        **_weights(learner),
        **_learning(learner),
    )


def _weights(learner: Any) -> dict[str, Any]:
    weights = learner.weights
    keys, entries, cells, lanes = weights.table
    entries = entries[: len(keys) + cells + learner.outputs]
    if weights.policy:  # a sketch's slots only name its heaviest features
        entries = entries[len(keys) :]
        keys = keys[:0]
    return {
        "keys": keys.tolist(),
        "entries": entries.tolist(),
        "bytes": f"about {keys.nbytes + entries.nbytes:,}",
        "cells": cells,
        "depth": weights.depth,
        "ways": WAYS,
        "adaptive": entries.shape[1] > lanes,
        "steps": weights.steps,
        "heads": weights.heads,
        "scale": weights.progress.scale[0],
        "dead_zone": weights.progress.dead_zone[0],
    }


def _learning(learner: Any) -> dict[str, Any]:
    classes = learner.classes
    rule = learner.rule
    order = classes.order if learner.task == "classify" else []
    weighing = learner.class_weights
    heads = np.arange(learner.outputs)
    counts = np.pad(weighing.counts, (0, learner.outputs - len(weighing.counts)))
    return {
        "rule": rule,
        "loss": next(name for name in LOSSES if LOSSES[name] == rule.loss),
        "longest_step": LONGEST_STEP[rule.loss],
        "l1_period": L1_PERIOD,
        "prior": PRIOR,
        "outputs": learner.outputs,
        "classes": [classes.names()[head] for head in order],
        "head_of": order,
        "class_counts": counts.tolist() if weighing.balanced else None,
        "class_weights": weighing.of(heads, classes).tolist() if weighing.by_label else None,
        "mixture": learner.race.mixture if len(rule.constant) > 1 and not rule.pull else None,
        "standardiser": learner.standardiser,
        "floor": learner.floor,
        "many": MANY,
        "faint": FAINT,
        "farthest": FARTHEST,
        "l1_horizon": L1_HORIZON,
        "largest_log": LARGEST_LOG,
        "strongest_pull": STRONGEST_PULL,
    }
