"""The watch without labels: profile each window, compare it, and keep the list of incidents."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers
from eddyline.base.options import Watching
from eddyline.base.summary import Summary
from eddyline.base.units import parse_stream_span
from eddyline.drift.calendar import MOST_WINDOWS, Calendar
from eddyline.drift.incidents.records import Incident, Signal, Verdict
from eddyline.drift.incidents.router import AlarmRouter
from eddyline.drift.incidents.tracker import IncidentTracker
from eddyline.drift.profiles.layout import KeyedRows, Layout
from eddyline.drift.profiles.precomputed import PrecomputedProfiles
from eddyline.drift.profiles.profile import Profile, Total
from eddyline.drift.profiles.profiler import Profiler
from eddyline.drift.profiles.series import Profiles
from eddyline.drift.reference.expectation import Reference
from eddyline.drift.reference.recent_windows import Fitting, RecentWindows
from eddyline.drift.reference.targets import TestTargets
from eddyline.drift.reference.thresholds import LEVEL, QUIET, STRENGTH


class DriftMonitor(Summary):
    """Says when a stream stops being like its reference, and how.

    >>> rng = np.random.default_rng(0)
    >>> table = pa.table({"price": np.append(rng.normal(50, 5, 6000), rng.normal(60, 5, 500))})
    >>> calendar = Calendar.settle(np.arange(4096), Watching(), timed=False)
    >>> watch = DriftMonitor({"price": Role.NUMBER}, calendar, Watching(), table[:4096])
    >>> rows = watch.prepare(table)
    >>> for window in range(13):
    ...     watch.update(rows, *calendar.bounds(window))
    ...     verdict = watch.close(window)
    >>> verdict.state, watch.incidents[0].start, watch.incidents[0].signals[0].columns
    ('alarm', 6000, ('price',))
    """

    kind = "watch"
    calendar: Calendar
    #: The first window of the first reference, and the first window to be compared with it.
    reference_start: int
    reference_end: int
    _profiler: Profiler
    _reference: Reference
    _history: RecentWindows
    _episodes: IncidentTracker
    _supply: PrecomputedProfiles
    _next: int

    def __init__(
        self,
        profiler: Any,
        calendar: Calendar,
        watching: Watching,
        *sample: pa.Table,
        burn_in: int = 0,
        reference: Profiles | None = None,
        **options: Any,
    ) -> None:
        if sample:
            options["reference"] = reference
            profiler = Profiler.infer(profiler, calendar, sample[0], watching, **options)
        self._begin(profiler, calendar, watching, burn_in, reference)

    @classmethod
    def over(
        cls, profiles: Profiles, watching: Watching, reference: Profiles | None = None
    ) -> Self:
        """A watch to be given `profiles.windows()` through `close_profile`."""
        watch, calendar = cls.__new__(cls), profiles.calendar.referring(watching)
        if watching.window is not None:
            asked = parse_stream_span("--window", watching.window, timed=calendar.timed)
            profiles.require_windows_of(replace(calendar, window=asked))
        layout = copy.deepcopy(profiles.layout)
        if reference and layout.outputs:
            layout.add_outputs(reference.layout.outputs)
        watch._begin(Profiler(layout), calendar, watching, 0, reference)
        return watch

    def _begin(
        self,
        profiler: Profiler,
        calendar: Calendar,
        watching: Watching,
        burn_in: int,
        saved: Profiles | None,
    ) -> None:
        self.calendar, self._profiler, self._next = calendar, profiler, calendar.first_window
        self._reference = Reference(calendar, watching.sensitivity)
        self._episodes, self._supply = IncidentTracker(calendar), PrecomputedProfiles()
        self._history = RecentWindows(calendar, len(self.layout.sources))
        if saved:
            saved.require_windows_of(calendar)
            self.layout.learn_from(saved.layout)
        channels = {i: c for i, c in enumerate(self.layout.channels) if saved or not c.scored}
        subjects = [0] * calendar.timed + self._reference.add(channels)  # the event rate is 0
        self._restore()
        if saved:
            self.reference_start = self.reference_end = calendar.first_whole_window
            profiles = saved.as_reference(self.layout)[-MOST_WINDOWS:]
            windows = [
                self._history.dated(w, *calendar.bounds(w), profile) for w, profile in profiles
            ]
            windows = [self._history.thinned(window, len(windows)) for window in windows]
            self._fit(Fitting(subjects, windows, growing=False))
            return
        start = calendar.reference_from
        self.reference_start = calendar.first_whole_window + burn_in if start is None else start
        self.reference_end = self.reference_start + calendar.reference_windows
        self._start_over(subjects, self.reference_start)

    @property
    def layout(self) -> Layout:
        return self._profiler.layout

    @property
    def incidents(self) -> list[Incident]:
        return self._episodes.incidents

    @property
    def classes(self) -> list[str]:
        """The names of the model's classes, for wording."""
        return self.layout.classes

    @classes.setter
    def classes(self, names: Iterable[Any]) -> None:
        self.layout.classes = [str(name) for name in names]

    @property
    def open_rows(self) -> int:
        return self._profiler.rows

    @property
    def nbytes(self) -> int:
        return self._history.nbytes + self._profiler.nbytes + self._reference.nbytes

    def blank_profiles(self) -> Profiles:
        return Profiles.like(self.calendar, self._profiler)

    def supply(self, profiles: Profiles) -> None:
        """Take `blank_profiles` that others have filled, for the windows after the open one."""
        self._supply.fill(profiles, self.layout, after=self._next)

    def prepare(self, table: pa.Table, times: Integers | None = None) -> KeyedRows:
        """Convert and hash a batch, once for all the windows in it.

        There is no need if `times`, which are in order, show that those have all been supplied.
        """
        if times is not None and self._supply.covers(
            *self.calendar.window_of(times[[0, -1]]).tolist()
        ):
            return KeyedRows(np.zeros((len(self.layout.sources), len(table)), np.uint64), {})
        return self.layout.prepare(table)

    def update(self, rows: KeyedRows, start: int, stop: int, scores: Floats | None = None) -> None:
        """Add rows to the open window. `scores` holds one for each, or one for each class."""
        self._profiler.update(rows, start, stop, scores)

    def close(self, window: int, *, until: int | None = None) -> Verdict:
        profile = self._supply.complete(window, self._profiler.close(), self.layout)
        return self.close_profile(window, profile, until=until)

    def close_profile(self, window: int, profile: Profile, *, until: int | None = None) -> Verdict:
        start, end = self.calendar.bounds(window)
        self._next, history = window + 1, self._history
        if window < self.reference_start:
            partial = window < self.calendar.first_whole_window
            return Verdict(start, end, profile.rows, "partial" if partial else "burn-in")
        self._admit(window, profile)
        if window >= history.due:
            for fitting in history.fittings(window, self._episodes.clearly_off):
                self._fit(fitting)
        now = history.dated(window, start, end, profile)
        if until is not None:
            now = now._replace(exposure=0.0)
        level, findings, sizes = self._reference.compare(now, self._subjects.sized)
        history.remember(now)
        rebuilding, sized = self._rebuilding, self._subjects.sized_names
        if level or self._episodes.open:
            level = self._follow_up(window, level, findings)
        strengths = self._subjects.strongest(findings[:, STRENGTH])
        state: Any = ("quiet", "warning", "alarm")[level]
        if not strengths and (profile.rows or window < self.reference_end):
            state = "rebuilding" if rebuilding and window >= self.reference_end else "reference"
        return Verdict(start, end, profile.rows, state, strengths, rebuilding, sized, sizes)

    def open_incident(self, signal: Signal, start: int, alarm_at: int) -> Incident:
        """For a change that labels alone saw. It closes after a cycle, unless signals join it."""
        first = int(self.calendar.window_of(np.array([start]))[0])
        incident = self.incidents[self._episodes.begin(first, self._next - 1, start, alarm_at)]
        incident.signals.append(signal)
        return incident

    def resolve(self, incident: Incident, confirmed: bool) -> None:
        """Take the labels' word on an incident.

        If confirmed, its subjects read "rebuilding" until the change passes or has given them a new
        reference; only a further change makes them alarm. If not, their thresholds rise.
        """
        self._episodes.resolve(incident.number - 1, confirmed)
        self._refresh()

    def hold(self, incident: Incident) -> None:
        """Keep an incident from ending, or reopen it, until it is released."""
        incident.end = None
        if incident.number - 1 not in self._episodes.held:
            self._episodes.held.append(incident.number - 1)

    def release(self, incident: Incident, end: int) -> None:
        """End an incident at `end`, or later if its inputs are still off."""
        tracker, index = self._episodes, incident.number - 1
        tracker.held = [held for held in tracker.held if held != index]
        if not any(flag.incident == index for flag in tracker.flags.values()):
            tracker.open = [other for other in tracker.open if other != index]
            incident.end = max(end, incident.alarm_at)

    def accept(self, incident: Incident) -> None:
        """End an incident, and take its columns as they now are for their reference."""
        for subject, flag in list(self._episodes.flags.items()):
            if flag.incident == incident.number - 1:
                self._start_over([subject], flag.first + 1)
        self.release(incident, self.calendar.bounds(self._next)[0])

    def preview(self, window: int, until: int | None = None) -> tuple[Self, Verdict]:
        """A copy of this monitor with the open window judged on the rows that it has."""
        monitor = self.copy()
        return monitor, monitor.close(window, until=until)

    def restart_scores(self) -> None:
        """The scoring model was replaced, so its scores need a new reference."""
        self._start_over(self._subjects.scores, self._next)

    def describe(self, top: int = 10) -> dict[str, Any]:
        return super().describe() | {
            "calendar": self.calendar.describe(),
            "columns": list(self.layout.roles),
            "incidents": [incident.signals[0].detail for incident in self.incidents[-top:]],
        }

    def _admit(self, window: int, profile: Profile) -> None:
        """Make subjects of late channels, each at its first value."""
        if self._subjects.layout_size < len(self.layout.channels):
            self._restore()
        for index in self._subjects.unseen:
            if index < len(profile.totals) and profile.totals[index, Total.PRESENT]:
                channel, earlier = self.layout.channels[index], self._history.windows
                subjects = self._reference.add({index: channel})
                self._restore()
                if channel.scored or window < self.reference_end or not earlier:
                    self._start_over(subjects, window if channel.scored else self.reference_start)
                else:  # it has been missing all along, as the test of missing values will find
                    self._fit(Fitting(subjects, earlier, growing=False))

    def _fit(self, fitting: Fitting) -> None:
        subjects, windows, growing = fitting
        pairable = [subject for subject in self._subjects.pairable if subject in subjects]
        self._episodes.release(self._reference.fit(subjects, windows, pairable, growing))
        self._restore()

    def _start_over(self, subjects: list[int], since: int) -> None:
        """Stop testing these subjects until the windows from `since` on make a reference."""
        since = max(since, self.reference_start)
        due = max(since + self.calendar.stages[0], self.reference_end)
        self._history.schedule(subjects, since, due)
        self._episodes.release(self._reference.suspend(subjects))
        self._refresh()

    def _follow_up(self, window: int, level: int, findings: Floats) -> int:
        """Open, extend and close incidents. Returns the level of the findings that still count."""
        episodes, changed = self._episodes, False
        if level:
            parts = episodes, self._reference, self._subjects, self._history.windows
            changed = AlarmRouter(*parts, self.reference_end).take(findings)
        if muted := episodes.confirmed:
            findings[muted, LEVEL], findings[muted, STRENGTH] = QUIET, -1
        for first, subjects in episodes.settled(window).items() if level else ():
            subjects += [s for s in self._reference.neighbours(subjects) if s not in episodes.flags]
            self._start_over(subjects, first + 1)  # the window in which it began is a mixture
        if episodes.expire(window) or changed:
            self._refresh()
        return int(findings[:, LEVEL].max()) if level else QUIET

    def _refresh(self) -> None:
        self._reference.raise_thresholds(self._episodes.factors)
        tested = self._reference.tested
        waiting = [s for s in self._history.pending if not tested[s]] + self._episodes.confirmed
        self._rebuilding = tuple(dict.fromkeys(self._subjects.rows[s] for s in sorted(waiting)))

    def _restore(self) -> None:
        self._subjects = TestTargets(self._reference.grid, self.layout)
        self._refresh()
