"""Learn from event streams in fixed memory, see what changed, and retrain only when it helps."""

from typing import TYPE_CHECKING

from eddyline.base.lazy import lazy_exports

if TYPE_CHECKING:
    from eddyline.base.errors import InputError as InputError
    from eddyline.base.summary import load as load

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "InputError": "base.errors",
        "load": "base.summary",
    },
)
