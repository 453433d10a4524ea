"""The targets on real and simulated data."""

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
    assert (
        0.48 < facts["progressive"]["log_loss"] <= 0.5
    )  # using labels early would give about 0.43
    assert facts["progressive"]["baseline_log_loss"] == pytest.approx(0.548, abs=0.002)
    assert facts["model"]["bytes"] <= 256 * 1024
    assert 1 <= len(facts["incidents"]) <= 25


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
    assert gated <= frozen
    assert online <= 1.005 * loss(ed.learn(real(name), **TASKS[name]))


@pytest.mark.parametrize("seed", range(3))
def test_the_demo_confirms_each_harmful_change_and_lets_the_harmless_one_be(seed):
    facts = ed.demo(seed=seed).to_dict()
    for change in facts["changes"]:
        (incident,) = (i for i in facts["incidents"] if i["start"] == change["at"])
        assert incident["status"] == ("confirmed" if change["harmful"] else "unconfirmed")
        assert change["harmful"] or incident["challenger"] is None
