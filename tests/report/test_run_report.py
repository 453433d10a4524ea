import html
import re
from dataclasses import replace

import numpy as np
import pytest

from eddyline.base.units import DAY, HOUR
from eddyline.loop.trial import Trial
from eddyline.report.run import render_run, write_run
from tests.records import START, harmful, incident, record

MODEL = {"kind": "auto", "bytes": 1024, "top_features": [{"feature": "price", "weight": -0.5}]}
WORSE_FROM_DAY_50 = {"loss": np.repeat([0.3, 0.45], 50)}


def text_of(page):
    body = re.sub(r"<(script|style).*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", body)).split())


def words(made):
    return text_of(render_run(made))


def test_the_page_leads_with_health_and_what_needs_action():
    incidents = [
        harmful(1, 30),
        harmful(2, 90, days=None, course="lasting"),
        incident(3, 95, days=None, acknowledged_severity=0.0),
    ]
    header = words(record(incidents=incidents)).partition("Over the whole stream")[0]
    assert "Degraded Incident 2 is lasting harm" in header
    assert "Incident 2 : Look for a fault in the data." in header
    assert "Incident 1" not in header and "Incident 3" not in header


def test_a_panel_gives_the_cost_and_what_retraining_did():
    repaired = harmful(1, 50, days=5, course="repaired", retrained_at=START + 55 * DAY)
    trial = Trial(1, START + 52 * DAY, START + 55 * DAY, "promoted", 0.125)
    text = words(
        record(history=WORSE_FROM_DAY_50, incidents=[repaired], model=MODEL, trials=[trial])
    )
    assert "loss rose from 60% to 90% of the base rate's, 2024-02-20 to 2024-02-24" in text
    assert "was 12.5% lower than the model's. It took over 2024-02-25." in text


def test_without_labels_the_cost_is_marked_as_an_estimate():
    text = words(record(history={"loss": None}, incidents=[incident(1, 50)]))
    assert "The model's estimated loss" in text
    assert "from the scores alone, and can't see a change in the label's rule." in text


def test_no_line_says_only_that_something_is_unknown():
    text = words(record(history={"loss": None, "expected": None}, incidents=[incident(1, 50)]))
    assert "Cost" not in text and "Retraining" not in text


def test_versions_and_columns_that_raise_no_alarm_are_listed():
    versions = [
        {"number": 1, "start": START, "reason": "start", "rows": 0, "loss": 0.4},
        {"number": 2, "start": START + 9 * DAY, "reason": "promoted", "rows": 900, "loss": 0.25},
    ]
    text = words(record(versions=versions, unwatched={"visit": "an id"}, muted=["price"]))
    assert "2 2024-01-10 promoted 900 0.250" in text
    assert "visit an id price muted" in text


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
