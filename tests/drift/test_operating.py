"""A monitor that people act on, and that is asked about windows that aren't over."""

import numpy as np
import pyarrow as pa
import pytest

from eddyline import InputError
from eddyline.base.options import Watching
from eddyline.base.summary import from_bytes
from eddyline.base.units import DAY, HOUR
from eddyline.insights.rehearsal import controls
from tests.watching import MONDAY, days, shop, watch

ROWS = 500


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def on_days(actions):
    """For `watch`: call each action with the monitor once so many days are over."""
    return lambda watcher, end: actions.get((end - MONDAY) // DAY, id)(watcher)


def starts(watched):
    return [(incident.start - MONDAY) // DAY for incident in watched.incidents]


def confirm(watcher):
    watcher.resolve(watcher.incidents[0], confirmed=True)


@pytest.mark.parametrize("actions", [{}, {32: confirm}])
@pytest.mark.parametrize("factor", [0.5, 1.5])
def test_a_second_change_to_a_changed_column_is_told_against_the_first(rng, actions, factor):
    table = controls.scale(shop(rng, 60 * ROWS), 30 * ROWS, "price", 100)
    table = controls.scale(table, 37 * ROWS, "price", factor)
    watched = watch(table, days(60, ROWS), after=on_days(actions))
    assert starts(watched) == [30, 37]
    signal = watched.incidents[1].signals[0]
    assert signal.detail.startswith(f"price: mean {'rose' if factor > 1 else 'fell'} from 1,")
    assert MONDAY + 31 * DAY == signal.before[0] < signal.before[1] <= signal.during[0]


@pytest.mark.parametrize("hour", [1, 12, 23])
def test_a_change_that_ends_within_a_window_is_no_second_change(rng, hour):
    times = days(50, ROWS)
    broken = (times >= MONDAY + 30 * DAY) & (times < MONDAY + 38 * DAY + hour * HOUR)
    assert starts(watch(pa.table({"x": rng.normal(size=len(times)) + 9 * broken}), times)) == [30]


def test_an_accepted_change_is_the_new_normal_and_the_column_is_watched_at_once(rng):
    table = controls.scale(shop(rng, 45 * ROWS), 30 * ROWS, "price", 3)
    table = controls.scale(table, 36 * ROWS, "price", 1.5)
    accept = on_days({32: lambda watcher: watcher.accept(watcher.incidents[0])})
    watched = watch(table, days(45, ROWS), after=accept)
    assert starts(watched) == [30, 36] and watched.incidents[0].end == MONDAY + 32 * DAY
    assert watched.verdicts[32].state == "quiet" and "price" in watched.verdicts[32].strengths


def test_a_muted_column_raises_nothing_until_it_is_unmuted(rng):
    table = controls.scale(shop(rng, 45 * ROWS), 30 * ROWS, "price", 3)
    table = controls.rename(table, 35 * ROWS, "country")
    actions = {32: lambda w: w.mute("PRICE"), 40: lambda w: w.unmute("price")}
    watched = watch(table, days(45, ROWS), after=on_days(actions))
    assert watched.incidents[0].end == MONDAY + 32 * DAY
    assert [verdict.state for verdict in watched.verdicts[32:36]] == ["quiet"] * 3 + ["alarm"]
    found = [(i.signals[0].columns, i.alarm_at) for i in watched.incidents[1:]]
    assert found == [(("country",), MONDAY + 36 * DAY), (("price",), MONDAY + 41 * DAY)]
    with pytest.raises(InputError, match='Did you mean "price"'):
        watched.watch.mute("prize")


def test_a_sensitivity_set_later_is_the_one_set_from_the_start(rng):
    table = shop(rng, 32 * ROWS)
    later = on_days({30: lambda watcher: watcher.configure(Watching(sensitivity="high"))})
    changed = watch(table, days(32, ROWS), after=later).verdicts[-1]
    always = watch(table, days(32, ROWS), sensitivity="high").verdicts[-1]
    assert changed.strengths == pytest.approx(always.strengths, rel=0.03)


def test_a_held_incident_ends_only_when_it_is_released(rng):
    times = days(50, ROWS)
    table = pa.table({"x": rng.normal(size=len(times)) + ((times - MONDAY) // DAY == 30)})
    watcher = watch(table, times, after=on_days({40: lambda w: w.hold(w.incidents[0])})).watch
    (incident,) = watcher.incidents
    assert (incident.end, incident.seen_until) == (None, MONDAY + 31 * DAY)
    watcher.release(incident, MONDAY + 45 * DAY)
    assert incident.end == MONDAY + 45 * DAY


def last_verdict(table, times):
    watcher = watch(table, times, window="1d").watch
    verdict = watcher.close(times[-1] // DAY - 4, until=times[-1])
    assert from_bytes(watcher.to_bytes()).column_verdicts() == watcher.column_verdicts()
    return verdict


def test_the_open_window_is_judged_on_the_rows_that_it_has(rng):
    times = days(31, ROWS)[: -ROWS // 2]
    table = shop(rng, len(times))
    assert last_verdict(table, times).state == "quiet"
    assert last_verdict(controls.scale(table, 30 * ROWS, "price", 2), times).state == "alarm"


def test_a_morning_is_not_held_to_be_like_a_whole_day(rng):
    times = days(31, 4000)[: -4000 * 2 // 3]
    table = pa.table({"x": rng.normal(size=len(times)) + 0.5 * (times % DAY > 12 * HOUR)})
    assert last_verdict(table, times).state == "quiet"


def test_a_last_day_with_few_rows_from_start_to_end_is_an_alarm(rng):
    times = days(31, ROWS)
    times = np.append(times[:-ROWS], times[-ROWS + 9 :: 10])
    verdict = last_verdict(shop(rng, len(times)), times)
    assert max(verdict.strengths, key=verdict.strengths.get) == "event rate"
    assert verdict.state == "alarm"
