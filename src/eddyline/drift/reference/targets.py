"""What each subject of the tests stands for, in the user's terms."""

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.drift.profiles.layout import PREDICTED, Channel, Layout
from eddyline.drift.reference.binning import Binning
from eddyline.drift.reference.histogram import CHANNEL, FIRST, SECOND
from eddyline.features.roles import Role

EVENT_RATE, DEPENDENCE = "event rate", "dependence"


class TestTargets:
    """A view of a grid through a layout. It is made anew when either grows."""

    def __init__(self, grid: Binning, layout: Layout) -> None:
        self.layout, indexes = layout, grid.subjects[:, CHANNEL].tolist()
        #: Each subject's channels: none for the event rate, two for a pair.
        self.channels: list[list[Channel]] = [
            [layout.channels[indexes[side]] for side in sides if side >= 0 and indexes[side] >= 0]
            for sides in ([s, *pair] for s, pair in enumerate(grid.subjects[:, [FIRST, SECOND]]))
        ]
        self.layout_size = len(layout.channels)
        #: Channels that are no subject yet.
        self.unseen = sorted(set(range(len(layout.channels))) - set(indexes))
        single = {s: held[0] for s, held in enumerate(self.channels) if len(held) == 1}
        self.scores = [s for s, channel in single.items() if channel.scored]
        #: Whole input columns, as against scores, segments and pairs.
        self.inputs = {s: c for s, c in single.items() if c.gate < 0 and not c.scored}
        self.pairable = [s for s, channel in self.inputs.items() if channel.role != Role.TEXT]

        first_of = {c.column: s for s, c in reversed(single.items()) if c.gate < 0}
        self.sized = np.array(sorted(first_of.values()), np.int64)
        self.sized_names = tuple(single[subject].column for subject in self.sized)

        self.rows = [single[s].column if s in single else DEPENDENCE for s in range(len(grid))]
        self.rows[0] = EVENT_RATE
        places = {name: place for place, name in enumerate(dict.fromkeys(self.rows))}
        codes = np.array([places[name] for name in self.rows])
        self._names, self._order = list(places), np.argsort(codes, kind="stable")
        self._starts = np.searchsorted(codes[self._order], np.arange(len(places)))

    def strongest(self, strengths: Floats) -> dict[str, float]:
        """By column, the greatest strength among its subjects that were tested."""
        peaks = np.maximum.reduceat(strengths[self._order], self._starts).tolist()
        return {name: peak for name, peak in zip(self._names, peaks, strict=True) if peak >= 0}

    def columns(self, subject: int) -> list[str]:
        return [channel.column for channel in self.channels[subject]]

    def title(self, subject: int) -> str:
        return " and ".join(map(self._title, self.channels[subject])) or EVENT_RATE

    def _title(self, channel: Channel) -> str:
        name, layout = channel.column, self.layout
        if channel.role == Role.NUMBER and not channel.scored and name in layout.glossaries:
            name = f"length of {name}"
        if channel.gate < 0:
            return name
        gate = "predicted class" if channel.gate == PREDICTED else layout.segment
        return f"{name} where {gate}={layout.name(channel.gate, channel.key)}"
