"""Which model learns."""

import copy
import hashlib
import re
from dataclasses import dataclass
from typing import Any, Literal

from eddyline.base.errors import InputError
from eddyline.base.options.group import Names, Options

#: The estimators that this process has been given. Options stay plain text, and name one of these.
_ESTIMATORS: dict[str, Any] = {}


@dataclass(frozen=True, kw_only=True)
class Learning(Options):
    model: str = "auto"
    """The kind of model. In Python, also a scikit-learn, River or Eddyline estimator."""
    budget: str | None = None
    """The most memory that the model may use, such as 64KB. auto defaults to 2MB."""
    history: Names = ("auto",)
    """Recent outcomes, counts and gaps as features: auto, none, or keys such as user,user:item."""
    set: Names = ()
    """A parameter of the model, as name=value. May be repeated."""
    seed: int = 0
    """Seeds hashing and sampling. The same rows and seed give the same result."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Where nearest neighbours are searched."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.model, str):
            name = _name_of(self.model)
            _ESTIMATORS[name] = copy.deepcopy(self.model)
            others = (setting for setting in self.set if not setting.startswith("estimator="))
            object.__setattr__(self, "set", (*others, f"estimator={name}"))
            object.__setattr__(self, "model", "estimator")

    @property
    def history_columns(self) -> tuple[str, ...]:
        """The columns that `history` names.

        >>> Learning(history="auto,user,user:item").history_columns
        ('user', 'item')
        """
        keys = (key for key in self.history if key not in ("auto", "none"))
        return tuple(dict.fromkeys(side.strip() for key in keys for side in key.split(":")))


def given_estimator(name: str) -> Any:
    """The estimator that was passed as `model` and got this name, or None."""
    return _ESTIMATORS.get(name)


def _name_of(estimator: Any) -> str:
    """Its class and a digest of its parameters, which are the same in any process."""
    if isinstance(estimator, type):
        raise InputError(f"Give `model` an estimator, {estimator.__name__}(), and not its class.")
    readers = ("to_bytes", "get_params", "_get_params")  # Eddyline's, scikit-learn's and River's
    read = next((getattr(estimator, name) for name in readers if hasattr(estimator, name)), None)
    if read is None or isinstance(estimator, int):
        raise InputError(f"--model is the name of a kind, or an estimator, not {estimator!r:.60}.")
    parameters = re.sub(" at 0x[0-9a-fA-F]+", "", repr(read()))
    return f"{type(estimator).__name__}#{hashlib.sha256(parameters.encode()).hexdigest()[:8]}"
