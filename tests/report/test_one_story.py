"""On real data, each part of an incident's panel gives the same measure over the same span."""

import html
import json
import re

import numpy as np
import pytest

import eddyline as ed
from eddyline.drift.performance.judge import HARM
from eddyline.drift.performance.wording import shown
from eddyline.report.timeline import period, places

SMALL = {"budget": "64KB", "history": "none", "cross": "none"}
JOBS = {
    "nycflights13/flights.parquet": lambda path: ed.run(
        path,
        label="arr_delay > 15",
        time="sched_dep",
        label_delay="6h",
        features="carrier,origin,dest,hour,distance",
        **SMALL,
    ),
    "bike_sharing/hour.parquet": lambda path: ed.run(
        path, label="cnt", time="ts", label_delay="1h", features="hr,temp,hum,weathersit", **SMALL
    ),
    "car_loan/loans.parquet": lambda path: ed.monitor(
        path, time="timestamp", score="y_pred_proba", label="repaid", ignore="y_pred"
    ),
    "online_retail/online_retail.parquet": lambda path: ed.monitor(
        path, time="InvoiceDate", features="StockCode,Country,UnitPrice"
    ),
}


def first(pattern, text):
    return html.unescape(re.search(pattern, text, re.DOTALL)[1])


@pytest.mark.parametrize("name", JOBS)
def test_the_header_cost_signal_and_chart_agree(real, name):
    result = JOBS[name](real(name))
    record, page = result.record, result.html()
    assert record.incidents
    for incident in record.incidents:
        panel = re.search(f'id="incident-{incident.number}".*?</details>', page, re.DOTALL)[0]
        cost = record.cost(incident)
        for evidence in incident.evidence:
            assert set(evidence.bins) != {"(other)"}
        if cost.during is None:
            assert 'class="cost"' not in panel
            continue

        words, span = cost.in_words(), period(cost.period, record.calendar)
        stated = first('class="cost">(.*?)</dd>', panel)
        assert words in stated and span in stated
        bar = json.loads(first('application/json">(.*?)</script>', panel))["data"][-1]
        assert bar["name"] == f"during: {shown(cost.metric, cost.during)}"
        assert bar["x"][:2] == places(cost.period, record.calendar)
        np.testing.assert_allclose(bar["y"][:2], cost.during)

        header = first("<summary>(.*?)</summary>", panel)
        assert ("harmed the model" in header) == bool(incident.harm)
        if incident.harm:
            [signal] = (signal for signal in incident.signals if signal.statistic == HARM)
            assert f"{words}, {span}" in header
            assert signal.detail == words
            assert cost.during > cost.before
