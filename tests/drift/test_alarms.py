"""A quick form of `benchmarks/alarms.py`, on real data."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from eddyline.base.units import DAY
from eddyline.insights.rehearsal import controls
from tests.watching import FIVE_CHANGES, FLIGHT_COLUMNS, injected, read_stream, watch


@pytest.fixture(scope="module")
def flights(real):
    return read_stream(real("nycflights13/flights.parquet"), "sched_dep", FLIGHT_COLUMNS)


def alarm_rate(streams, **options):
    runs = [watch(*stream, **options) for stream in streams]
    return sum(run.alarms for run in runs) / sum(len(run.compared) for run in runs)


@pytest.mark.parametrize(("window", "days"), [("1d", 300), ("1h", 70)])
def test_the_no_change_control_is_quiet(flights, window, days):
    streams = [controls.no_change(flights, np.random.default_rng(s), days=days) for s in (0, 1)]
    assert alarm_rate(streams, window=window) <= 0.005


def test_the_shuffled_control_is_nearly_quiet(flights):
    assert (
        alarm_rate(controls.shuffled_days(flights, np.random.default_rng(s)) for s in (0, 1))
        <= 0.03
    )


def test_whole_invoices_dealt_out_at_random_are_nearly_quiet(real):
    retail = read_stream(real("online_retail/online_retail.parquet"), "InvoiceDate")
    rngs = map(np.random.default_rng, range(3))
    assert (
        alarm_rate(controls.no_change(retail, r, days=150, cluster="InvoiceNo") for r in rngs)
        <= 0.01
    )


@pytest.mark.parametrize("change", FIVE_CHANGES)
@pytest.mark.parametrize(("window", "days"), [("1d", 1), ("1h", 2)])
def test_an_injected_change_is_one_prompt_incident_that_names_its_column(
    flights, change, window, days
):
    rng = np.random.default_rng(0)
    stream, began = injected(controls.no_change(flights, rng, days=50), change, 35, rng)
    (incident,) = watch(*stream, window=window).incidents
    assert FIVE_CHANGES[change][0] in incident.signals[0].columns
    assert began < incident.alarm_at <= began + days * DAY and abs(incident.start - began) < DAY / 2


def test_the_real_year_gives_a_short_list_with_the_blizzard_and_thanksgiving(flights):
    incidents = watch(*flights).incidents
    dates = {str(np.datetime64(incident.start, "us"))[:10] for incident in incidents}
    assert len(incidents) <= 25 and {"2013-02-08", "2013-11-28"} <= dates


@pytest.mark.parametrize(
    ("name", "time", "most_windows"),
    [
        ("bike_sharing/hour.parquet", "ts", 730),
        ("open_bandit/impressions.parquet", "timestamp", 168),
        ("luflow/flows.parquet", "ts", 400),
    ],
)
def test_defaults_give_comparisons_on_unlike_streams(real, name, time, most_windows):
    watched = watch(*read_stream(real(name), time))
    assert 48 <= len(watched.compared) < len(watched.verdicts) <= most_windows


def test_elec2_s_victorian_columns_are_seen_to_come_alive(real):
    incident = watch(pq.read_table(real("elec2/elec2.parquet"))).incidents[0]
    assert incident.start == 17_000  # they are constant until row 17,424
    assert {s.columns[0] for s in incident.signals} >= {"vicprice", "vicdemand", "transfer"}


def test_a_change_of_subject_is_found_in_text(real):
    posts = pq.read_table(real("newsgroups20/newsgroups20.parquet"))[:13_500]
    groups = posts["label"].to_numpy()
    kept = (np.arange(len(posts)) < 11_000) | np.isin(groups, np.unique(groups)[:10])
    (incident,) = watch(posts.filter(kept).select(["text"])).incidents
    assert incident.start == 11_000


def test_missing_values_are_found_in_a_column_that_varies_with_the_weather(real):
    table, times = read_stream(real("bike_sharing/hour.parquet"), "ts", ["weathersit"])
    table = controls.lose(table[:4200], 4000, "weathersit", np.random.default_rng(0), share=0.5)
    (incident,) = watch(table, times[:4200]).incidents
    assert times[4000] < incident.alarm_at <= times[4000] + 2 * DAY
