"""Two workers against one process."""

import json
import logging
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import eddyline
from eddyline.bet import explorer

FEATURES = "country,device,source,page,pages,seconds"


def counts(profiles):
    return [(window, profile.rows) for window, profile in profiles.windows()]


def incidents(result):
    return [(i.start, {found.columns for found in i.signals}) for i in result.incidents]


def rounded(result):
    """What `--json` prints, to nine digits, less what comes from sketches."""
    sketched = ("q1", "median", "q3", "histogram")
    return json.loads(
        json.dumps(result.to_dict()),
        parse_float=lambda text: f"{float(text):.9g}",
        object_hook=lambda facts: {name: facts[name] for name in facts if name not in sketched},
    )


def shops(seed, names, rows=6000):
    rng = np.random.default_rng(seed)
    shop, x = rng.choice(names, rows), rng.normal(size=rows)
    return pa.table({"shop": [f"s{n}" for n in shop], "x": x, "y": x + shop + rng.random(rows)})


def test_explore_gives_the_same_table(parquet, two):
    one, many = (eddyline.explore(parquet, label="bought", **o) for o in ({}, two))
    assert rounded(many) == rounded(one)


def test_workers_count_the_same_values_of_a_crowded_category(csv_files, two):
    parts = [shops(0, range(3), 70_000), shops(1, range(3, 20)), shops(2, range(19, -1, -1))]
    folder = csv_files(*parts)
    one, many = (eddyline.explore(folder, max_categories=8, **o) for o in ({}, two))
    assert one.to_dict()["columns"]["shop"]["other"] > 0
    assert rounded(many) == rounded(one)


def test_explore_takes_up_a_column_that_only_a_later_file_has(csv_files, two):
    later = shops(1, range(3)).append_column("tip", [np.arange(6000) % 7 / 2])
    table = eddyline.explore(csv_files(shops(0, range(3)), later), **two).table
    assert (table.rows, explorer.summarize(table, "tip").count) == (12_000, 6000)


@pytest.mark.parametrize("windows", [{"time": "time"}, {"window": 7000}])
def test_profiles_have_the_same_windows_and_counts(parquet, two, windows):
    one, many = (eddyline.profile(parquet, features=FEATURES, **windows, **o) for o in ({}, two))
    assert counts(many.profiles) == counts(one.profiles)
    assert many.profiles.calendar == one.profiles.calendar
    assert many.rows == one.rows == many.profiles.rows


def test_files_may_overlap_in_time_come_in_any_order_and_have_gaps(clicks, csv_files, two):
    week = pc.day_of_week(clicks["time"]).to_numpy()
    phone = pc.equal(clicks["device"], "phone").to_numpy()
    masks = [(week == 4) & phone, week < 2, (week == 4) & ~phone, (week >= 2) & (week != 4)]
    folder = csv_files(*map(clicks.filter, masks))
    one, many = (eddyline.profile(folder, time="time", window="1d", **o) for o in ({}, two))
    assert counts(many.profiles) == counts(one.profiles)
    assert many.profiles.calendar.origin == one.profiles.calendar.origin


def test_stray_dates_and_empty_files_are_passed_over(clicks, csv_files, two, caplog):
    stray = clicks[:1].set_column(1, "time", [[datetime(2099, 1, 1, tzinfo=UTC)]])
    stray = stray.cast(clicks.schema)
    undated = clicks[:5000].set_column(1, "time", pa.nulls(5000))
    folder = csv_files(clicks[:5000], clicks[:0], undated, stray, clicks[5000:9000])
    with caplog.at_level(logging.WARNING, "eddyline"):
        result = eddyline.profile(folder, time="time", **two)
    assert (result.rows, result.skipped_rows, result.profiles.rows) == (9001, 5000, 9000)
    assert "Skipped 5,000 rows" in caplog.text


def test_monitor_finds_the_same_incidents(parquet, two, tmp_path):
    one = eddyline.monitor(parquet, time="time", features=FEATURES)
    many = eddyline.monitor(parquet, time="time", features=FEATURES, out=tmp_path, **two)
    assert len(one.incidents) == 1
    assert incidents(many) == incidents(one)
    assert many.to_dict()["windows"] == one.to_dict()["windows"]
    assert (tmp_path / "report.html").exists()


def test_monitor_confirms_by_given_scores(clicks, csv_files, two):
    model = eddyline.learn(clicks[:30_000], label="bought", features=FEATURES).model
    scored = clicks.append_column("p", pa.array(model.predict_proba(clicks)[:, 1]))
    folder = csv_files(*(scored[start:][:20_000] for start in range(0, len(scored), 20_000)))
    options = {"score": "p", "label": "bought", "time": "time", "features": FEATURES}
    one, many = (eddyline.monitor(folder, **options, **cluster) for cluster in ({}, two))
    assert [i.status for i in many.incidents] == [i.status for i in one.incidents] == ["confirmed"]


def test_workers_share_what_a_topic_holds(clicks, two):
    pytest.importorskip("confluent_kafka")
    from tests.live.test_kafka import Cluster

    kafka, rows = Cluster(), clicks.select(["time", "bought", *FEATURES.split(",")])[:20_000]
    url = kafka.url("clicks")
    for number, row in enumerate(rows.to_pylist()):
        kafka.producer.produce("clicks", json.dumps(row, default=str), partition=number % 3)
    kafka.producer.produce("clicks", b"not JSON", partition=0)
    kafka.producer.flush()
    expected = eddyline.profile(rows, time="time", window="1d").profiles
    for cluster in ({}, two):
        found = eddyline.profile(url, time="time", window="1d", **cluster)
        assert (counts(found.profiles), found.skipped_rows) == (counts(expected), 1)
    mean = eddyline.explore(url, **two).to_dict()["columns"]["seconds"]["mean"]
    assert mean == pytest.approx(pc.mean(rows["seconds"]).as_py())
    assert eddyline.learn(url, label="bought", time="time", **two).model.rows == len(rows)
    assert eddyline.monitor(url, time="time", **two).record.rows == len(rows)
    with pytest.raises(eddyline.InputError, match="holds no messages"):
        eddyline.explore(kafka.url("empty"))


def test_predictions_are_the_same_and_in_order(parquet, two):
    model = eddyline.learn(parquet, label="bought", features=FEATURES).model
    one, many = (eddyline.predict(model, parquet, keep="visit", **o) for o in ({}, two))
    assert many.table.equals(one.table)
    assert many.rows == one.rows


@pytest.mark.parametrize("label", ["bought", "seconds"])
def test_a_linear_model_loses_at_most_one_percent_more(parquet, clicks, two, label):
    features = FEATURES.replace(",seconds", "")
    one, many = (eddyline.learn(parquet, label=label, features=features, **o) for o in ({}, two))
    loss = next(iter(one.progressive))
    assert many.progressive[loss] < 1.01 * one.progressive[loss]
    assert many.labelled_rows == many.model.rows == many.model.learner.weights.steps == len(clicks)


def test_networks_are_averaged(parquet, two):
    options = {"label": "bought", "features": FEATURES, "model": "mlp", "set": "hidden=16"}
    one, many = (eddyline.learn(parquet, **options, **o).progressive for o in ({}, two))
    assert many["log_loss"] < 1.05 * one["log_loss"]


@pytest.mark.parametrize("model", [{"model": "ridge", "set": "max_categories=8"}, {"model": "knn"}])
def test_exact_models_predict_the_same_and_go_on_from_a_saved_one(csv_files, two, model):
    folder = csv_files(shops(0, range(3)), shops(1, range(3, 20)), shops(2, range(19, -1, -1)))
    start, fresh = eddyline.learn(shops(3, range(2)), label="y", **model).model, shops(4, range(20))
    for options in ({"label": "y", **model}, {"from_": start}):
        one, many = (eddyline.learn(folder, in_order=True, **options, **o).model for o in ({}, two))
        assert many.rows == one.rows
        assert many.predict(fresh[:200]) == pytest.approx(one.predict(fresh[:200]))


def test_classes_and_columns_may_turn_up_in_different_parts(csv_files, two):
    def part(*kinds, **more):
        return pa.table({"word": kinds * 2500, "kind": kinds * 2500, **more})

    hinted = part("a", "d", hint=["x", "y"] * 2500)
    folder = csv_files(part("a", "b"), part("a", "c"), part("e", "b"), hinted)
    result = eddyline.learn(folder, label="kind", epochs=2, **two)
    assert result.model.predict({"word": list("abcde")}).tolist() == list("abcde")
    assert (result.rows, result.labelled_rows) == (20_000, 20_000)
    assert "hint" in result.model.roles
