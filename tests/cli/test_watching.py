import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import eddyline as ed

REDESIGN = "2025-02-15T00:00:00+00:00"
RUN = ("--label", "bought", "--time", "time", "--label-time", "known_at")


def columns_of(incident):
    return {column for signal in incident["signals"] for column in signal["columns"]}


def test_run_fills_its_folder_and_prints_a_summary(eddyline, clicks):
    outcome = eddyline("run", clicks, *RUN, "--keep", "visit", "--out", "shop")
    assert "1d windows" in outcome.err and "28d reference" in outcome.err
    assert outcome.out.startswith("The model beats the base rate") and "is new" in outcome.out
    incidents = [json.loads(line) for line in Path("shop/incidents.jsonl").read_text().splitlines()]
    assert (incidents[0]["start"], incidents[0]["status"]) == (REDESIGN, "confirmed")
    assert incidents[0]["cost"]["loss"] > incidents[0]["cost"]["loss_before"]
    windows, predictions = pq.read_table("shop/windows.parquet"), pq.read_table("shop/predictions")
    assert pc.sum(windows["rows"]).as_py() == len(predictions) == ed.load("shop/model.eddy").rows
    assert windows["state"][-1].as_py() == "quiet"
    assert {"visit", "time", "prediction", "probability", "label"} <= set(predictions.schema.names)
    assert "is new" in Path("shop/report.html").read_text()


@pytest.mark.parametrize(("fail_on", "status"), [("alarm", 3), ("confirmed", 0)])
def test_fail_on_sets_the_exit_status(eddyline, clicks, fail_on, status):
    outcome = eddyline("monitor", clicks, "--time", "time", "--fail-on", fail_on, "--json")
    assert outcome.status == status
    (incident,) = outcome.json["incidents"]
    assert (incident["start"], incident["status"]) == (REDESIGN, "unlabelled")
    assert "page" in columns_of(incident)


@pytest.fixture(scope="module")
def rows(clicks):
    return pyarrow.csv.read_csv(clicks)


def test_monitor_confirms_incidents_by_another_models_loss(rows):
    model = ed.Model("bought", ignore="time,known_at").partial_fit(rows[:10_000])
    scored = rows.append_column("p", pa.array(model.predict_proba(rows)[:, 1]))
    facts = ed.monitor(scored, time="time", score="p", label="bought", label_delay="1d").to_dict()
    assert facts["incidents"][0]["status"] == "confirmed"
    assert {"p", "page"} <= columns_of(facts["incidents"][0])
    unlabelled = ed.monitor(scored, time="time", score="p", ignore="bought").to_dict()["incidents"][
        0
    ]
    assert unlabelled["cost"]["loss"] is None and unlabelled["cost"]["expected_loss"] > 0


def test_monitor_judges_a_regression_and_many_classes():
    rng, late = np.random.default_rng(0), np.arange(15_000) >= 12_000
    x = rng.normal(size=15_000)
    quantity = {
        "x": x,
        "guess": 50 + 5 * x,
        "y": 50 + np.where(late, -5, 5) * x + rng.normal(size=15_000),
    }
    chances = rng.dirichlet([0.2] * 3, 15_000)
    truth = (chances.cumsum(axis=1) < rng.random((15_000, 1))).sum(axis=1)
    pets = np.array(["cat", "cow", "dog"])
    classes = {
        "x": x,
        "y": pets[(truth + late) % 3],
        **{f"p_{p}": chances[:, i] for i, p in enumerate(pets)},
    }
    for data, score in ((quantity, "guess"), (classes, "p_dog,p_cat,p_cow")):
        (incident,) = ed.monitor(data, score=score, label="y").incidents
        assert (incident.start, incident.status) == (12_000, "confirmed")


def test_a_label_without_scores_is_watched_as_a_column():
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=15_000), "delay": rng.normal(np.repeat([0, 0, 0, 0, 1], 3000))}
    (incident,) = ed.monitor(data, label="delay > 1", features="x").incidents
    assert incident.signals[0].columns == ("delay > 1",)


def test_profiles_from_two_workers_give_the_incident_that_the_rows_give(eddyline, rows):
    for worker in (0, 1):
        ed.profile(
            rows.take(np.arange(worker, len(rows), 2)),
            time="time",
            window="1d",
            out=f"{worker}.eddy",
        )
    assert eddyline("merge", "0.eddy", "1.eddy", "--out", "all.eddy").status == 0
    merged = eddyline("monitor", "all.eddy", "--out", "watch", "--json").json
    assert merged["rows"] == len(rows)
    assert [(i["start"], "page" in columns_of(i)) for i in merged["incidents"]] == [
        (REDESIGN, True)
    ]


def test_a_saved_reference_lets_the_first_window_be_compared(eddyline, rows):
    days = (
        rows["time"].cast(pa.timestamp("us", "UTC")).cast(pa.int64()).to_numpy() // 86_400_000_000
    )
    days = days - days[0]
    ed.profile(rows.filter(days < 28), time="time", out="good.eddy")
    facts = ed.monitor(rows.filter(days >= 37), time="time", reference="good.eddy").to_dict()
    assert facts["windows"]["compared"] == facts["windows"]["total"]
    assert [incident["start"] for incident in facts["incidents"]] == [REDESIGN]


def test_purchases_in_a_second_file_give_the_labels(eddyline, rows):
    pq.write_table(rows.drop_columns(["bought", "known_at"]), "visits.parquet")
    pyarrow.csv.write_csv(
        rows.filter(rows["bought"]).select(["visit", "known_at"]), "purchases.csv"
    )
    apart = ("--labels", "purchases.csv", "--id", "visit", "--label-timeout", "1d")
    facts = eddyline("run", "visits.parquet", *RUN, *apart, "--json").json
    together = ed.run(rows, label="bought", time="time", label_time="known_at")
    assert facts["labels"]["matched"] == pc.sum(rows["bought"]).as_py()
    assert facts["progressive"]["log_loss"] == pytest.approx(
        together.progressive["log_loss"], rel=0.01
    )
