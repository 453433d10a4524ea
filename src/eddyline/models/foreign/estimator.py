"""The user's own scikit-learn or River estimator, as a learner."""

import copy
from typing import Any, Self

import numpy as np

from eddyline.base.attachments import SUFFIX, TRUST_VARIABLE, attach, attached
from eddyline.base.errors import InputError, log
from eddyline.base.options.group import Names
from eddyline.base.options.learning import given_estimator
from eddyline.models.foreign.buffer import Examples, Matrix
from eddyline.models.foreign.learner import ForeignLearner, Member, resized
from eddyline.models.foreign.wrappers import Wrapper, wrapper_of
from eddyline.models.learner import Scores, Task

#: An estimator may refuse fewer rows than this, as one that cross-validates does. It then waits.
_FEW_ROWS = 500


class Fitted:
    """An estimator and its fitted clones, which are saved apart. None if they weren't loaded."""

    attachment: str

    def __init__(self, template: Any) -> None:
        self.template = template
        self.members: dict[str, Wrapper] = {}

    @property  # type: ignore[no-redef]
    def attachment(self) -> str:
        return "" if self.template is None else attach((self.template, self.members))

    @attachment.setter
    def attachment(self, name: str) -> None:
        self.template, self.members = attached(name) or (None, {})

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A member that learns all at once is replaced and never changed, so copies share it."""
        twin = type(self)(self.template)
        for name, member in self.members.items():
            changes = member.is_incremental(member.estimator)
            twin.members[name] = copy.deepcopy(member) if changes else member
        return twin


class OwnEstimator(ForeignLearner):
    """What `model=ESTIMATOR` makes. The estimator itself is cloned, and left as it was.

    Parameters
    ----------
    estimator
        The name under which `Learning` knows it.
    budget
        The memory for the latest rows and for history.
    refit_every
        The most labels between two fits, if it has no `partial_fit` or `learn_one`.
    history
        "auto", "none", or the columns and pairs to keep history by.
    task
        Must be the estimator's own.
    seed
        For an estimator whose own seed is None.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from eddyline import Model
    >>> visits = [{"page": "cart", "bought": "yes"}, {"page": "blog", "bought": "no"}] * 20
    >>> model = Model("bought", model=DecisionTreeClassifier()).partial_fit(visits)
    >>> model.predict([{"page": "cart"}]).tolist()
    ['yes']
    """

    kind = "estimator"

    name: str
    learns_as_it_goes: bool
    fitted: Fitted

    def __init__(
        self,
        estimator: str = "",
        budget: str | int = "32MB",
        *,
        refit_every: int = 10_000,
        history: str | Names = "auto",
        task: Task | None = None,
        seed: int = 0,
    ) -> None:
        self.name = estimator
        template = self._given()
        wrapper = wrapper_of(template)
        own = wrapper.task_of(template)
        if task not in (None, own):
            raise InputError(f"{self._title} is for --task {own}, not {task}.")
        super().__init__(own, budget, history, refit_every, seed)
        self.learns_as_it_goes = wrapper.is_incremental(template)
        self.fitted = Fitted(template)

    @property
    def incremental(self) -> bool:
        return self.learns_as_it_goes

    @property
    def estimator(self) -> Any:
        """The fitted clone that `predict` uses, or None before its first fit."""
        self._require_ready()
        lasting = self._up_to_date().fitted.members.get("lasting")
        return lasting and lasting.estimator

    def describe(self, top: int = 10) -> dict[str, Any]:
        return super().describe(top) | {"estimator": self._title}

    @property
    def _title(self) -> str:
        return self.name.partition("#")[0]

    def _given(self) -> Any:
        if not self.name:
            raise InputError(
                "To use your own estimator, pass the object itself as `model`, in Python."
            )
        if (template := given_estimator(self.name)) is None:
            raise InputError(
                f"This model's {self._title} is a pickle in the {SUFFIX} file beside it, and a "
                "pickle can run any code. If that file is there and is yours, use "
                f"eddyline.load(path, trust=True) or set {TRUST_VARIABLE}=1. Or pass the same "
                "estimator as `model` again."
            )
        return template

    def _require_ready(self) -> None:
        """Without its pickle, the estimator that the user has passed again is fitted afresh."""
        if self.fitted.template is not None:
            return
        self.fitted = Fitted(self._given())
        waiting = self.labels - self.fitted_at
        if len(self.buffer) > waiting:
            if self.incremental and self.labels > len(self.buffer):
                log.warning(
                    f"{self._title} starts again from the last {len(self.buffer):,} rows. To load "
                    f"it as it was, from a pickle that you trust, set {TRUST_VARIABLE}=1."
                )
            for member in self._members:
                self._refit(member, waiting)

    def _fit(self, member: Member, examples: Examples, names: list[str]) -> None:
        classes = np.unique(examples.targets if self.task == "classify" else []).astype(np.int64)
        template = self.fitted.template
        wrapper = wrapper_of(template)(template, names, classes, self.seed)
        try:
            wrapper.learn(examples)
            wrapper.predict(examples.features[:1])
        except ValueError as error:
            if isinstance(error, InputError) or len(examples.targets) >= _FEW_ROWS:
                raise
            log.debug(f"{self._title} waits for more rows: {error}")
        else:
            self.fitted.members[member] = wrapper

    def _update(self, member: Member, examples: Examples, names: list[str]) -> bool:
        """A new class, or a value in a new column, needs a fresh fit."""
        wrapper = self.fitted.members.get(member)
        if wrapper is None or not self.incremental:
            return False
        features, targets, weights = examples
        width = len(wrapper.names)
        new_class = self.task == "classify" and not np.isin(targets, wrapper.classes).all()
        if new_class or features[:, width:].any():
            return False
        if (counted := weights > 0).any():
            wrapper.learn(Examples(features[counted, :width], targets[counted], weights[counted]))
        return True

    def _ask(self, member: Member, features: Matrix) -> Scores | None:
        self._require_ready()
        if (wrapper := self.fitted.members.get(member)) is None:
            return None
        found = wrapper.predict(resized(features, len(wrapper.names)))
        return found if self.task == "regress" else self._by_class(found, wrapper.classes)
