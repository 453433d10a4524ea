"""Windows whose columns were profiled elsewhere, ahead of the monitor."""

from collections import deque

import numpy as np

from eddyline.drift.profiles.layout import Layout
from eddyline.drift.profiles.moving import Mover
from eddyline.drift.profiles.profile import Profile
from eddyline.drift.profiles.series import Profiles


class PrecomputedProfiles:
    """The monitor still profiles the scores, which only its own model can give."""

    #: The next supplied window, if any. A checkpoint may fall inside it, so it alone is saved.
    _next: list[tuple[int, Profile]]

    def __init__(self) -> None:
        self._next = []
        self._restore()

    def fill(self, profiles: Profiles, layout: Layout, after: int) -> None:
        """Take the windows after one, but not the last, which a later command may add rows to."""
        theirs = profiles.layout.watched
        for name in layout.wanted(name for name in theirs if name not in layout.watched):
            layout.add(name, theirs[name])
        layout.learn_from(profiles.layout)
        after = max([after, *(window for window, _ in self._next)])
        windows = [(window, profile) for window, profile in profiles.windows() if window > after]
        move = Mover(profiles.layout, layout)
        self._later = deque((window, move(profile)) for window, profile in windows[:-1])
        self._span = range(after + 1, windows[-1][0] if windows else 0)
        self._advance()

    def covers(self, first: int, last: int) -> bool:
        return first in self._span and last in self._span

    def complete(self, window: int, own: Profile, layout: Layout) -> Profile:
        """A window's profile: the supplied columns with the scores of `own`, or else just `own`."""
        while self._next and self._next[0][0] <= window:
            supplied, profile = self._next.pop()
            self._advance()
            if supplied == window:
                scored = np.array([channel.scored for channel in layout.channels], bool)
                return Mover(layout, layout)(profile).with_channels(scored, own)
        return own

    def _advance(self) -> None:
        if self._later and not self._next:
            self._next = [self._later.popleft()]

    def _restore(self) -> None:
        self._later = deque()
        self._span = range(0)
