import re
from dataclasses import replace

import numpy as np
import pytest

from eddyline.base.units import DAY, HOUR
from eddyline.loop.trial import Trial
from eddyline.report.run import render_run, write_run
from eddyline.report.wording import health
from tests.records import START, incident, record

MODEL = {"kind": "auto", "bytes": 1024, "top_features": [{"feature": "price", "weight": -0.5}]}
WORSE_FROM_DAY_50 = {"loss": np.repeat([0.3, 0.45], 50)}


def words(made):
    body = re.sub(r"<(script|style).*?</\1>", "", render_run(made), flags=re.DOTALL)
    return " ".join(re.sub("<[^>]+>", " ", body).replace("&#39;", "'").split())


@pytest.mark.parametrize(
    ("made", "word"),
    [
        (record(), "Healthy"),
        (record(history={"loss": None}), "Steady"),
        (record(history={"state": "reference"}), "Not watched yet"),
        (record(history={"loss": np.repeat([0.3, 0.6], [90, 10])}), "Needs attention"),
        (record(incidents=[incident(1, 97, days=None, status="pending")]), "Changing"),
        (record(incidents=[incident(1, 97, days=None, status="confirmed")]), "Needs attention"),
        (record(incidents=[incident(1, 50, status="confirmed")]), "Healthy"),
        (
            record(history=WORSE_FROM_DAY_50, incidents=[incident(1, 50, status="confirmed")]),
            "Weaker than it was",
        ),
    ],
)
def test_health_is_that_of_the_end_of_the_stream(made, word):
    assert health(made).word == word


def test_a_panel_gives_the_cost_and_what_retraining_did():
    harmful = incident(1, 50, days=9, status="confirmed", retrained_at=START + 55 * DAY)
    trial = Trial(1, START + 52 * DAY, START + 55 * DAY, "promoted", 0.125)
    text = words(
        record(history=WORSE_FROM_DAY_50, incidents=[harmful], model=MODEL, trials=[trial])
    )
    assert "log loss went from 0.300 to 0.450 (+50%)" in text
    assert "was 12.5% lower than the model's. It took over 2024-02-25." in text


def test_a_quantity_is_judged_by_rmse():
    scores = {"rmse": 0.6, "baseline_rmse": 0.7, "mae": 0.4}
    made = record(history={"loss": np.repeat([0.04, 0.25], 50)}, task="regress", progressive=scores)
    text = words(replace(made, incidents=[incident(1, 50)]))
    assert "RMSE went from 0.200 to 0.500 (+150%), while that of the mean" in text


def test_without_labels_the_expected_loss_is_marked_as_an_estimate():
    text = words(record(history={"loss": None}, incidents=[incident(1, 50)]))
    assert "Expected log loss over time" in text
    assert "This is an estimate, and it can't see a change in the label's rule." in text


def test_plain_data_without_times_gets_its_row_counts():
    text = words(record(length=500, timed=False, history={"loss": None, "expected": None}))
    assert "Rows in each window" in text
    assert "Calibration" not in text


def test_a_run_with_no_window_still_has_a_report():
    made = record()
    assert "no window was compared" in words(replace(made, windows=made.windows[:0]))


def test_immediate_labels_and_a_networks_problems_are_noted():
    layers = [{"layer": 1, "units": 64, "gradient_norm": 0.5, "dead_share": None}]
    network = {"kind": "mlp", "bytes": 9, "layers": layers, "problems": ["Most units are dead."]}
    text = words(record(model=network, immediate_labels=True))
    assert "give --label-delay" in text
    assert "Most units are dead." in text
    assert "layer units gradient norm dead share 1 64 0.500 –" in text


@pytest.mark.parametrize(("count", "length"), [(8760, HOUR), (90 * 365, DAY)])
def test_a_long_and_troubled_history_stays_under_10_mb(tmp_path, count, length):
    days, columns = count * length // DAY, [f"column {n}" for n in range(30)]
    incidents = [
        incident(n + 1, n * days // 600, column="column 1", signals=20) for n in range(600)
    ]
    made = record(count, length, history={"columns": columns}, incidents=incidents)
    write_run(made, tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
