"""What an incident says of a change, and that all its parts agree."""

import re

import numpy as np
import pyarrow as pa
import pytest

from eddyline.base.units import DAY
from eddyline.drift.phrases import percent
from eddyline.insights.rehearsal import controls
from tests.watching import MONDAY, days, shop, watch


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_sentence_effects_evidence_and_markers_share_two_dated_periods(rng):
    times = days(42, 3000)
    table = controls.crawl(shop(rng, len(times)), 40 * 3000, "country", rng, share=0.3, values=1)
    (incident,) = watch(controls.scale(table, 40 * 3000, "price", 2), times, window="1d").incidents
    periods = (MONDAY, MONDAY + 28 * DAY), (MONDAY + 40 * DAY, MONDAY + 41 * DAY)
    assert {(signal.before, signal.during) for signal in incident.signals} == {periods}
    assert {(e.before_period, e.during_period) for e in incident.evidence} == {periods}

    (evidence,) = (held for held in incident.evidence if held.column == "country")
    (signal,) = (held for held in incident.signals if held.columns == ("country",))
    countries = table["country"].to_numpy().reshape(42, 3000)
    before, during = np.array([evidence.before, evidence.after])
    assert before == pytest.approx([np.mean(countries[5:28:7] == name) for name in evidence.bins])
    assert during == pytest.approx([np.mean(countries[40] == name) for name in evidence.bins])
    floored = np.maximum(before, 0.5 / 3000)
    assert signal.psi == pytest.approx((during - before) @ np.log(during / floored), rel=1e-5)
    share = percent(during[evidence.bins.index("crawler-1")])
    assert signal.detail == f"country: crawler-1 is new at {share}"
    assert f"country=crawler-1 rose from 0 to {share}" in incident.markers


def test_among_thousands_of_values_the_evidence_holds_those_that_moved(rng):
    codes = np.char.add("P", rng.integers(3000, size=23 * 2000).astype(str))
    late = np.arange(len(codes)) >= 22 * 2000
    codes[late & (rng.random(len(codes)) < 0.04)] = "NEW"
    codes[late & (rng.random(len(codes)) < 0.03)] = "P7"
    (incident,) = watch(pa.table({"product": codes}), window="2000").incidents
    (evidence,) = incident.evidence
    shares = dict(zip(evidence.bins, evidence.after, strict=True))
    assert sorted(shares, key=shares.get)[-2:] == ["P7", "NEW"]
    assert "(other)" not in shares and "NEW is new at" in incident.signals[0].detail


@pytest.mark.parametrize("spelling", ["Female", "FEMALE", "fe-male"])
def test_another_spelling_is_reported_as_one(spelling):
    values = ["female", "male"] * 5500 + [spelling, "male"] * 250
    details = watch(pa.table({"sex": values})).details
    assert details == [f'sex: "female" is respelled "{spelling}" in 50% of rows']


@pytest.mark.parametrize("kind", [int, bool])
def test_a_rare_flag_that_multiplies_is_an_incident(rng, kind):
    times = days(57, 1000)
    flags = rng.random(len(times)) < np.where(times < MONDAY + 42 * DAY, 0.002, 0.01)
    (incident,) = watch(pa.table({"fraud": flags.astype(kind)}), times).incidents
    assert incident.start >= MONDAY + 40 * DAY
    assert re.search(r"(at 1|true) rose from 0\.[1-3]\d?% to", incident.signals[0].detail)


@pytest.mark.parametrize(("width", "title"), [(8, "v[5]"), (96, "v[5] + v[37] + …")])
def test_a_vector_s_mean_is_seen_to_move(rng, width, title):
    vectors = rng.normal(size=(12 * 500, width))
    vectors[11 * 500 :, 5] += 1.5
    watched = watch(pa.table({"v": list(vectors)}))
    (detail,) = watched.details
    assert detail.startswith(f"{title}: mean rose") and watched.alarms == 1
    assert watched.verdicts[-1].effects["v"].wasserstein == pytest.approx(1.5, abs=0.25)


def test_each_column_gets_a_verdict_and_the_unwatched_a_reason(rng):
    table = controls.scale(shop(rng, 6000), 5500, "price", 2)
    table = table.append_column("order_id", pa.array(rng.permutation(6000)))
    table = table.append_column("blank", pa.nulls(6000))
    watcher = watch(table).watch
    watcher.mute("Device")
    verdicts = {held.column: held for held in watcher.column_verdicts()}
    assert {name: held.verdict for name, held in verdicts.items()} == {
        "price": "changed",
        "country": "same",
        "device": "muted",
        "order_id": "not watched",
        "blank": "not watched",
    }
    assert verdicts["price"].reason.startswith("mean rose") and verdicts["price"].psi > 0.5
    assert "like an id" in verdicts["order_id"].reason and "no value" in verdicts["blank"].reason
    assert {held.verdict for held in watch(shop(rng, 600)).watch.column_verdicts()} == {"unknown"}


def test_odd_cells_among_numbers_are_missing_values(rng):
    cells = rng.normal(size=6000).astype(str)
    cells[::50] = "unknown"
    cells[5500::4] = "<LOD"
    watched = watch(pa.table({"x": cells}))
    assert watched.details == ["x: missing values rose from 2% to 26%"]
