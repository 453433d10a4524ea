"""The kinds of model that `--model` names, and how each is made."""

import ast
import inspect
from typing import Any

from eddyline.base.errors import InputError, require_choice, suggest
from eddyline.base.format.state import class_of
from eddyline.base.options import Learning
from eddyline.base.options.learning import given_estimator
from eddyline.models.abilities import Abilities
from eddyline.models.learner import Learner, Task

LINEAR = (
    "auto",
    "awm",
    "wm",
    "hashing",
    "truncation",
    "prob-truncation",
    "count-min",
    "space-saving",
    "exact",
)

_ONLY_TASK: dict[str, Task] = {
    **dict.fromkeys(("ols", "ridge", "lasso", "elastic-net", "svr"), "regress"),
    **dict.fromkeys(("lda", "qda", "gaussian-nb", "multinomial-nb", "svm"), "classify"),
}

#: For each name, the summary kind and the arguments that the name fixes.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    **{name: (name, {}) for name in (*LINEAR, "knn", "mlp", "lightgbm", "estimator")},
    **{name: ("table-model", {"method": name}) for name in _ONLY_TASK},
}


def abilities_of(model: str) -> Abilities:
    """What the kind that `--model` names can do."""
    require_choice("model", model, MODELS)
    return class_of(MODELS[model][0]).abilities


def make_learner(learning: Learning, task: Task, *, guessed: bool = False) -> Learner:
    """A constructor takes `task`, `budget` and `seed`. Its other parameters come from `--set`.

    A task that was only `guessed` from the labels gives way to a model that has just one.
    """
    require_choice("model", learning.model, MODELS)
    chosen = dict(map(parse_setting, learning.set))
    given = given_estimator(chosen.get("estimator", ""))
    if isinstance(given, Learner):
        if len(chosen) > 1 or learning.budget or not (guessed or given.task == task):
            raise InputError(
                f"Give the {type(given).__name__} itself its task, budget and settings."
            )
        return given.copy()
    wanted: Task | None = task
    if guessed and chosen.get("loss") == "poisson":
        wanted = "regress"
    elif guessed:
        wanted = None if learning.model == "estimator" else _ONLY_TASK.get(learning.model, task)
    kind, fixed = MODELS[learning.model]
    cls = class_of(kind)
    common = {"task": wanted, "seed": learning.seed, "budget": learning.budget, **fixed}
    if learning.device != "cpu":
        if "device" not in _parameters_of(cls):
            raise InputError(f"--device {learning.device} is only for --model knn.")
        common["device"] = learning.device
    if cls.abilities.reads_history:
        common["history"] = learning.history
    elif learning.history_columns:
        raise InputError(f"--model {learning.model} can't use the keys of --history. auto can.")
    known = [name for name in _parameters_of(cls) if name not in common]
    for name in chosen.keys() - known:
        hint = suggest(name, known) if known else "It has none to set."
        raise InputError(f'The {learning.model} model has no parameter "{name}". {hint}')
    try:
        return cls(**{name: value for name, value in common.items() if value is not None}, **chosen)
    except TypeError as error:
        if not chosen:
            raise
        raise InputError(
            f"A value in --set {' '.join(learning.set)} has the wrong type."
        ) from error


def parse_setting(setting: str) -> tuple[str, Any]:
    """
    >>> [parse_setting(text) for text in ("learning-rate=.5", "hidden=64,32", "metric=cosine")]
    [('learning_rate', 0.5), ('hidden', (64, 32)), ('metric', 'cosine')]
    """
    name, equals, text = (part.strip() for part in setting.partition("="))
    if not (name and equals and text):
        raise InputError(f'--set takes name=value, not "{setting}".')
    spelled = {"true": True, "false": False, "none": None}
    try:
        value = spelled[text.lower()] if text.lower() in spelled else ast.literal_eval(text)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        value = text
    return name.replace("-", "_"), value


def _parameters_of(cls: type) -> list[str]:
    """A constructor's parameters, with those that it passes on to its base class."""
    parameters = inspect.signature(cls).parameters.values()
    own = [each.name for each in parameters if each.kind is not each.VAR_KEYWORD]
    return own + _parameters_of(cls.__mro__[1]) if len(own) < len(parameters) else own
