"""The watch without labels: profile each window, compare it, and keep the list of incidents."""

import math
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.errors import InputError
from eddyline.base.options import Columns, Watching
from eddyline.base.summary import Summary
from eddyline.drift.calendar import MOST_WINDOWS, Calendar
from eddyline.drift.episodes import Episodes
from eddyline.drift.grid import CHANNEL, KIND, Kind, effects
from eddyline.drift.keys import Floats, Integers
from eddyline.drift.layout import PREDICTED, Layout, Rows
from eddyline.drift.profile import PRESENT, Profile
from eddyline.drift.profiler import Profiler
from eddyline.drift.profiles import Profiles
from eddyline.drift.records import Effect, Incident, Signal, Verdict
from eddyline.drift.reference import Past, Reference
from eddyline.drift.thresholds import ALARM, FACTOR, LEVEL, SPAN, STATISTIC, STRENGTH, WARNING
from eddyline.drift.wording import EVENT_RATE, Account, channels_of
from eddyline.features.roles import Role

#: The items and the sampled keys that all the remembered windows may hold: about 24 and 16 MB.
_ITEMS = _SAMPLED = 2_000_000

#: An unconfirmed incident multiplies its subjects' squared thresholds by this, up to the cap.
_RAISE, _CAP = 1.3, 2.25


class Watch(Summary):
    """Says when a stream stops being like its reference, and how.

    >>> rng = np.random.default_rng(0)
    >>> table = pa.table({"price": np.append(rng.normal(50, 5, 6000), rng.normal(60, 5, 500))})
    >>> calendar = Calendar.settle(np.arange(4096), Watching(), timed=False)
    >>> watch = Watch({"price": Role.NUMBER}, calendar, Watching(), table[:4096])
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
    _episodes: Episodes
    #: The latest windows, from which any subject's reference can be made anew.
    _past: list[Past]
    #: For subjects whose reference is still to be fitted or to grow: its first window, and the
    #: window before which it is next fitted.
    _pending: dict[int, tuple[int, int]]
    #: Factors on the thresholds of subjects whose incidents labels didn't confirm.
    _raised: dict[int, float]
    _next: int

    def __init__(
        self,
        roles: dict[str, Role],
        calendar: Calendar,
        watching: Watching,
        sample: pa.Table,
        *,
        times: Integers | None = None,
        columns: Columns = Columns(),  # noqa: B008
        reserved: Iterable[str] = (),
        score: str = "score",
        burn_in: int = 0,
        seed: int = 0,
        reference: Profiles | None = None,
    ) -> None:
        """`times` are those of `sample`. A column that appears later is watched if `columns` wants
        it and it isn't `reserved` for the label or the time. `score` is what scores are called."""
        profiler = Profiler.settle(
            roles,
            calendar,
            sample,
            times=times,
            segment=watching.segment,
            columns=columns,
            reserved=reserved,
            score=score,
            like=reference.layout if reference else None,
            seed=seed,
        )
        self._begin(profiler, calendar, watching, burn_in, reference)

    @classmethod
    def over(
        cls, profiles: Profiles, watching: Watching, reference: Profiles | None = None
    ) -> Self:
        """A watch to be given `profiles.windows()` through `close_profile`."""
        if watching.window is not None:
            timed = profiles.calendar.timed
            asked = Calendar.settle(
                np.zeros(1, np.int64), Watching(window=watching.window), timed=timed
            )
            profiles.require_windows_of(asked, timezone=False)
        watch, calendar = cls.__new__(cls), profiles.calendar.referring(watching)
        watch._begin(Profiler(profiles.copy_of_layout()), calendar, watching, 0, reference)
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
        self._reference, self._episodes = (
            Reference(calendar, watching.sensitivity),
            Episodes(calendar),
        )
        self._past, self._raised = [], {}
        start = calendar.reference_from
        self.reference_start = calendar.first_whole_window + burn_in if start is None else start
        self.reference_end = self.reference_start + calendar.reference_windows
        layout = profiler.layout
        if saved:
            layout.learn_from(saved.layout)
        inputs = {i: c for i, c in enumerate(layout.channels) if saved or not c.scored}
        subjects = [0, *self._reference.add(inputs)]
        self._pending = dict.fromkeys(subjects, (self.reference_start, self.reference_end))
        self._restore()
        if saved:
            saved.require_windows_of(calendar)
            windows = saved.as_reference(layout)[-MOST_WINDOWS:]
            past = [self._remembered(self._closed(*pair), len(windows)) for pair in windows]
            self._fit(subjects, past, growing=False)
            self._pending, self.reference_end = {}, self._next
            self.reference_start = self._next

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
        past = sum(window.profile.nbytes for window in self._past)
        return past + self._profiler.nbytes + self._reference.nbytes

    def prepare(self, table: pa.Table) -> Rows:
        """Convert and hash a batch, once for all the windows in it."""
        return self.layout.prepare(table)

    def update(self, rows: Rows, start: int, stop: int, scores: Floats | None = None) -> None:
        """Add rows to the open window. `scores` has a row for each: a score, or one for each class."""
        self._profiler.update(rows, start, stop, scores)

    def close(self, window: int) -> Verdict:
        return self.close_profile(window, self._profiler.close())

    def close_profile(self, window: int, profile: Profile) -> Verdict:
        start, end = self.calendar.bounds(window)
        self._next = window + 1
        if window < self.reference_start:
            partial = window < self.calendar.first_whole_window
            return Verdict(start, end, profile.rows, "partial" if partial else "burn-in")
        if self._unseen or len(self.layout.channels) > self._channels:
            self._admit(window, profile)
        if window >= self._due:
            self._fit_pending(window)
        now = self._closed(window, profile)
        findings = self._reference.compare(now) if self._tested else None
        self._past.append(self._remembered(now, self.calendar.full_windows))
        if len(self._past) > self.calendar.full_windows:
            del self._past[0]
        if findings is None:
            self._episodes.expire(window)
            first = self._past[0].window <= self.reference_end or window < self.reference_end
            return Verdict(start, end, profile.rows, "reference" if first else "rebuilding")
        return self._verdict(now, start, end, findings)

    def open_incident(self, signal: Signal, start: int, alarm_at: int) -> Incident:
        """For a change that labels alone saw. It closes after a quiet cycle unless extended."""
        first = int(self.calendar.window_of(np.array([start]))[0])
        index = self._episodes.begin(first, self._next - 1, start, alarm_at)
        self._episodes.record(index, signal, None)
        return self.incidents[index]

    def extend(self, incident: Incident, window: int) -> None:
        episode = self._episodes.episodes[incident.number - 1]
        episode.last = max(episode.last, window)

    def resolve(self, incident: Incident, confirmed: bool) -> None:
        """Take the labels' word on an incident.

        If confirmed, its subjects that are still off get a new reference, from the windows since
        the change. If not, their thresholds rise.
        """
        index, was = incident.number - 1, incident.status
        incident.status = "confirmed" if confirmed else "unconfirmed"
        subjects = self._episodes.episodes[index].subjects
        if confirmed:
            self._raised = {s: factor for s, factor in self._raised.items() if s not in subjects}
            self._rebuild([s for s, f in self._episodes.flagged.items() if f.incident == index])
        elif was != "unconfirmed":
            self._raised |= {s: min(self._raised.get(s, 1) * _RAISE, _CAP) for s in subjects}
        self._restore()

    def restart_scores(self) -> None:
        """The scoring model was replaced, so its scores need a new reference."""
        self._start_over([s for s in range(len(self._reference)) if self._scored(s)], self._next)

    def describe(self, top: int = 10) -> dict[str, Any]:
        return super().describe() | {
            "calendar": self.calendar.describe(),
            "columns": list(self.layout.roles),
            "incidents": [incident.signals[0].detail for incident in self.incidents[-top:]],
        }

    def _closed(self, window: int, profile: Profile) -> Past:
        start, end = self.calendar.bounds(window)
        return Past(
            window, self.calendar.phase(start), (end - start) / self.calendar.window, profile
        )

    def _remembered(self, now: Past, windows: int) -> Past:
        rows = max(4, _SAMPLED // windows // len(now.profile.sample))
        profile = now.profile.thinned(_ITEMS // windows, rows)
        return now if profile is now.profile else Past(now.window, now.phase, now.exposure, profile)

    def _scored(self, subject: int) -> bool:
        return any(channel.scored for channel in channels_of(subject, self._reference, self.layout))

    def _admit(self, window: int, profile: Profile) -> None:
        """Make subjects of late channels, each at its first value."""
        self._restore()
        for index in self._unseen:
            if index < len(profile.totals) and profile.totals[index, PRESENT]:
                channel = self.layout.channels[index]
                subjects = self._reference.add({index: channel})
                if channel.scored or window < self.reference_end or not self._past:
                    self._start_over(subjects, window if channel.scored else self.reference_start)
                else:  # it has been missing all along, which the test of missing values will notice
                    self._reference.fit(subjects, self._past, growing=False)
        self._restore()

    def _start_over(self, subjects: list[int], since: int) -> None:
        """Stop testing these subjects until the windows from `since` on make a reference."""
        since = max(since, self.reference_start)
        self._reference.rest(subjects + self._reference.pairs_of(subjects))
        for subject in subjects:
            self._episodes.flagged.pop(subject, None)
            self._pending[subject] = since, max(since + self.calendar.stages[0], self.reference_end)
        self._restore()

    def _rebuild(self, subjects: list[int]) -> None:
        """Start over with flagged subjects. The window in which a change began is a mixture."""
        firsts = {subject: self._episodes.flagged[subject].first for subject in subjects}
        for first in sorted(set(firsts.values())):
            self._start_over([s for s in subjects if firsts[s] == first], first + 1)

    def _fit_pending(self, window: int) -> None:
        stages, flagged = self.calendar.stages, self._episodes.flagged
        ready = {s: since for s, (since, due) in self._pending.items() if due <= window}
        for since in sorted(set(ready.values())):
            past = [held for held in self._past if held.window >= since]
            subjects = [s for s in ready if ready[s] == since]
            chosen = self.calendar.reference_from == since
            if chosen and not any(held.profile.rows for held in past):
                raise InputError("There are no events in the period given as --reference.")
            growing = len(past) < stages[-1] and not chosen
            stage = next((n for n in stages if n > len(past)), 0)
            # A gap may have left too few windows, and a subject that is off mustn't learn from it.
            early = growing and stage == stages[0]
            waiting = [s for s in subjects if early or s in flagged]
            if fitted := [s for s in subjects if s not in waiting]:
                self._fit(fitted, past, growing=growing)
            for subject in subjects:
                self._pending[subject] = (
                    since,
                    window + (stage - len(past) if growing else stages[0]),
                )
                if not growing and subject in fitted:
                    del self._pending[subject]
        self._restore()

    def _fit(self, subjects: list[int], past: list[Past], *, growing: bool) -> None:
        reference = self._reference
        reference.fit(subjects, past, growing=growing)
        plain = [s for s in subjects if s in self._columns and not self._scored(s)]
        reference.add_pairs(plain, past)
        # A pair's groups are those of its columns, so it must follow them.
        tested = reference.norms.figures[:, FACTOR] > 0
        pairs = [p for p in reference.pairs_of(subjects) if tested[reference.sides(p)].all()]
        if pairs := [pair for pair in pairs if pair not in subjects]:
            reference.fit(pairs, past, growing=growing)
            for pair in pairs:
                self._episodes.flagged.pop(pair, None)
        self._restore()

    def _verdict(self, now: Past, start: int, end: int, findings: Floats) -> Verdict:
        level, episodes = findings[:, LEVEL].max(), self._episodes
        peaks = np.maximum.reduceat(findings[self._by_name, STRENGTH], self._name_starts).tolist()
        strengths = {name: peak for name, peak in zip(self._names, peaks, strict=True) if peak >= 0}
        sizes, rebuilding = self._effects(now.phase), self._rebuilding
        if level:
            self._follow_up(now.window, findings)
        if episodes.open and episodes.expire(now.window):
            self._restore()
        if not strengths and not now.profile.rows and not level:
            return Verdict(start, end, 0, "quiet", rebuilding=rebuilding)
        state: Any = ("quiet", "warning", "alarm")[int(level)] if strengths else "reference"
        return Verdict(start, end, now.profile.rows, state, strengths, sizes, rebuilding)

    def _effects(self, phase: int) -> dict[str, Effect]:
        reference = self._reference
        subjects, edges, _, frames = reference.grid
        tallies = reference.observed, reference.expected[phase]
        sizes = effects(subjects, edges, frames, self._sized, *tallies).tolist()
        return {
            name: Effect(psi, distance, None if math.isnan(work) else work)
            for name, (psi, distance, work) in zip(self._sized_names, sizes, strict=True)
            if psi == psi
        }

    def _follow_up(self, window: int, findings: Floats) -> None:
        episodes, fresh = self._episodes, []
        for subject in np.flatnonzero(findings[:, LEVEL] >= WARNING).tolist():
            level, strength = findings[subject, LEVEL], findings[subject, STRENGTH]
            known = subject in episodes.flagged and episodes.renew(subject, window, strength)
            if level == ALARM and not known:
                fresh.append(subject)
        # Columns come first, so that pairs, segments and scores can be put down to them.
        fresh.sort(
            key=lambda s: (s not in self._columns or self._scored(s), -findings[s, STRENGTH])
        )
        for subject in fresh:
            self._report(subject, window, findings[subject])
        confirmed = [
            s for s in fresh if self.incidents[episodes.flagged[s].incident].status == "confirmed"
        ]
        if lasting := confirmed + episodes.lasting(window):
            self._rebuild(list(dict.fromkeys(lasting)))
        if fresh:
            self._restore()

    def _report(self, subject: int, window: int, finding: Floats) -> None:
        episodes, reference = self._episodes, self._reference
        span = int(reference.lengths[int(finding[SPAN])])
        recent = self._past[-max(2 * span, episodes.near, 4) :]
        recent = [past for past in recent if past.window >= self.reference_end]
        if subject in episodes.flagged:
            recent = recent[-span:]
        change = reference.locate(subject, int(finding[STATISTIC]), recent)
        first = change.windows[0].window
        cause = self._cause_of(subject)
        index = episodes.begun_near(first, span) if cause is None else cause
        if index is None:
            bounds = self.calendar.bounds
            index = episodes.begin(first, window, bounds(first)[0], bounds(window)[1])
        told = subject in episodes.episodes[index].subjects
        episodes.flag(index, subject, first, window, finding[STRENGTH])
        echo = cause is not None and not self._scored(subject) and len(reference.sides(subject)) > 1
        if not (told or echo) and episodes.has_room(index):
            account = Account(subject, change, reference, self.layout)
            episodes.record(index, account.signal(finding), account.evidence())

    def _cause_of(self, subject: int) -> int | None:
        """The open incident that accounts for a subject: its columns', or for a score, the latest."""
        flagged, subjects = self._episodes.flagged, self._reference.grid.subjects
        if self._scored(subject):
            causes = [f.incident for s, f in flagged.items() if s != subject]
            return max(causes, default=None)
        columns = {c.column for c in channels_of(subject, self._reference, self.layout)}
        for other, held in flagged.items():
            channel = subjects[other, CHANNEL]
            if (
                other != subject
                and channel >= 0
                and self.layout.channels[channel].column in columns
            ):
                return held.incident
        return None

    def _restore(self) -> None:
        """Derive what every window needs, which changes only with the subjects and their state."""
        reference, channels = self._reference, self.layout.channels
        rows, factors = reference.grid.subjects, reference.norms.figures[:, FACTOR]
        factors[factors > 0] = 1
        for subject, factor in self._raised.items():
            # A raised threshold mustn't make a lasting change look as if it had ended.
            factors[subject] *= 1 if subject in self._episodes.flagged else factor
        held = {s: channels[c] for s, c in enumerate(rows[:, CHANNEL].tolist()) if c >= 0}
        names = [EVENT_RATE] + [
            held[s].column if s in held else "dependence" for s in range(1, len(rows))
        ]
        self._names = list(dict.fromkeys(names))
        places = {name: place for place, name in enumerate(self._names)}
        codes = np.array([places[name] for name in names])
        self._by_name = np.argsort(codes, kind="stable")
        self._name_starts = np.searchsorted(codes[self._by_name], np.arange(len(self._names)))
        self._columns = {s for s, channel in held.items() if channel.gate < 0}
        sized = {held[s].column: s for s in sorted(self._columns, reverse=True) if factors[s]}
        self._sized_names, self._sized = (
            list(sized)[::-1],
            np.array(list(sized.values())[::-1], np.int64),
        )
        self._tested = bool(factors.any())
        self._rebuilding = tuple(dict.fromkeys(names[s] for s in self._pending if not factors[s]))
        self._due = min((due for _, due in self._pending.values()), default=math.inf)
        self._channels = len(channels)
        self._unseen = sorted(set(range(len(channels))) - set(rows[:, CHANNEL].tolist()))
