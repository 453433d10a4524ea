"""Files, pipes, frames and the simulator, as typed Arrow batches."""

from typing import TYPE_CHECKING

from eddyline.base.lazy import lazy_exports

if TYPE_CHECKING:
    from eddyline.sources.source import Source as Source
    from eddyline.sources.source import open_source as open_source

__getattr__, __all__ = lazy_exports(__name__, {"Source": "source", "open_source": "source"})
