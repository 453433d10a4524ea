"""What release 0.1.0 stored opens whole, and goes on.

`version-1/folders.tar.xz` was written by that release from the simulated `visits.csv` in it, and is
never made again. Only plotly.js was taken out of its reports.
"""

import json
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.error import URLError
from urllib.request import Request, urlopen

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import eddyline as ed
from tests.live.runs import OPTIONS, flags, predictions, records, running, stop, wait_until

pytestmark = pytest.mark.usefixtures("kept")

ROWS = 12_000
RUNS = {
    "run": OPTIONS,  # in the middle of a challenger, with waiting rows on disk
    "young-run": OPTIONS,  # too few rows to have settled
    "gated-run": OPTIONS
    | {"label_delay": "10m", "policy": "gated", "segment": "page", "budget": "16KB"},
}
MODELS = [
    "regression",
    "redacted",
    "classes",
    "ols",
    "qda",
    "mlp-regression",
    "batch-norm",
    "knn",
    "sampled",
    "young",
]


def visits():
    return pyarrow.csv.read_csv("visits.csv")


def expected(name):
    return json.loads(Path(f"{name}.json").read_text())


def incidents(out):
    """What stays true of each incident, however its labels turn out."""
    found = records(out / "incidents.jsonl")
    return [
        (i["start"], i["signals"][0]["detail"].partition(":")[0], i["status"] == "confirmed")
        for i in found
    ]


def assert_begins_with(table, earlier):
    assert table.select(earlier.column_names)[: len(earlier)] == earlier


@contextmanager
def serving(**options):
    arguments = [sys.executable, "-m", "eddyline", "serve", "served.eddy", *flags(options)]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def closed_windows(out):
    return pq.read_table(out / "windows.parquet", columns=["start", "rows", "state"])[:-1]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_its_answers_and_goes_on_learning(name):
    model, rows = ed.load(f"{name}.eddy"), visits()
    answer = model.predict if model.learner.task == "regress" else model.predict_proba
    np.testing.assert_allclose(answer(rows[:20]), expected(name)["predictions"], rtol=1e-5)

    before = model.rows
    model.partial_fit(rows[5000:5500]).save("later.eddy")
    assert ed.load("later.eddy").rows == before + 500
    assert np.isfinite(answer(rows[:20])).all()


@pytest.mark.parametrize("name", RUNS)
def test_a_run_goes_on_with_its_predictions_incidents_and_waiting_rows(name):
    out = Path(name)
    predicted, found, windows = predictions(out), incidents(out), closed_windows(out)
    facts = ed.run("visits.csv", out=out, **RUNS[name]).to_dict()

    assert facts["new_rows"] == ROWS - len(predicted)
    assert facts["rows"] == facts["labelled_rows"] == ed.load(out / "model.eddy").rows == ROWS
    assert predictions(out)["row"].to_pylist() == list(range(ROWS))
    assert incidents(out)[: len(found)] == found
    if name != "young-run":  # whose results were provisional
        assert_begins_with(predictions(out), predicted)
        assert_begins_with(closed_windows(out), windows)


def test_a_challenger_goes_on_to_win():
    [before] = (i for i in records(Path("run/incidents.jsonl")) if i["status"] == "confirmed")
    assert before["retrained_at"] is None
    assert ed.load("run/checkpoint.eddy").describe()["waiting_labels"] == expected("run")["waiting"]
    after = ed.run("visits.csv", out="run", **OPTIONS).to_dict()["incidents"][before["number"] - 1]
    assert after["start"] == before["start"] and after["retrained_at"]


def test_a_monitor_joins_later_labels_to_earlier_events():
    out = Path("monitor")
    found, windows = incidents(out), closed_windows(out)
    shutil.copytree("later", ".", dirs_exist_ok=True)
    options = {"label": "bought", "time": "at", "window": "1h", "reference": "8h"}
    result = ed.monitor("events", out=out, score="score", labels="labels", id="id", **options)

    facts = result.to_dict()
    assert facts["rows"] == facts["labelled_rows"] == facts["labels"]["matched"] == ROWS
    assert incidents(out)[: len(found)] == found
    assert_begins_with(closed_windows(out), windows)


def test_a_window_that_had_spilled_into_sketches_goes_on():
    rows = pyarrow.concat_tables([visits().select(["page", "price"])] * 6)
    result = ed.monitor(rows, out="busy-monitor", window=70_000)
    assert result.to_dict()["new_rows"] == 3000
    assert result.windows["rows"].to_pylist() == [70_000, 2000]


def test_a_topic_is_read_from_its_saved_offsets():
    from tests.live.test_kafka import Cluster

    cluster, out = Cluster(), Path("kafka")
    url, predicted = cluster.url("visits"), predictions(out)
    cluster.send("visits", visits()[:6000])
    with running("run", url, out, silence="1h", lateness="5m", **OPTIONS) as process:
        wait_until(
            lambda: len(predictions(out)) >= 5900, process, 60
        )  # the last five minutes are held back
        facts, _ = stop(process, signal.SIGTERM)

    assert (facts["late_rows"], facts["skipped_rows"]) == (0, 0)
    assert_begins_with(predictions(out), predicted)
    times = predictions(out)["at"].cast(pyarrow.int64()).to_numpy() // 10**6
    assert times.tolist() == visits()["at"][: facts["rows"]].to_pylist()


def test_a_service_keeps_its_model_its_incident_and_its_waiting_events():
    pytest.importorskip("fastapi")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def ask(route, body=None):
        data = body and json.dumps(body).encode()
        headers = {"content-type": "application/json"}
        try:
            with urlopen(Request(f"http://127.0.0.1:{port}/{route}", data, headers)) as answer:
                return json.load(answer)
        except URLError:
            return None

    then, rows = expected("service"), visits().to_pylist()
    with serving(out="service", port=port, window="1h", reference="6h", wait="36500d") as process:
        wait_until(lambda: ask("status"), process)
        status = ask("status")
        for part in ("events", "labels", "incidents"):
            assert status[part].items() >= then["status"][part].items()

        events = [{k: v for k, v in row.items() if k != "bought"} for row in rows[10_500:10_510]]
        answers = [answer["probability"] for answer in ask("predict", events)]
        assert answers == pytest.approx([a["probability"] for a in then["next_answers"]], rel=1e-5)

        labels = [{"id": row["id"], "label": row["bought"]} for row in rows[9500:10_500]]
        assert ask("labels", labels)["matched"] == 1000
        wait_until(lambda: ask("status")["events"]["scored"] == 6000, process)
