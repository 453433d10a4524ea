"""What commands return."""

from abc import ABC, abstractmethod
from typing import Any

from eddyline.base.json_values import as_json
from eddyline.base.notebook import brief, facts_html, framed


class Result(ABC):
    """`to_dict()` is the object that `--json` prints."""

    def __init_subclass__(cls) -> None:
        # A dataclass that finds no __repr__ in its own body writes one that prints everything.
        cls.__repr__ = Result.__repr__  # type: ignore[method-assign]

    @abstractmethod
    def _facts(self) -> dict[str, Any]: ...

    def to_dict(self) -> dict[str, Any]:
        return as_json(self._facts())

    def __repr__(self) -> str:
        facts = self.to_dict()
        figures = [
            f"{name}={brief(value)}"
            for name, value in {**facts, **(facts.get("progressive") or {})}.items()
            if value and isinstance(value, int | float | str)
        ]
        return f"<{type(self).__name__}: {facts.get('verdict') or ', '.join(figures[:6])}>"

    def _repr_html_(self) -> str:
        """A notebook shows the result's report if it has one, and otherwise its facts."""
        if hasattr(self, "html"):
            return framed(self.html())
        return facts_html(type(self).__name__, self.to_dict())
