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
from eddyline.cluster.tables import chose_apart, without_rows
from eddyline.cluster.team import Team
from eddyline.features.roles import SETTLE_ROWS
from eddyline.loop.course import Course
from eddyline.models.fit import Fit
from eddyline.models.learner import BlockLearner
from eddyline.models.metrics import Metrics
from eddyline.models.tabular.learner import TableLearner
from eddyline.sources import Source

#: A pass has at least this many rounds. With four, the loss on short streams is up to 2% higher.
ROUNDS = 16

#: Takes a course through one part.
LearnPart = Callable[[Course, Source], None]


def learn_parts(team: Team, course: Course, sample: pa.Table, learn: LearnPart) -> None:
    """One pass. The course has settled on `sample`, and afterwards has seen every part."""
    fit, sample = course.model.fit, sample.slice(0, SETTLE_ROWS)
    team.divide(ROUNDS if fit.learner.needs_ancestor else 1)
    if not fit.learner.needs_ancestor:
        log.info("Each part is scored by a model of its own rows, and not by the merged one.")
        start = copy.deepcopy(course)
        _empty(start.model.fit, sample)
        merged = _round(team, team.parts, start, learn)
        _meet(fit, merged.model.fit)
        fit.learner.merge(merged.model.learner)
        _go_on(course, merged)
        return
    if isinstance(fit.learner, BlockLearner) and not course.model.rows:
        _take_first_step(fit, sample, fit.learner.block)
    for first in range(0, len(team.parts), team.size):
        merged = _round(team, team.parts[first : first + team.size], course, learn)
        fit.learner = merged.model.learner
        _go_on(course, merged)


def _round(team: Team, parts: list[Source], start: Course, learn: LearnPart) -> Course:
    """A round that meets a new class or column is done again, with all workers knowing it."""
    while True:
        merged = team.fold(partial(_learn, learn, start), partial(_merge, start), parts)
        ours, theirs = start.model.learner, merged.model.learner
        if _known(merged.model.fit) != _known(start.model.fit):
            _meet(start.model.fit, merged.model.fit)
        elif (
            isinstance(ours, TableLearner)
            and isinstance(theirs, TableLearner)
            and chose_apart(ours.table, theirs.table)
        ):
            ours.adopt(without_rows(theirs.table), theirs.target)
        else:
            return merged


def _learn(learn: LearnPart, course: Course, part: Source) -> Course:
    course.metrics = Metrics(course.metrics.task)
    learn(course, part)
    _catch_up(course.model.fit)
    return course


def _merge(start: Course, ours: Course, theirs: Course) -> None:
    """Both went on from `start`, whose rows must count only once."""
    fit, other = ours.model.fit, theirs.model.fit
    if not _known(fit) == _known(other) == _known(start.model.fit):
        _meet(fit, other)
        return
    fit.merge(other)
    fit.learner.count_once(start.model.learner)
    ours.metrics.merge(theirs.metrics)
    ours.model.rows = ours.clock.rows = ours.model.rows + theirs.model.rows - start.model.rows
    totals = [course.trainer.base_rate.totals for course in (ours, theirs, start)]
    totals = [np.pad(each, (0, max(map(len, totals)) - len(each))) for each in totals]
    ours.trainer.base_rate.totals = totals[0] + totals[1] - totals[2]


def _go_on(course: Course, merged: Course) -> None:
    course.metrics.merge(merged.metrics)
    course.model.rows = course.clock.rows = merged.model.rows
    course.trainer.base_rate = merged.trainer.base_rate


def _known(fit: Fit) -> tuple[int, int]:
    return len(fit.learner.classes.order), len(fit.encoder.fields)


def _meet(fit: Fit, other: Fit) -> None:
    """Take up the classes and the columns that `other` has met."""
    fit.learner.classes.encode(other.learner.classes.labels)
    if len(other.encoder.fields) > len(fit.encoder.fields):
        fit.encoder = other.encoder


def _empty(fit: Fit, sample: pa.Table) -> None:
    """Leave a learner with no rows. A table keeps the values that it counts, and the sample's."""
    if isinstance(fit.learner, TableLearner):
        fit.learner.learn(fit.rows(sample), fit.lesson(sample))
        fit.learner.adopt(without_rows(fit.learner.caught_up().table), fit.learner.target)
    else:
        fit.learner = fit.learner.renewed()


def _take_first_step(fit: Fit, sample: pa.Table, rows: int) -> None:
    """Networks can be averaged only if they grew from the same first step."""
    first = sample.filter(~np.isnan(fit.lesson(sample).targets)).slice(0, rows)
    fit.learner.learn(fit.rows(first), fit.lesson(first))
    _catch_up(fit)


def _catch_up(fit: Fit) -> None:
    """Rows left over from a block would otherwise be learned by every worker of the next round."""
    if isinstance(fit.learner, BlockLearner):
        fit.learner = fit.learner.caught_up()
