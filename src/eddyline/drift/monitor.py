"""Watching the inputs: profile each window, compare it, and keep the list of incidents."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers, Records
from eddyline.base.columns import match_column
from eddyline.base.errors import InputError, suggest
from eddyline.base.options import Watching
from eddyline.base.summary import Summary
from eddyline.base.units import parse_stream_span
from eddyline.drift.calendar import MOST_WINDOWS, Calendar
from eddyline.drift.checks import CHECKS, Breach
from eddyline.drift.column_verdicts import ColumnVerdict, column_verdicts
from eddyline.drift.incidents.records import Incident, Signal, Verdict
from eddyline.drift.incidents.router import AlarmRouter
from eddyline.drift.incidents.tracker import CLEAR, IncidentTracker
from eddyline.drift.partial_windows import may_be_closed, on_its_rows
from eddyline.drift.profiles.layout import Channel, KeyedRows, Layout, Unwatched
from eddyline.drift.profiles.precomputed import PrecomputedProfiles
from eddyline.drift.profiles.profile import ClosedWindow, Profile
from eddyline.drift.profiles.profiler import Profiler
from eddyline.drift.profiles.series import Profiles
from eddyline.drift.reference.column_effects import ColumnEffects
from eddyline.drift.reference.expectation import RATE_TARGET, Fitting, Reference
from eddyline.drift.reference.interim import InterimReferences
from eddyline.drift.reference.recent_windows import RecentWindows
from eddyline.drift.reference.statistics import Statistic
from eddyline.drift.reference.targets import TestTargets
from eddyline.drift.reference.thresholds import ALARM, QUIET, UNTESTED
from eddyline.features.roles import Role
from eddyline.features.view import ColumnView

#: The strength of a breach of a check, and that from which a passing change spoils a reference.
_UNMISTAKABLE = 2.0


class DriftMonitor(Summary):
    """Says when a stream stops being like its reference, and how.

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
    >>> rng = np.random.default_rng(0)
    >>> table = pa.table({"price": np.append(rng.normal(50, 5, 6000), rng.normal(60, 5, 500))})
    >>> calendar = Calendar.infer(np.arange(4096), Watching(), timed=False)
    >>> profiler = Profiler.infer({"price": Role.NUMBER}, calendar, table[:4096], Watching())
    >>> monitor = DriftMonitor(profiler, calendar, Watching())
    >>> rows = monitor.prepare(table)
    >>> for window in range(13):
    ...     monitor.update(rows, *calendar.bounds(window))
    ...     verdict = monitor.close(window)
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
    _precomputed: PrecomputedProfiles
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
        self._precomputed = PrecomputedProfiles()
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
        self._restore()
        if reference:
            self.reference_start = self.reference_end = calendar.first_window
            self._fit_saved(targets, reference)
            return
        start = calendar.reference_from
        self.reference_start = calendar.first_whole_window + burn_in if start is None else start
        self.reference_end = self.reference_start + calendar.reference_windows
        self._start_over(targets, self.reference_start)

    @classmethod
    def over(
        cls, profiles: Profiles, watching: Watching, reference: Profiles | None = None
    ) -> Self:
        """A monitor to be given `profiles.windows()` through `close_profile`."""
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
        return list(dict.fromkeys([*columns, *self._targets.names]))

    @property
    def open_rows(self) -> int:
        return self._profiler.rows

    @property
    def nbytes(self) -> int:
        return sum(p.nbytes for p in (self._recent, self._profiler, self._reference, self._interim))

    def blank_profiles(self) -> Profiles:
        """No windows yet, of the kind that this monitor makes."""
        return Profiles(Profiler(copy.deepcopy(self.layout), self._profiler.seed), self.calendar)

    def supply(self, profiles: Profiles) -> None:
        """Take `blank_profiles` that others have filled, for the windows after the open one."""
        self._precomputed.fill(profiles, self.layout, after=self._next)

    def prepare(self, batch: pa.Table | ColumnView, times: Integers | None = None) -> KeyedRows:
        """Convert and hash a batch, once for all the windows in it.

        There is no need if `times`, which are in order, show that those have all been supplied.
        """
        if times is not None and len(times):
            first, last = self.calendar.window_of(times[[0, -1]]).tolist()
            if self._precomputed.covers(first, last):
                return KeyedRows(np.zeros((len(self.layout.sources), len(batch)), np.uint64), {})
        return self.layout.prepare(batch)

    def update(self, rows: KeyedRows, start: int, stop: int, scores: Floats | None = None) -> None:
        """Add rows to the open window. `scores` holds one for each, or one for each class."""
        self._profiler.update(rows, start, stop, scores)

    def close(self, window: int, *, until: int | None = None) -> Verdict:
        """Judge the open window. `until` is the time of its last event, if it may not be over."""
        profile = self._precomputed.complete(window, self._profiler.close(), self.layout)
        return self.close_profile(window, profile, until=until)

    def preview(self, window: int, until: int | None = None) -> tuple[Self, Verdict]:
        """A copy of this monitor with the open window judged on the rows that it has."""
        unchanging = [held.profile for held in self._recent.windows] + [*self._reference.periods]
        monitor = copy.deepcopy(self, {id(part): part for part in unchanging})
        return monitor, monitor.close(window, until=until)

    def close_profile(self, window: int, profile: Profile, *, until: int | None = None) -> Verdict:
        self._remember_closure(window)
        self._next = window + 1
        self._admit(window, profile)
        if window >= self._recent.due:
            for fitting in self._recent.fittings(window, self._tracker.clearly_off):
                self._fit(fitting)

        start, end = self.calendar.bounds(window)
        now = self._recent.dated(window, start, end, profile)
        allowance = 0.0
        if until is not None or window == self.calendar.first_window:
            now, allowance = on_its_rows(now, until, self._reference)
        is_excused = may_be_closed(now, self._recent, self._reference)
        tested = now._replace(exposure=0.0) if is_excused else now
        level, findings = self._reference.compare(tested, allowance)
        breaches = self._check(now, findings)
        rebuilding = self._rebuilding
        effects = self._effects.names, self._effects.of(now)
        if window >= self.reference_start:
            self._recent.remember(now)
        if self._muted_targets:
            _silence(findings, self._muted_targets)
        if level or breaches or self._tracker.open or self._tracker.flags:
            level = self._follow_up(now, findings, breaches)

        strengths = self._targets.strongest(findings["strength"])
        state: Any = ("quiet", "warning", "alarm")[level]
        if not strengths and (profile.rows or window < self.reference_end):
            state = self._why_untested(window, rebuilding)
        verdict = Verdict(start, end, profile.rows, state, strengths, rebuilding, *effects)
        self._latest = verdict if profile.rows else self._latest
        return verdict

    def column_verdicts(self) -> list[ColumnVerdict]:
        """What the latest window with rows showed of each column."""
        watched = column_verdicts(self._latest, self._tracker, self._targets, self.muted)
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
        self._refresh()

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
            self._rebuild([target for target in flags if flags[target].first == first], first)
        self._tracker.unflag(flags)
        if incident.end is None:
            self.release(incident, self.calendar.bounds(self._next)[0])

    def mute(self, column: str) -> None:
        """Raise no alarm on one of `mutable`. An incident that rests on nothing else ends."""
        if (name := self._mutable(column)) not in self.muted:
            self.muted.append(name)
        self._restore()
        self._drop_flags(self._muted_targets)

    def unmute(self, column: str) -> None:
        self.muted = [name for name in self.muted if name != self._mutable(column)]
        self._restore()

    def configure(self, watching: Watching) -> None:
        """Go on with the sensitivity and the rules of `watching`."""
        self.layout.set_rules(watching.rule)
        self._reference.set_sensitivity(watching.sensitivity)
        self._restore()
        self._drop_flags([rule for rule in self._targets.rules if not self._targets.columns(rule)])

    def restart_scores(self) -> None:
        """The scoring model was replaced, so its scores need a new reference."""
        self._start_over(self._targets.scores, self._next)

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
        self._refresh()

    def _why_untested(self, window: int, rebuilding: tuple[str, ...]) -> str:
        if window < self.reference_start:
            return "partial" if window < self.calendar.first_whole_window else "burn-in"
        return "rebuilding" if rebuilding and window >= self.reference_end else "reference"

    def _remember_closure(self, window: int) -> None:
        """Long silences are skipped. But one that may come every week belongs in a reference."""
        if 0 < window - self._next <= self.calendar.longest_closure:
            empty = Profiler(self.layout).close()
            for closed in range(max(self._next, self.reference_start), window):
                self._recent.remember(
                    self._recent.dated(closed, *self.calendar.bounds(closed), empty)
                )

    def _admit(self, window: int, profile: Profile) -> None:
        """Make targets of late channels, each at its first value."""
        if self._targets.layout_size < len(self.layout.channels):
            self._restore()
        for index in self._targets.unseen:
            if index >= len(profile.totals) or not profile.totals["present"][index]:
                continue
            channel = self.layout.channels[index]
            if self.layout.is_rule(channel):
                self._reference.add_rule(index, channel)
                self._restore()
                continue
            targets = self._reference.add({index: channel})
            self._restore()
            earlier = self._recent.windows
            if channel.scored or window < self.reference_end or not earlier:
                self._start_over(targets, window if channel.scored else self.reference_start)
            else:  # it has been missing all along, as the test of missing values will find
                self._fit(Fitting(targets, earlier))

    def _check(self, now: ClosedWindow, findings: Records) -> dict[int, Breach]:
        """Run the checks, and make each breach an alarm."""
        breaches = {}
        for check in self._checks if now.profile.rows else ():
            for breach in check.breaches(now, self._recent.windows):
                breaches[breach.target] = breach
                finding = findings[breach.target]
                finding["level"] = ALARM
                finding["span"] = 0
                finding["strength"] = max(finding["strength"], _UNMISTAKABLE)
                finding["strengths"][Statistic.CHECK] = _UNMISTAKABLE
        return breaches

    def _fit(self, fitting: Fitting) -> None:
        chosen = set(fitting.targets)
        pairable = [target for target in self._targets.pairable if target in chosen]
        self._tracker.unflag(self._reference.fit(fitting, pairable))
        self._restore()

    def _fit_saved(self, targets: list[int], saved: Profiles) -> None:
        if not saved.is_one_table:
            saved.require_windows_of(self.calendar)
        self.layout.learn_from(saved.layout)
        profiles = saved.as_reference(self.layout)[-MOST_WINDOWS:]
        if saved.calendar.timed:
            windows = [self._recent.dated(w, *self.calendar.bounds(w), p) for w, p in profiles]
        else:
            windows = [ClosedWindow(window, 0, 0.0, profile) for window, profile in profiles]
        windows = [self._recent.thinned(window, len(windows)) for window in windows]
        self._fit(Fitting(targets, windows, dated=saved.calendar.timed))

    def _start_over(self, targets: list[int], since: int, wait: int | None = None) -> None:
        """Stop testing these targets until `wait` windows from `since` on make a reference."""
        since = max(since, self.reference_start)
        due = max(since + (wait or self.calendar.stages[0]), self.reference_end)
        self._recent.schedule(targets, since, due)
        self._tracker.unflag(self._reference.suspend(targets))
        self._refresh()

    def _rebuild(self, targets: list[int], first: int) -> None:
        """Make the change that began in window `first` these targets' new normal. No rule's is."""
        targets = [target for target in targets if target not in self._targets.rules]
        if targets:
            neighbours = self._reference.neighbours(targets)
            targets += [pair for pair in neighbours if pair not in self._tracker.flags]
            # The window in which it began is a mixture.
            self._start_over(targets, first + 1, wait=self.calendar.rebuilding_stages[0])

    def _follow_up(self, now: ClosedWindow, findings: Records, breaches: dict[int, Breach]) -> int:
        """Open, extend and close incidents. Returns the level of the findings that still count."""
        tracker = self._tracker
        levels = findings["level"]
        is_off = levels.any()
        has_changed = bool(is_off or self._interim) and self._route(now, findings, breaches)
        if confirmed := tracker.confirmed:
            _silence(findings, confirmed)
        for first, targets in tracker.settled(now.window).items() if is_off else ():
            self._rebuild(targets, first)
        for target, flag in tracker.expire(now.window).items():
            has_changed = True
            if max(flag.peaks) >= _UNMISTAKABLE:
                self._recent.spoil(target, flag.first, flag.last)
        if has_changed:
            self._refresh()
        return int(levels.max())

    def _route(self, now: ClosedWindow, findings: Records, breaches: dict[int, Breach]) -> bool:
        """Returns whether any target was newly flagged."""
        compared = self._recent.since(self.reference_end) or [now]
        router = AlarmRouter(self._tracker, self._reference, self._targets, compared)
        router.take(findings, breaches)
        alarming = self._alarming(findings)
        self._interim.keep_only(set(alarming))
        for first, channels in alarming.items() if now.profile.rows else ():
            parts = (self._reference, self._recent, now)
            for change in self._interim.second_changes(first, channels, *parts):
                router.take_second(change, findings)
        router.add_markers()
        return router.has_flagged

    def _alarming(self, findings: Records) -> dict[int, dict[int, Channel]]:
        """By the first window of each change under way: its columns that are clearly off now."""
        alarming: dict[int, dict[int, Channel]] = {}
        for target, flag in self._tracker.flags.items():
            channel = self._targets.whole.get(target)
            if channel and channel.role != Role.TEXT:
                of_change = alarming.setdefault(flag.first, {})
                if findings["own_strength"][target] >= CLEAR:
                    of_change[target] = channel
        return alarming

    def _refresh(self) -> None:
        """Bring up to date what follows from the flags, and from which targets are tested."""
        self._reference.raise_thresholds(self._tracker.factors)
        tested = self._reference.tested
        waiting = [t for t in self._recent.pending if not tested[t]] + self._tracker.confirmed
        self._rebuilding = tuple(dict.fromkeys(self._targets.names[t] for t in sorted(waiting)))
        self._effects = ColumnEffects(self._reference, self._targets)
        self._checks = [check(self._reference, self._targets) for check in CHECKS]

    def _restore(self) -> None:
        targets = self._targets = TestTargets(self._reference.binning, self.layout)
        muted = set(self.muted)
        self._muted_targets = [
            target
            for target, name in enumerate(targets.names if muted else ())
            if name in muted or muted.intersection(targets.columns(target))
        ]
        self._refresh()


def _silence(findings: Records, targets: list[int]) -> None:
    findings["level"][targets] = QUIET
    findings["strength"][targets] = UNTESTED
