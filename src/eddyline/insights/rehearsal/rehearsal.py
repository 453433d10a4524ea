"""Trying the watch on a user's own history, where the truth is known because we made it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args, get_type_hints

import numpy as np
import pyarrow as pa

from eddyline.base.errors import log
from eddyline.base.options import Policy, Watching
from eddyline.base.progress import report_progress
from eddyline.base.units import Span
from eddyline.drift.profiles.time_derived import clockwork_columns
from eddyline.features.roles import SETTLE_ROWS, Role
from eddyline.insights.rehearsal.controls import ControlStream, no_change, shuffled_days
from eddyline.insights.rehearsal.findings import (
    Attempt,
    Candidate,
    FalseAlarms,
    Findings,
    PolicyLoss,
)
from eddyline.insights.rehearsal.history import between
from eddyline.insights.rehearsal.injections import Injection, Injections
from eddyline.insights.rehearsal.plan import BURST, HORIZON, RehearsalPlan, with_window
from eddyline.insights.rehearsal.players import (
    HeardAlarm,
    LoopPlayer,
    Player,
    WatchPlayer,
    bookmark,
)
from eddyline.loop.clock import Clock
from eddyline.models.model import Model


class Rehearsal:
    """`model` is a settled one that has learned nothing, or None if there is no label."""

    def __init__(
        self,
        history: ControlStream,
        roles: dict[str, Role],
        model: Model | None,
        watching: Watching,
        *,
        timed: bool,
        repeats: int,
        seed: int,
    ) -> None:
        self.model = model
        self.watching = watching
        self.seed = seed
        self.plan = plan = RehearsalPlan.of(history, watching, timed)
        self.origin = int(history.times[0])
        self.rng = np.random.default_rng(seed)
        self.history = self._trimmed(history)
        # The controls move rows in time, after which such columns could no longer be told.
        first = history.times[:SETTLE_ROWS] if timed else None
        clockwork = clockwork_columns(history.table[:SETTLE_ROWS], roles, first)
        self.roles = {name: role for name, role in roles.items() if name not in clockwork}
        days = plan.length // plan.day + 1
        rng = self.rng
        self.steady = self._trimmed(
            no_change(history, rng, days=days, day=plan.day, cycle=plan.cycle)
        )
        self.shuffled = self._trimmed(shuffled_days(history, rng, day=plan.day, cycle=plan.cycle))
        chooser = Injections(history.table, self.roles, plan.windows[0], BURST * plan.day, rng)
        self.input_changes = chooser.of_inputs()
        self.rule_changes = []
        self._wait = 0
        if model and (target := model.pipeline.target):
            self.rule_changes = chooser.of_label(target.column, target.values)
            clock = Clock(model.reading.time, model.labels)
            clock.settle(history.table[:SETTLE_ROWS], model.pipeline)
            self._wait = clock.wait
        self.input_starts = self._starts(plan.ready, 0, repeats)
        # A model's burn-in comes before its reference, and is no longer than it.
        self.rule_starts = self._starts(2 * plan.ready + self._wait, self._wait, repeats)

    def run(self) -> Findings:
        plan = self.plan
        candidates = []
        options = list(product(plan.windows, get_args(get_type_hints(Watching)["sensitivity"])))
        day, horizon = (Span(days * plan.day, plan.timed) for days in (1, HORIZON))
        with TemporaryDirectory(prefix="eddyline-") as folder, _quietly():
            for done, (window, sensitivity) in enumerate(options):
                report_progress("Rehearsing", len(self.history.times), done / len(options))
                watching = with_window(self.watching, window, plan.timed)
                candidates.append(self._try(replace(watching, sensitivity=sensitivity)))
            findings = Findings(day, horizon, candidates)
            if self.model is None:
                return findings
            # These take a model, which costs several times as much as the watch.
            report_progress("Comparing policies", len(self.history.times), None)
            player = partial(LoopPlayer, self.model, findings.advised.watching, Path(folder))
            # An online model may learn a new rule before its loss has had time to show it.
            gated = player("gated", self.shuffled)
            attempts = self._attempts(gated, self.rule_changes, self.rule_starts, self._wait)
            policies = [self._policy(player(policy, self.history)) for policy in get_args(Policy)]
            return replace(findings, rule_attempts=attempts, policies=policies)

    def _trimmed(self, stream: ControlStream) -> ControlStream:
        if not self.plan.timed:
            stream = ControlStream(stream.table, np.arange(len(stream.times)))
        return between(stream, int(stream.times[0]), self.origin + self.plan.length)

    def _try(self, watching: Watching) -> Candidate:
        steady, shuffled = (
            WatchPlayer(self.roles, stream, watching, self.plan.timed, self.seed)
            for stream in (self.steady, self.shuffled)
        )
        steady.play(self.steady)
        attempts = self._attempts(shuffled, self.input_changes, self.input_starts, 0)
        shuffled.play(between(self.shuffled, self.input_starts[-1], self.origin + self.plan.length))
        return Candidate(
            watching, self._false_alarms(steady), self._false_alarms(shuffled), attempts
        )

    def _starts(self, ready: int, wait: int, repeats: int) -> list[int]:
        """When changes begin: after `ready`, at any time of day, and with a horizon left."""
        room = self.plan.length - ready - (HORIZON + 1) * self.plan.day - wait
        places = (np.arange(repeats) + self.rng.random(repeats)) / repeats
        return [self.origin + ready + int(place * room) for place in places if room > 0]

    def _attempts(
        self, player: Player, injections: list[Injection], starts: list[int], wait: int
    ) -> list[Attempt]:
        """Play the shuffled control up to each start, and from there each change on a copy."""
        attempts = []
        now = int(self.shuffled.times[0])
        for start in starts:
            player.play(between(self.shuffled, now, start))
            now = start
            ahead = between(self.shuffled, start, start + HORIZON * self.plan.day + wait)
            if not len(ahead.times):
                continue
            resumed = bookmark(player)
            anyway = set(self._alarms(resumed(), ahead, start))
            for injection in injections:
                alarms = self._alarms(
                    resumed(), ControlStream(injection.apply(ahead), ahead.times), start
                )
                caused = (a for a in alarms if a.signal == injection.signal and a not in anyway)
                delay = next((alarm.time - start for alarm in caused), None)
                attempts.append(Attempt(injection.kind, injection.column, injection.size, delay))
        return attempts

    def _alarms(self, player: Player, stream: ControlStream, start: int) -> Iterator[HeardAlarm]:
        """A day at a time, so that a caller who has seen enough can stop."""
        day = self.plan.day
        for morning in range(start, int(stream.times[-1]) + 1, day):
            yield from player.play(between(stream, morning, morning + day))

    def _false_alarms(self, player: WatchPlayer) -> FalseAlarms:
        compared = np.array(player.compared)
        alarmed = np.array(player.alarmed)
        days, alarmed_days = (len(np.unique(w // self.plan.day)) for w in (compared, alarmed))
        shares = len(alarmed) / max(len(compared), 1), alarmed_days / max(days, 1)
        return FalseAlarms(len(compared), *shares, len(player.watch.incidents))

    def _policy(self, player: LoopPlayer) -> PolicyLoss:
        """On the real history, and on the same with the label's rule reversed from halfway."""
        history = self.history
        half = len(history.times) // 2
        player.play(ControlStream(history.table[:half], history.times[:half]))
        real = ControlStream(history.table[half:], history.times[half:])
        with_change = None
        if self.rule_changes:
            twin = bookmark(player)()
            twin.play(ControlStream(self._reversed, real.times))
            with_change = twin.outcome()
        player.play(real)
        return PolicyLoss(player.policy, *player.outcome(), *(with_change or ()))

    @cached_property
    def _reversed(self) -> pa.Table:
        history = self.history
        half = len(history.times) // 2
        return self.rule_changes[-1].apply(
            ControlStream(history.table[half:], history.times[half:])
        )


@contextmanager
def _quietly() -> Iterator[None]:
    """Notes about streams that we made up would only mislead."""
    was = log.disabled
    log.disabled = True
    try:
        yield
    finally:
        log.disabled = was
