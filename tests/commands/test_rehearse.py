import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import eddyline
from eddyline.base.errors import InputError
from eddyline.base.units import DAY, HOUR
from eddyline.cli.app import execute

ROWS = 24_000


@pytest.fixture(scope="module")
def shop():
    """Simulated: nothing changes, `total` follows `price`, and the label follows `country`."""
    rng = np.random.default_rng(0)
    country = rng.choice(list("ABCD"), ROWS, p=[0.6, 0.25, 0.1, 0.05])
    price = rng.normal(50, 5, ROWS)
    bought = rng.random(ROWS) < np.where(country == "A", 0.1, 0.7)
    total = price + rng.normal(0, 1, ROWS)
    return pa.table({"country": country, "price": price, "total": total, "bought": bought})


@pytest.fixture(scope="module")
def labelled(shop):
    return eddyline.rehearse(shop, label="bought", window=200, repeats=1)


def dated(table, days):
    times = 19_723 * DAY + np.arange(len(table)) * (days * DAY // len(table))
    return table.append_column("at", pa.array(times, pa.timestamp("us")))


def test_a_steady_history_is_quiet_and_its_large_changes_are_found(labelled):
    facts = labelled.to_dict()
    assert [c["window"] for c in facts["candidates"][::3]] == ["100", "200", "400"]
    for candidate in (c for c in facts["candidates"] if c["sensitivity"] == "normal"):
        assert candidate["no_change"]["windows"] > 40
        assert candidate["no_change"]["window_share"] <= 0.02
        largest = {change["kind"]: change for change in candidate["changes"]}
        assert len(largest) == 5
        assert all(0 < change["median_delay"] <= 1200 for change in largest.values())


def test_a_changed_rule_is_found_and_costs_a_frozen_model_most(labelled):
    reversal = labelled.to_dict()["rule_changes"][-1]
    assert (reversal["column"], reversal["found"]) == ("country", 1)
    online, _, frozen = labelled.findings.policies
    assert frozen.loss_with_change > 1.3 * max(online.loss_with_change, frozen.loss)
    assert labelled.recommended["policy"] != "frozen"


def test_the_recommended_options_suit_run(labelled, shop):
    result = eddyline.run(shop, label="bought", **labelled.recommended)
    assert result.record.calendar.window == int(labelled.recommended["window"])


def test_the_command_line_prints_json_and_writes_a_report(shop, tmp_path, capsys):
    pq.write_table(dated(shop[:4000].select(["price"]), 45), tmp_path / "shop.parquet")
    arguments = ["rehearse", str(tmp_path / "shop.parquet"), "--time", "at", "--repeats", "1"]
    assert execute([*arguments, "--out", str(tmp_path), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    daily = next(c for c in facts["candidates"] if c["window"] == "1d")
    shift = next(change for change in daily["changes"] if change["size"] == "1 σ")
    assert 0 < shift["median_delay"] * 1e6 <= 48 * HOUR
    assert facts["verdict"] in (tmp_path / "rehearsal.html").read_text("utf-8")
    assert execute(arguments) == 0
    assert facts["verdict"] in capsys.readouterr().out  # and so the seed fixes the result


@pytest.mark.parametrize(
    ("days", "options", "message"),
    [
        (5, {}, "too short to rehearse: it spans 5d"),
        (90, {"window": "1m"}, "10m or more"),
        (90, {"repeats": 0}, "`repeats` must be"),
        (90, {"reference": "2024-01-01..2024-01-28"}, "as a length"),
        (90, {"sensitivity": "low"}, "tries every sensitivity"),
    ],
)
def test_what_cannot_be_rehearsed_is_refused(shop, days, options, message):
    with pytest.raises(InputError, match=message):
        eddyline.rehearse(dated(shop, days), time="at", **options)


def test_a_history_that_is_mostly_silence_is_refused(shop):
    table = dated(shop, 180)
    with pytest.raises(InputError, match="rows for only 6d of its 180d"):
        eddyline.rehearse(pa.concat_tables([table[:400], table[-400:]]), time="at", window="1d")
