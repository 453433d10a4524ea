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
from eddyline.cluster.tables import without_rows
from eddyline.cluster.team import Team
from eddyline.features.roles import SETTLE_ROWS
from eddyline.loop.validator import ProgressiveValidator
from eddyline.models.learner import BlockLearner
from eddyline.models.metrics import Metrics
from eddyline.models.pipeline import Pipeline
from eddyline.models.tabular.learner import TableLearner
from eddyline.sources import Source

#: A pass has at least this many rounds. With four, the loss on short streams is up to 2% higher.
ROUNDS = 16

#: Takes a course through one part.
LearnPart = Callable[[ProgressiveValidator, Source], None]


def learn_parts(
    team: Team, course: ProgressiveValidator, sample: pa.Table, learn: LearnPart
) -> None:
    """One pass. The course has settled on `sample`, and afterwards has seen every part."""
    pipeline = course.model.pipeline
    sample = sample.slice(0, SETTLE_ROWS)
    team.divide(ROUNDS if pipeline.learner.abilities.needs_ancestor else 1)
    if not pipeline.learner.abilities.needs_ancestor:
        log.info("Each part is scored by a model of its own rows, and not by the merged one.")
        start = copy.deepcopy(course)
        _empty(start.model.pipeline, sample)
        merged = _round(team, team.parts, start, learn)
        _meet(pipeline, merged.model.pipeline)
        pipeline.learner.merge(merged.model.learner)
        _go_on(course, merged)
        return
    if isinstance(pipeline.learner, BlockLearner) and not course.model.rows:
        _take_first_step(pipeline, sample, pipeline.learner.block)
    for first in range(0, len(team.parts), team.size):
        merged = _round(team, team.parts[first : first + team.size], course, learn)
        pipeline.learner = merged.model.learner
        pipeline.encoder = merged.model.pipeline.encoder
        _go_on(course, merged)


def _round(
    team: Team, parts: list[Source], start: ProgressiveValidator, learn: LearnPart
) -> ProgressiveValidator:
    """A round that meets a new class or column is done again, with all workers knowing it."""
    while True:
        merged = team.fold(partial(_learn, learn, start), partial(_merge, start), parts)
        if _known(merged.model.pipeline) == _known(start.model.pipeline):
            return merged
        _meet(start.model.pipeline, merged.model.pipeline)


def _learn(learn: LearnPart, course: ProgressiveValidator, part: Source) -> ProgressiveValidator:
    course.metrics = Metrics(course.metrics.task)
    learn(course, part)
    _catch_up(course.model.pipeline)
    return course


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
    totals = [course.trainer.base_rate.totals for course in (ours, theirs, start)]
    totals = [np.pad(each, (0, max(map(len, totals)) - len(each))) for each in totals]
    ours.trainer.base_rate.totals = totals[0] + totals[1] - totals[2]


def _go_on(course: ProgressiveValidator, merged: ProgressiveValidator) -> None:
    course.metrics.merge(merged.metrics)
    course.model.rows = course.clock.rows = merged.model.rows
    course.trainer.base_rate = merged.trainer.base_rate


def _known(pipeline: Pipeline) -> tuple[int, int]:
    return len(pipeline.learner.classes.order), pipeline.encoder.revisions


def _meet(pipeline: Pipeline, other: Pipeline) -> None:
    """Take up the classes and the columns that `other` has met."""
    pipeline.learner.classes.encode(other.learner.classes.labels)
    if other.encoder.revisions > pipeline.encoder.revisions:
        pipeline.encoder = other.encoder


def _empty(pipeline: Pipeline, sample: pa.Table) -> None:
    """Leave a learner with no rows. A table keeps the values that it counts, and the sample's."""
    if isinstance(pipeline.learner, TableLearner):
        pipeline.learner.learn(pipeline.rows(sample), pipeline.supervision(sample))
        pipeline.learner.adopt(
            without_rows(pipeline.learner.caught_up().table), pipeline.learner.target
        )
    else:
        pipeline.learner = pipeline.learner.warm_clone()


def _take_first_step(pipeline: Pipeline, sample: pa.Table, rows: int) -> None:
    """Networks can be averaged only if they grew from the same first step."""
    first = sample.filter(~np.isnan(pipeline.supervision(sample).targets)).slice(0, rows)
    pipeline.learner.learn(pipeline.rows(first), pipeline.supervision(first))
    _catch_up(pipeline)


def _catch_up(pipeline: Pipeline) -> None:
    """Rows left over from a block would otherwise be learned by every worker of the next round."""
    if isinstance(pipeline.learner, BlockLearner):
        pipeline.learner = pipeline.learner.caught_up()
