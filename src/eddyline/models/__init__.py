"""Learners, their metrics, and the model that joins them to features."""

from typing import TYPE_CHECKING

from eddyline.base.lazy import lazy_exports

if TYPE_CHECKING:
    from eddyline.models.foreign.trees import LightGBM as LightGBM
    from eddyline.models.linear.awm import AWMSketch as AWMSketch
    from eddyline.models.linear.baselines import CountMinFrequent as CountMinFrequent
    from eddyline.models.linear.baselines import FeatureHashing as FeatureHashing
    from eddyline.models.linear.baselines import ProbabilisticTruncation as ProbabilisticTruncation
    from eddyline.models.linear.baselines import SpaceSavingFrequent as SpaceSavingFrequent
    from eddyline.models.linear.baselines import Truncation as Truncation
    from eddyline.models.linear.committee import Committee as Committee
    from eddyline.models.linear.exact import Uncompressed as Uncompressed
    from eddyline.models.linear.wm import WMSketch as WMSketch
    from eddyline.models.neighbors.model import KNeighbors as KNeighbors
    from eddyline.models.neural.mlp import MLP as MLP

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "AWMSketch": "linear.awm",
        "Committee": "linear.committee",
        "WMSketch": "linear.wm",
        "FeatureHashing": "linear.baselines",
        "Truncation": "linear.baselines",
        "ProbabilisticTruncation": "linear.baselines",
        "CountMinFrequent": "linear.baselines",
        "SpaceSavingFrequent": "linear.baselines",
        "Uncompressed": "linear.exact",
        "LightGBM": "foreign.trees",
        "KNeighbors": "neighbors.model",
        "MLP": "neural.mlp",
    },
)
