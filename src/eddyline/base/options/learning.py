"""Which model learns."""

from dataclasses import dataclass
from typing import Literal

from eddyline.base.options.group import Names, Options


@dataclass(frozen=True, kw_only=True)
class Learning(Options):
    model: str = "auto"
    """The kind of model."""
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

    @property
    def history_columns(self) -> tuple[str, ...]:
        """The columns that `history` names.

        >>> Learning(history="auto,user,user:item").history_columns
        ('user', 'item')
        """
        keys = (key for key in self.history if key not in ("auto", "none"))
        return tuple(dict.fromkeys(side.strip() for key in keys for side in key.split(":")))
