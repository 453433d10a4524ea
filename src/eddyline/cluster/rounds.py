"""Learning on several workers.

Models that descend a gradient are averaged after each round, in which every worker takes one part
(McDonald, Hall and Mann, "Distributed training strategies for the structured perceptron", 2010).
Table models and neighbours lose nothing in a merge, so they merge once.
"""

import copy
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from eddyline.base.errors import log
from eddyline.cluster.team import Team
from eddyline.features.roles import SETTLE_ROWS
from eddyline.loop.validator import ProgressiveValidator
from eddyline.models.metrics import Metrics
from eddyline.models.pipeline import Pipeline
from eddyline.sources import Source

#: A pass has at least this many rounds. With four, the loss on short streams is up to 2% higher.
ROUNDS = 16

#: Takes a validator through one part.
LearnPart = Callable[[ProgressiveValidator, Source], None]


def learn_parts(
    team: Team, validator: ProgressiveValidator, sample: pa.Table, learn: LearnPart
) -> None:
    """One pass. The validator has settled on `sample`, and afterwards has seen every part."""
    way = _average if validator.model.learner.abilities.needs_ancestor else _merge_once
    way(team, validator, sample.slice(0, SETTLE_ROWS), learn)


def _average(
    team: Team, validator: ProgressiveValidator, sample: pa.Table, learn: LearnPart
) -> None:
    pipeline = validator.model.pipeline
    team.divide(ROUNDS)
    if pipeline.learner.first_step_rows and not validator.model.rows:
        _take_first_step(pipeline, sample)
    for first in range(0, len(team.parts), team.size):
        merged = _round(team, team.parts[first : first + team.size], validator, learn)
        pipeline.learner = merged.model.learner
        pipeline.encoder = merged.model.pipeline.encoder
        _go_on(validator, merged)


def _merge_once(
    team: Team, validator: ProgressiveValidator, sample: pa.Table, learn: LearnPart
) -> None:
    log.info("Each part is scored by a model of its own rows, and not by the merged one.")
    team.divide(1)
    start = copy.deepcopy(validator)
    blank = start.model.pipeline
    blank.learner = blank.learner.emptied(blank.rows(sample), blank.supervision(sample))
    merged = _round(team, team.parts, start, learn)
    _meet(validator.model.pipeline, merged.model.pipeline)
    validator.model.learner.merge(merged.model.learner)
    _go_on(validator, merged)


def _round(
    team: Team, parts: list[Source], start: ProgressiveValidator, learn: LearnPart
) -> ProgressiveValidator:
    """A round that meets a new class or column is done again, with all workers knowing it."""
    while True:
        merged = team.fold(partial(_learn, learn, start), partial(_merge, start), parts)
        if _known(merged.model.pipeline) == _known(start.model.pipeline):
            return merged
        _meet(start.model.pipeline, merged.model.pipeline)


def _learn(learn: LearnPart, validator: ProgressiveValidator, part: Source) -> ProgressiveValidator:
    validator.metrics = Metrics(validator.metrics.task)
    learn(validator, part)
    # Rows left over from a block would otherwise be learned by every worker of the next round.
    validator.model.pipeline.learner = validator.model.learner.caught_up()
    return validator


def _merge(
    start: ProgressiveValidator, ours: ProgressiveValidator, theirs: ProgressiveValidator
) -> None:
    """Both went on from `start`, whose rows must count only once."""
    pipeline = ours.model.pipeline
    other = theirs.model.pipeline
    if not _known(pipeline) == _known(other) == _known(start.model.pipeline):
        _meet(pipeline, other)
        return
    pipeline.merge(other)
    pipeline.learner.count_once(start.model.learner)
    ours.metrics.merge(theirs.metrics)
    ours.model.rows = ours.clock.rows = ours.model.rows + theirs.model.rows - start.model.rows
    totals = [validator.trainer.base_rate.totals for validator in (ours, theirs, start)]
    totals = [np.pad(each, (0, max(map(len, totals)) - len(each))) for each in totals]
    ours.trainer.base_rate.totals = totals[0] + totals[1] - totals[2]


def _go_on(validator: ProgressiveValidator, merged: ProgressiveValidator) -> None:
    validator.metrics.merge(merged.metrics)
    validator.model.rows = validator.clock.rows = merged.model.rows
    validator.trainer.base_rate = merged.trainer.base_rate


def _known(pipeline: Pipeline) -> tuple[int, int]:
    return len(pipeline.learner.classes.order), pipeline.encoder.revisions


def _meet(pipeline: Pipeline, other: Pipeline) -> None:
    """Take up the classes and the columns that `other` has met."""
    pipeline.learner.classes.encode(other.learner.classes.labels)
    if other.encoder.revisions > pipeline.encoder.revisions:
        pipeline.encoder = other.encoder


def _take_first_step(pipeline: Pipeline, sample: pa.Table) -> None:
    """Networks can be averaged only if they grew from the same first step."""
    labelled = sample.filter(~np.isnan(pipeline.supervision(sample).targets))
    first = labelled.slice(0, pipeline.learner.first_step_rows)
    pipeline.learner.learn(pipeline.rows(first), pipeline.supervision(first))
    pipeline.learner = pipeline.learner.caught_up()
