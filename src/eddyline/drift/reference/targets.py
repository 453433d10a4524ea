"""What each target of the tests stands for, in the user's terms."""

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.drift.profiles.keys import PREDICTED
from eddyline.drift.profiles.layout import MOST_COMPONENTS, Channel, Layout
from eddyline.drift.reference.binning import Binning
from eddyline.drift.reference.expectation import RATE_TARGET
from eddyline.features.roles import Role

EVENT_RATE = "event rate"
DEPENDENCE = "dependence"


class TestTargets:
    """A view of a binning through a layout. It is made anew when either grows."""

    __test__ = False  # whatever pytest makes of the name

    def __init__(self, binning: Binning, layout: Layout) -> None:
        self.layout = layout
        self.layout_size = len(layout.channels)
        indexes = binning.targets["channel"].tolist()
        sides = binning.targets[["first", "second"]].tolist()
        #: Each target's channels: none for the event rate, two for a pair.
        self.channels: list[list[Channel]] = [
            [layout.channels[indexes[t]] for t in (target, *pair) if t >= 0 and indexes[t] >= 0]
            for target, pair in enumerate(sides)
        ]
        #: Channels that are no target yet.
        self.unseen = sorted(set(range(len(layout.channels))) - set(indexes))

        single = {target: held[0] for target, held in enumerate(self.channels) if len(held) == 1}
        self.scores = [target for target, channel in single.items() if channel.scored]
        self.rules = {t: channel for t, channel in single.items() if layout.is_rule(channel)}
        #: The targets of whole columns and of the scores, as against segments, pairs and rules.
        self.whole = {t: c for t, c in single.items() if c.gate < 0 and t not in self.rules}
        self.inputs = {target: c for target, c in self.whole.items() if not c.scored}
        self.pairable = [
            target
            for target, channel in self.inputs.items()
            if channel.role != Role.TEXT and layout.sources[channel.source].what == "column"
        ]

        #: Each target's column in a verdict.
        self.names = [single[t].column if t in single else DEPENDENCE for t in range(len(binning))]
        self.names[RATE_TARGET] = EVENT_RATE
        places = {name: place for place, name in enumerate(dict.fromkeys(self.names))}
        #: A verdict's columns, and the place among them of each target's.
        self.distinct_names = tuple(places)
        self.places = np.array([places[name] for name in self.names])
        self._order = np.argsort(self.places, kind="stable")
        self._starts = np.searchsorted(self.places[self._order], np.arange(len(places)))

    def strongest(self, strengths: Floats) -> Floats:
        """From strengths by window and target, the greatest by window and column."""
        return np.maximum.reduceat(strengths[:, self._order], self._starts, axis=1)

    def columns(self, target: int) -> list[str]:
        """The columns that a target tests. Those of a rule are the ones that it names."""
        if target in self.rules:
            text = self.names[target]
            return [name for r in self.layout.rules if r.text == text for name in r.columns]
        return [channel.column for channel in self.channels[target]]

    def of_columns(self, columns: list[str]) -> list[int]:
        """The targets that have one of these names, or test a column that has."""
        chosen = set(columns)
        named = enumerate(self.names if chosen else ())
        return [t for t, name in named if name in chosen or chosen.intersection(self.columns(t))]

    def are_told_together(self, one: int, other: int) -> bool:
        """Whether one sentence does for both: for the bands of a text, or a vector's components."""
        ours, theirs = (
            [(c.column, c.role, c.gate, c.key) for c in self.channels[t]] for t in (one, other)
        )
        return ours == theirs

    def title(self, target: int) -> str:
        return " and ".join(map(self._title, self.channels[target])) or EVENT_RATE

    def _title(self, channel: Channel) -> str:
        layout = self.layout
        source = layout.sources[channel.source]
        name = channel.column
        if source.what == "component":
            is_folded = source.component + MOST_COMPONENTS < layout.watched[name].width
            others = f" + {name}[{source.component + MOST_COMPONENTS}] + …" if is_folded else ""
            name = f"{name}[{source.component}]{others}"
        elif source.what == "column" and channel.role == Role.NUMBER and name in layout.value_names:
            name = f"length of {name}"
        if channel.gate < 0:
            return name
        gate = "predicted class" if channel.gate == PREDICTED else layout.segment
        return f"{name} where {gate}={layout.name(channel.gate, channel.key)}"
