"""What a network notices about its own training, and what to do about it."""

from typing import Any

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.models.neural.activations import Array
from eddyline.models.neural.settings import NetworkSettings

#: Gradient sizes are averaged over about this many steps.
_STEPS = 50
#: A ReLU that has been 0 for this many rows in a row is dead.
_SILENT_ROWS = 2_000
#: Inputs and targets are scaled, so a healthy gradient's norm is within a few powers of 10 of 1.
_EXPLODING = 100.0
#: A gradient has vanished if its norm is below this share of the output layer's.
_VANISHING = 1e-3


class TrainingHealth:
    settings: NetworkSettings
    #: The recent mean norm of each layer's gradient, before clipping.
    _norms: Floats
    _clipped: float
    #: For each hidden unit, the rows since it last gave more than 0.
    _silences: list[Integers]
    _steps: int

    def __init__(self, settings: NetworkSettings) -> None:
        self.settings = settings
        self._norms = np.zeros(len(settings.hidden) + 1)
        self._clipped = 0.0
        self._steps = 0
        self._silences = [np.zeros(units, np.int64) for units in settings.hidden]

    def observe(self, norms: list[float], activations: list[Array], clipped: bool) -> None:
        self._steps += 1
        share = 1 / min(self._steps, _STEPS)
        self._norms += share * (norms - self._norms)
        self._clipped += share * (clipped - self._clipped)
        if self.settings.activation == "relu":
            for silence, outputs in zip(self._silences, activations, strict=True):
                silence += len(outputs)
                silence *= outputs.max(axis=0) == 0

    def describe(self, outputs: int) -> dict[str, Any]:
        relu = self.settings.activation == "relu"
        dead = [
            float((silence >= _SILENT_ROWS).mean()) if relu else None for silence in self._silences
        ]
        names = [f"hidden {number}" for number in range(1, len(dead) + 1)]
        layers = [
            {"layer": name, "units": units, "gradient_norm": norm, "dead_share": share}
            for name, units, norm, share in zip(
                [*names, "output"],
                [*self.settings.hidden, outputs],
                self._norms.tolist(),
                [*dead, None],
                strict=True,
            )
        ]
        return {
            "layers": layers,
            "clipped_share": self._clipped,
            "problems": self._problems(layers),
        }

    def _problems(self, layers: list[dict[str, Any]]) -> list[str]:
        settings = self.settings
        problems = []
        lower = f"learning_rate={settings.learning_rate / 10:g}"
        steepest = layers[self._norms.argmax()]
        flattest = layers[self._norms.argmin()]
        if steepest["gradient_norm"] > _EXPLODING:
            cure = lower if settings.clip else f"{lower} or clip=5"
            problems.append(
                f"Exploding gradients: the norm in the {steepest['layer']} layer is "
                f"{steepest['gradient_norm']:.3g}. Set {cure}, and scale any large columns."
            )
        dying = [layer for layer in layers if (layer["dead_share"] or 0) > 0.5]
        if dying:
            problems.append(
                f"Dead ReLUs: {dying[0]['dead_share']:.0%} of the {dying[0]['layer']} layer no "
                f"longer fires. Set activation=leaky-relu or {lower}."
            )
        elif flattest["gradient_norm"] < _VANISHING * self._norms[-1]:
            cures = ["activation=relu"] * ("relu" not in settings.activation)
            cures += ["batch_norm=true"] * (not settings.batch_norm)
            problems.append(
                f"Vanishing gradients: the norm in the {flattest['layer']} layer is "
                f"{flattest['gradient_norm']:.2g}, against {self._norms[-1]:.2g} at the output. "
                f"Set {' or '.join(cures or [lower])}, or use fewer layers."
            )
        return problems
