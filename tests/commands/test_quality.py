"""The targets on real and simulated data."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import eddyline as ed

TASKS = {
    "nycflights13/flights.parquet": {
        "label": "arr_delay > 15",
        "time": "sched_dep",
        "features": "carrier,origin,dest,tailnum,flight,hour,distance",
        "label_delay": "6h",
    },
    "elec2/elec2.parquet": {"label": "label"},
    "bike_sharing/hour.parquet": {"label": "cnt", "time": "ts", "ignore": "casual,registered"},
}


def loss(result):
    return result.progressive.get("log_loss") or result.progressive["rmse"]


def test_the_flights_task(real):
    name = "nycflights13/flights.parquet"
    facts = ed.run(real(name), **TASKS[name]).to_dict()
    assert (facts["rows"], facts["labelled_rows"]) == (336_776, 327_346)
    assert 0.48 < facts["progressive"]["log_loss"] <= 0.488  # a leak of any kind would give less
    assert facts["progressive"]["baseline_log_loss"] == pytest.approx(0.548, abs=0.002)
    assert facts["model"]["bytes"] <= 2 << 20
    assert 1 <= len(facts["incidents"]) <= 25


def test_the_order_of_flights_within_each_hour_hardly_matters(real):
    name = "nycflights13/flights.parquet"
    table = pq.read_table(real(name))[:100_000]
    hours = table["sched_dep"].to_numpy().astype("datetime64[h]")
    shuffled = table.take(np.lexsort((np.random.default_rng(0).random(len(table)), hours)))
    ours, theirs = (loss(ed.learn(rows, **TASKS[name])) for rows in (table, shuffled))
    assert ours == pytest.approx(theirs, rel=0.003)


def test_history_reaches_its_targets(real):
    bike = real("bike_sharing/hour.parquet")
    options = {"time": "ts", "label_delay": "1h", "ignore": "casual,registered,instant,dteday"}
    result = ed.learn(bike, label="cnt", **options)
    assert loss(result) <= 44
    assert result.model.predict(bike).min() >= 0
    assert loss(ed.learn(real("elec2/elec2.parquet"), label="label", in_order=True)) <= 0.2
    retail = real("online_retail/online_retail.parquet")
    options = {"time": "InvoiceDate", "features": "StockCode,Country,CustomerID,UnitPrice"}
    assert loss(ed.learn(retail, label="Quantity < 0", label_delay="1d", **options)) <= 0.08


@pytest.mark.parametrize(
    ("name", "column", "most"),
    [("imdb/imdb.parquet", "text", 0.125), ("phishing_urls/urls.parquet", "url", 0.055)],
)
def test_text_is_learned_at_defaults(real, name, column, most):
    assert ed.learn(real(name), label="label", features=column).progressive["error"] <= most


@pytest.mark.parametrize("name", TASKS)
def test_the_loop_does_no_harm(real, name):
    online, gated, frozen = (
        loss(ed.run(real(name), policy=policy, **TASKS[name]))
        for policy in ("online", "gated", "frozen")
    )
    if name == "elec2/elec2.parquet":
        # Its rule swings back faster than a frozen challenger can be found, so retraining loses
        # to a model that is left alone (0.586). Both must beat the base rate's 0.68.
        assert max(gated, frozen) <= 0.65
    else:
        assert gated <= frozen
    assert online <= 1.005 * loss(ed.learn(real(name), in_order=True, **TASKS[name]))


@pytest.mark.parametrize("seed", range(3))
def test_the_demo_confirms_each_harmful_change_and_lets_the_harmless_one_be(seed):
    facts = ed.demo(seed=seed).to_dict()
    for change in facts["changes"]:
        (incident,) = (i for i in facts["incidents"] if i["start"] == change["at"])
        assert incident["status"] == ("confirmed" if change["harmful"] else "unconfirmed")
        assert change["harmful"] or incident["challenger"] is None
