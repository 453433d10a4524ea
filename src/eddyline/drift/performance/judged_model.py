"""What the monitor needs to know of the model that it judges, be that ours or another's."""

from dataclasses import dataclass

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError
from eddyline.base.options import Watching
from eddyline.drift.performance import figures
from eddyline.drift.performance.figures import Yardstick
from eddyline.models.given_scores import GivenScores
from eddyline.models.pipeline import Pipeline


@dataclass(frozen=True)
class JudgedModel:
    pipeline: Pipeline

    @property
    def given(self) -> GivenScores | None:
        """The reader of another model's scores. None if the model is ours."""
        learner = self.pipeline.learner
        return learner if isinstance(learner, GivenScores) else None

    @property
    def has_scores(self) -> bool:
        return self.given is None or bool(self.given.columns)

    @property
    def has_labels(self) -> bool:
        return self.pipeline.target is not None

    @property
    def is_quantity(self) -> bool:
        return self.pipeline.learner.task == "regress"

    @property
    def has_two_classes(self) -> bool:
        return self.pipeline.learner.outputs == 2

    @property
    def positive(self) -> int:
        """Of two classes, the index of the one that scores stand for."""
        return min(self.pipeline.learner.classes.positive, 1)

    @property
    def positive_name(self) -> str:
        return self.pipeline.learner.classes.names()[self.positive]

    @property
    def positive_rows(self) -> str:
        """Such as "fraud", or "rows with delay > 15"."""
        target = self.pipeline.target
        if target and target.operator and self.positive == 1:
            return f"rows with {target.column} {target.operator} {target.value}"
        return self.positive_name

    @property
    def column(self) -> str:
        """What its signals are filed under: the label or, failing that, the score."""
        if self.pipeline.target:
            return self.pipeline.target.column
        return self.given.columns[0] if self.given and self.given.columns else "score"

    def threshold(self, watching: Watching) -> float:
        """`--threshold` is in the scores' own unit, and this is between 0 and 1."""
        if watching.threshold is None:
            return 0.5
        given = self.given
        return given.as_probability(watching.threshold) if given else float(watching.threshold)

    def yardstick(self, watching: Watching, calibration: Floats | None) -> Yardstick:
        are_probabilities = self.given is None or self.given.are_probabilities
        return Yardstick(self.is_quantity, are_probabilities, self.threshold(watching), calibration)

    def require_suitable(self, watching: Watching) -> None:
        metrics: tuple[str, ...]
        if not self.has_scores:
            if watching.metric != "loss_ratio" or watching.threshold is not None:
                raise InputError("--metric and --threshold judge a model, so they need --score.")
            return
        if self.is_quantity:
            kind = "a quantity"
            metrics = figures.QUANTITY
        elif self.has_two_classes:
            kind = "two classes"
            metrics = figures.TWO_CLASSES
        else:
            kind = "many classes"
            metrics = figures.MANY_CLASSES
        if watching.metric not in metrics:
            raise InputError(
                f"--metric {watching.metric} doesn't suit {kind}. Choose from {', '.join(metrics)}."
            )
        if watching.threshold is not None and not self.has_two_classes:
            raise InputError(f"--threshold needs scores of two classes, and these are of {kind}.")
        if not 0 <= self.threshold(watching) <= 1:
            raise InputError(f"--threshold {watching.threshold} is outside the scores' range.")
