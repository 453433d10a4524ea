"""What two tables must share in order to merge. `ElementsTable` says what each setting does."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from eddyline.base.errors import InputError


@dataclass(frozen=True)
class TableSettings:
    label: str | None
    folds: int
    window: int | None
    half_life: float | None
    max_categories: int
    squares: bool

    def __post_init__(self) -> None:
        for name in ("folds", "window", "max_categories"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | np.integer) and value >= 1):
                raise InputError(f"{name} must be a whole number from 1 up, not {value}.")
        if self.half_life is not None and not self.half_life > 0:
            raise InputError(f"half_life must be a number of rows above 0, not {self.half_life}.")
        if self.window and self.half_life:
            raise InputError("A table has a window or a half-life, not both. Leave one out.")

    def decay(self, later_rows: Any) -> Any:
        """The weight left to a row once so many others have followed it."""
        return 0.5 ** (later_rows / self.half_life) if self.half_life else 1.0

    def require_same(self, other: Self) -> None:
        for name in (field.name for field in fields(self)):
            ours = getattr(self, name)
            theirs = getattr(other, name)
            if ours != theirs:
                raise mismatch(f"they differ in {name.replace('_', ' ')} ({ours} and {theirs})")


def mismatch(reason: str) -> InputError:
    return InputError(f"Can't merge: {reason}. Make both with the same settings.")
