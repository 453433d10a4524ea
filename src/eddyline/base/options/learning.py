"""Which model learns."""

from dataclasses import dataclass
from typing import Literal

from eddyline.base.options.group import Names, Options


@dataclass(frozen=True, kw_only=True)
class Learning(Options):
    model: str = "auto"
    """The kind of model."""
    budget: str | None = None
    """The most memory that the model may use, such as 64KB. Linear models default to 256KB."""
    set: Names = ()
    """A parameter of the model, as name=value. May be repeated."""
    seed: int = 0
    """Seeds hashing and sampling. The same rows and seed give the same result."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Where nearest neighbours are searched."""
