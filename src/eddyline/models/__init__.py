"""Learners, their metrics, and the model that joins them to features."""

from typing import TYPE_CHECKING

from eddyline.base.lazy import lazy_exports

if TYPE_CHECKING:
    from eddyline.models.linear.awm import AWMSketch as AWMSketch
    from eddyline.models.linear.committee import Committee as Committee
    from eddyline.models.neighbors.model import KNeighbors as KNeighbors
    from eddyline.models.neural.mlp import MLP as MLP

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "AWMSketch": "linear.awm",
        "Committee": "linear.committee",
        "KNeighbors": "neighbors.model",
        "MLP": "neural.mlp",
    },
)
