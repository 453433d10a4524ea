"""Watching the inputs: profile each window, compare it, and keep the list of incidents."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import match_column
from eddyline.base.errors import InputError, suggest
from eddyline.base.options import Watching
from eddyline.base.summary import Summary
from eddyline.base.units import parse_stream_span
from eddyline.drift.calendar import Calendar
from eddyline.drift.closer import WindowCloser
from eddyline.drift.column_verdicts import ColumnVerdict, column_verdicts
from eddyline.drift.incidents.records import Incident, Signal, Verdict
from eddyline.drift.incidents.tracker import IncidentTracker
from eddyline.drift.profiles.keyed_rows import KeyedRows
from eddyline.drift.profiles.layout import Layout, Unwatched
from eddyline.drift.profiles.profile import Profile
from eddyline.drift.profiles.profiler import Profiler
from eddyline.drift.profiles.series import Profiles, stacked
from eddyline.drift.reference.expectation import RATE_TARGET, Reference
from eddyline.drift.reference.interim import InterimReferences
from eddyline.drift.reference.recent_windows import RecentWindows
from eddyline.drift.reference.renewals import Renewals
from eddyline.drift.verdicts import Verdicts
from eddyline.features.view import ColumnView

#: Windows are counted together until their targets have so many histograms: 3 MB.
_HISTOGRAMS = 8192
#: Stored profiles may be a megabyte each, and are stacked so many at a time.
_PROFILES = 64


class DriftMonitor(Summary):
    """Says when a stream stops being like its reference, and how.

    Give it each batch with `take`, and then call `conclude`. In between, `advance` closes some of
    the batch's windows, so that incidents can be read and resolved as they then stand. It may be
    saved or copied only after `conclude`.

    Parameters
    ----------
    profiler
        What to watch.
    calendar
        The stream's windows, and the length of their reference.
    watching
        The sensitivity.
    burn_in
        How many windows pass before the first reference starts.
    reference
        Saved profiles to compare with, from the first window on.

    Examples
    --------
    >>> from eddyline.features.roles import Role
    >>> rng = np.random.default_rng(0)
    >>> table = pa.table({"price": np.append(rng.normal(50, 5, 6000), rng.normal(60, 5, 500))})
    >>> calendar = Calendar.infer(np.arange(4096), Watching(), timed=False)
    >>> profiler = Profiler.infer({"price": Role.NUMBER}, calendar, table[:4096], Watching())
    >>> monitor = DriftMonitor(profiler, calendar, Watching())
    >>> windows = np.arange(13)
    >>> monitor.take(monitor.prepare(table), windows, stops=500 * (windows + 1))
    >>> verdict = monitor.conclude()[-1][-1]
    >>> verdict.state, monitor.incidents[0].start, monitor.incidents[0].signals[0].columns
    ('alarm', 6000, ('price',))
    """

    kind = "watch"
    calendar: Calendar
    #: The first window of the first reference, and the first window to be compared with it.
    reference_start: int
    reference_end: int
    #: The columns that raise no alarm.
    muted: list[str]
    _profiler: Profiler
    _reference: Reference
    _interim: InterimReferences
    _recent: RecentWindows
    _tracker: IncidentTracker
    #: The window after the last that was closed, and the verdict on the latest with rows.
    _next: int
    _latest: Verdict | None

    def __init__(
        self,
        profiler: Profiler,
        calendar: Calendar,
        watching: Watching,
        *,
        burn_in: int = 0,
        reference: Profiles | None = None,
    ) -> None:
        self.calendar = replace(calendar, saved_rows=reference.rows) if reference else calendar
        self.muted = []
        self._profiler = profiler
        self._reference = Reference(calendar, watching.sensitivity)
        self._interim = InterimReferences()
        self._recent = RecentWindows(calendar, len(self.layout.sources))
        self._tracker = IncidentTracker(calendar)
        self._next = calendar.first_window
        self._latest = None

        channels = {
            index: channel
            for index, channel in enumerate(self.layout.channels)
            if (reference or not channel.scored) and not self.layout.is_rule(channel)
        }
        targets = [RATE_TARGET] * calendar.timed + self._reference.add(channels)
        if reference:
            self.reference_start = self.reference_end = calendar.first_window
            self._restore()
            self._renewals.fit_saved(targets, reference)
            return
        start = calendar.reference_from
        self.reference_start = calendar.first_whole_window + burn_in if start is None else start
        self.reference_end = self.reference_start + calendar.reference_windows
        self._restore()
        self._renewals.start_over(targets, self.reference_start)

    @classmethod
    def over(
        cls, profiles: Profiles, watching: Watching, reference: Profiles | None = None
    ) -> Self:
        """A monitor to be given `profiles.windows()` through `close_profiles`."""
        calendar = profiles.calendar.referring(watching)
        if watching.window is not None:
            asked = parse_stream_span("--window", watching.window, timed=calendar.timed)
            profiles.require_windows_of(replace(calendar, window=asked))
        layout = copy.deepcopy(profiles.layout)
        for text in {text.strip() for text in watching.rule} - {r.text for r in layout.rules}:
            raise InputError(f'--rule "{text}" needs the rows. Give it to `profile` too.')
        if reference and layout.outputs:
            layout.add_outputs(reference.layout.outputs)
        return cls(Profiler(layout), calendar, watching, reference=reference)

    @property
    def layout(self) -> Layout:
        return self._profiler.layout

    @property
    def incidents(self) -> list[Incident]:
        return self._tracker.incidents

    @property
    def classes(self) -> list[str]:
        """The names of the model's classes, for wording."""
        return self.layout.classes

    @classes.setter
    def classes(self, names: Iterable[Any]) -> None:
        self.layout.classes = [str(name) for name in names]

    @property
    def unwatched(self) -> dict[str, str]:
        """The columns that aren't watched, each with why. The label and the time aren't listed."""
        layout = self.layout
        return {
            name: str(why)
            for name, why in layout.unwatched.items()
            if why != Unwatched.RESERVED and name != layout.score
        }

    @property
    def mutable(self) -> list[str]:
        """All that may be muted: columns, scores, rules, the event rate and dependence."""
        columns = (channel.column for channel in self.layout.channels)
        return list(dict.fromkeys([*columns, *self._renewals.targets.names]))

    @property
    def open_rows(self) -> int:
        return self._profiler.rows

    @property
    def nbytes(self) -> int:
        return sum(p.nbytes for p in (self._recent, self._profiler, self._reference, self._interim))

    def prepare(self, batch: pa.Table | ColumnView) -> KeyedRows:
        """Convert and hash a batch, once for all the windows in it."""
        return self.layout.prepare(batch)

    def take(
        self, rows: KeyedRows, windows: Integers, stops: Integers, scores: Floats | None = None
    ) -> None:
        """Take a batch, in which each of `windows` closes before the row at its stop.

        It stands in for whatever of the last one hasn't been closed. `scores` holds one for each
        row, or one for each class.
        """
        self._profiler.score(rows, scores)
        most = max(1, _HISTOGRAMS // len(self._reference))
        closing = self._profiler.closing(rows, windows, stops, most)
        self._closer.expect(stack for stack, _ in closing)
        last_stop = stops[-1] if len(stops) else 0
        self._unclosed: KeyedRows | None = rows.slice(last_stop, rows.size)

    def advance(self, through: int) -> int:
        """Close the batch's windows up to this one, or to one where an incident opens or changes.

        Returns the last that was closed.
        """
        self._closer.advance(through)
        self._next = self._closer.next
        return self._next - 1

    def conclude(self) -> list[Verdicts]:
        """Close the rest of the batch's windows. Returns the verdicts on all of them."""
        verdicts = self._closer.conclude()
        self._next = self._closer.next
        if self._unclosed:
            self._profiler.update(self._unclosed)
            self._unclosed = None
        if latest := next((held for held in reversed(verdicts) if held.rows.any()), None):
            self._latest = latest[np.flatnonzero(latest.rows)[-1]]
        return verdicts

    def close(self, window: int, *, until: int | None = None) -> Verdict:
        """Judge the open window. `until` is the time of its last event, if it may not be over."""
        return self.close_profiles([(window, self._profiler.close())], until=until)[0][0]

    def close_profiles(
        self, windows: list[tuple[int, Profile]], *, until: int | None = None
    ) -> list[Verdicts]:
        """Judge numbered windows that were profiled elsewhere. With `until`, give only one."""
        groups = (windows[first : first + _PROFILES] for first in range(0, len(windows), _PROFILES))
        width = len(self.layout.channels)
        self._closer.expect((stacked(group).widened(width) for group in groups), until)
        return self.conclude()

    def column_verdicts(self) -> list[ColumnVerdict]:
        """What the latest window with rows showed of each column."""
        watched = column_verdicts(self._latest, self._tracker, self._renewals.targets, self.muted)
        return watched + [ColumnVerdict(n, "not watched", why) for n, why in self.unwatched.items()]

    def open_incident(self, signal: Signal, start: int, alarm_at: int) -> Incident:
        """For a change that labels alone saw. It closes after a cycle, unless signals join it."""
        first = int(self.calendar.window_of(np.array([start]))[0])
        incident = self.incidents[self._tracker.begin(first, self._next - 1, start, alarm_at)]
        incident.signals.append(signal)
        return incident

    def resolve(self, incident: Incident, confirmed: bool) -> None:
        """Take the labels' word on an incident.

        If confirmed, its targets read "rebuilding" until the change passes or has given them a new
        reference; only a further change makes them alarm. If not, their thresholds rise.
        """
        self._tracker.resolve(incident.number - 1, confirmed)
        self._closer.revise()

    def hold(self, incident: Incident) -> None:
        """Keep an incident from ending, or reopen it, until it is released."""
        self._tracker.hold(incident.number - 1)

    def release(self, incident: Incident, end: int) -> None:
        """End an incident at `end`, or later if its inputs are still off."""
        self._tracker.release(incident.number - 1, end)

    def accept(self, incident: Incident) -> None:
        """End an incident, and take its columns as they now are for their reference."""
        flags = self._tracker.flags_of(incident.number - 1)
        for first in sorted({flag.first for flag in flags.values()}):
            targets = [target for target in flags if flags[target].first == first]
            self._renewals.rebuild(targets, first, self._tracker.flags)
        self._tracker.unflag(flags)
        self._closer.revise()
        if incident.end is None:
            self.release(incident, self.calendar.bounds(self._next)[0])

    def mute(self, column: str) -> None:
        """Raise no alarm on one of `mutable`. An incident that rests on nothing else ends."""
        if (name := self._mutable(column)) not in self.muted:
            self.muted.append(name)
        self._drop_flags(self._renewals.targets.of_columns(self.muted))

    def unmute(self, column: str) -> None:
        self.muted[:] = [name for name in self.muted if name != self._mutable(column)]
        self._closer.revise()

    def configure(self, watching: Watching) -> None:
        """Go on with the sensitivity and the rules of `watching`."""
        self.layout.set_rules(watching.rule)
        self._reference.set_sensitivity(watching.sensitivity)
        self._renewals.retarget()
        targets = self._renewals.targets
        self._drop_flags([rule for rule in targets.rules if not targets.columns(rule)])

    def restart_scores(self) -> None:
        """The scoring model was replaced, so its scores need a new reference."""
        self._renewals.start_over(self._renewals.targets.scores, self._next)
        self._closer.revise()

    def describe(self, top: int = 10) -> dict[str, Any]:
        return super().describe() | {
            "calendar": self.calendar.describe(),
            "columns": list(self.layout.watched),
            "incidents": [incident.signals[0].detail for incident in self.incidents[-top:]],
        }

    def _mutable(self, column: str) -> str:
        if (name := match_column(column, self.mutable)) is None:
            raise InputError(f'"{column}" isn\'t watched. {suggest(column, self.mutable)}')
        return name

    def _drop_flags(self, targets: list[int]) -> None:
        """Take targets out of their incidents. One with no other ends, unless labels hold it."""
        tracker = self._tracker
        incidents = {tracker.flags[t].incident for t in targets if t in tracker.flags}
        tracker.unflag(targets)
        for index in sorted(incidents.difference(tracker.held)):
            tracker.release(index, self.calendar.bounds(tracker.episodes[index].last)[1])
        self._closer.revise()

    def _restore(self) -> None:
        tracker = self._tracker
        period = (self.reference_start, self.reference_end)
        renewals = Renewals(self._reference, self._recent, self.layout, *period, tracker.unflag)
        self._renewals = renewals
        self._closer = WindowCloser(renewals, tracker, self._interim, self.muted, self._next)
        self._unclosed = None
