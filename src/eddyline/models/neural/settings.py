"""What a user chooses about a network."""

from dataclasses import dataclass

from eddyline.base.errors import InputError, require_choice
from eddyline.models.neural.activations import ACTIVATIONS

MAX_LAYERS = 100
MAX_UNITS = 16_384

#: The learning rate of each optimizer, unless one is given.
RATES = {"adam": 0.005, "sgd": 0.05}
#: Annealing halves the rate in this many steps, and stops at that share of it.
_HALVING_STEPS = 500
_LEAST_RATE = 0.1


@dataclass(frozen=True)
class NetworkSettings:
    hidden: tuple[int, ...]
    activation: str
    optimizer: str
    learning_rate: float
    anneal: bool
    l1: float
    l2: float
    dropout: float
    batch_norm: bool
    clip: float | None
    seed: int

    def __post_init__(self) -> None:
        require_choice("activation", self.activation, ACTIVATIONS)
        require_choice("optimizer", self.optimizer, RATES)
        sizes_fit = len(self.hidden) <= MAX_LAYERS and all(0 < n <= MAX_UNITS for n in self.hidden)
        for name, fits, rule in (
            (
                "hidden",
                sizes_fit,
                f"up to {MAX_LAYERS} layers of 1 to {MAX_UNITS:,} units, as 64,32",
            ),
            ("learning_rate", self.learning_rate > 0, "above 0"),
            ("anneal", type(self.anneal) is bool, "true or false"),
            ("batch_norm", type(self.batch_norm) is bool, "true or false"),
            ("l1", 0 <= self.l1 <= 1e6, "from 0 to 1e6"),
            ("l2", 0 <= self.l2 <= 1e6, "from 0 to 1e6"),
            ("dropout", 0 <= self.dropout < 1, "a share from 0 to below 1"),
            ("clip", self.clip is None or self.clip > 0, "above 0, or none"),
        ):
            if not fits:
                raise InputError(f"{name} must be {rule}, not {getattr(self, name)}.")

    def rate_at(self, step: int) -> float:
        """Annealing stops at a tenth of the first rate, because a stream may yet change."""
        return self.learning_rate * (
            max(1 / (1 + step / _HALVING_STEPS), _LEAST_RATE) if self.anneal else 1
        )
