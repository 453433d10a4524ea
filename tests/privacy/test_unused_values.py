"""No file holds a value of a column that isn't used, or of a row that was forgotten."""

import shlex
from datetime import datetime, timedelta

import numpy as np
import pytest

import eddyline
from eddyline.service.service import Service
from eddyline.service.settings import ServiceSettings
from tests.privacy.planted import PHONE, leaks, write


def orders(count, daily=120):
    """`ssn` and `phone` are to be left out. `email` is left out by itself, as an id."""
    rng = np.random.default_rng(0)
    return [
        {
            "time": str(datetime(2024, 1, 1) + timedelta(days=row / daily))[:19],
            "order": row,
            "ssn": f"zqssnsecret{row % 5}",
            "phone": PHONE + row % 2,
            "page": page,
            "risk": round(float(rng.random()), 3),
            "bought": int(rng.random() < (0.8 if page == "a" else 0.1)),
            **({"email": f"zqmailsecret{row}"} if count > 4096 else {}),
        }
        for row, page in enumerate(rng.choice(["a", "b"], count).tolist())
    ]


LEAVING_OUT = {"ignored": "--ignore ssn,phone", "not chosen": "--features page,risk"}
DAILY = "--time time --window 1d {out}"
SMALL = "--label bought --budget 64KB"
SCRIPTS = {
    "models": [
        "learn {long} --in-order --out m.eddy {out} " + SMALL,
        "learn {short} --in-order --from m.eddy --out n.eddy",
        "merge m.eddy n.eddy --out both.eddy",
        "predict n.eddy {short} --explain 2 --out p.parquet",
        "evaluate n.eddy {short} --report e.html",
        "export n.eddy --out n.h",
        "learn {short} --label bought --model knn --out k.eddy {out}",
        "tune {short} --label bought --model hashing --folds 2 --out t.eddy --report t.html {out}",
    ],
    "tables": [
        "explore {long} --label bought --out t.eddy --report t.html {out}",
        "learn {short} --label bought --model lda --out m.eddy {out}",
    ],
    "short run": ["run {short} --label-delay 1d --out run " + f"{SMALL} {DAILY}"],
    "long run": ["run {long} --label-delay 2d --policy gated --out run " + f"{SMALL} {DAILY}"],
    "joined labels": [
        "run {long} --labels {labels} --label paid --id order --label-timeout 2d --out run " + DAILY
    ],
    "watching": [
        "profile {long} --out p.eddy " + DAILY,
        "monitor {short} --score risk --label bought --out short " + DAILY,
        "monitor {long} --score risk --label bought --label-delay 1d --out long " + DAILY,
    ],
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orders")
    long = orders(4500)
    paid = [row | {"paid": 1} for row in long if row["bought"]]
    named = {"short": orders(400), "long": [*long, long[0] | {"time": "never"}], "labels": paid}
    return {name: write(rows, folder / f"{name}.jsonl") for name, rows in named.items()}


@pytest.mark.parametrize(
    ("script", "way"), [*((name, "ignored") for name in SCRIPTS), ("short run", "not chosen")]
)
def test_no_command_writes_a_column_that_is_left_out(script, way, command, files, tmp_path):
    for line in SCRIPTS[script]:
        command(*shlex.split(line.format(out=LEAVING_OUT[way], **files)))
    assert not leaks(tmp_path)


@pytest.mark.parametrize("options", [{"ignore": "ssn,phone"}, {"features": "page,risk"}])
def test_a_model_that_has_not_settled_keeps_only_its_own_columns(options, tmp_path):
    rows = orders(60)
    model = eddyline.Model("bought", **options).partial_fit(rows[:50])
    for row in rows[50:]:
        model.partial_fit(row)
    model.save(tmp_path / "m.eddy")
    assert not leaks(tmp_path)


def test_the_service_keeps_only_the_models_columns(tmp_path):
    rows = orders(4500)
    model = eddyline.learn(rows, label="bought", ignore="ssn,phone", budget="64KB").model
    service = Service(model, ServiceSettings.of(model, id="order"), tmp_path)
    service.predict(rows[:50])
    service.label([row | {"label": row["bought"]} for row in rows[:20]])
    service.close()
    assert not leaks(tmp_path)


@pytest.mark.parametrize(
    "making",
    [
        "explore {rows} --label group",
        "learn {rows} --label group --model lda",
        "learn {rows} --label group --model knn",
        "learn {rows} --label amount --model ols",
    ],
)
def test_a_forgotten_row_leaves_none_of_its_values(making, command, tmp_path_factory, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        {"name": f"n{row % 7}", "amount": rng.normal(), "calls": row % 9, "group": "ab"[row % 2]}
        for row in range(100)
    ]
    rows[0] = {"name": "zqnamesecret", "amount": 0.5, "calls": PHONE, "group": "zqgroupsecret"}
    inputs = tmp_path_factory.mktemp("rows")
    everyone = write(rows, inputs / "all.jsonl")
    command(*making.format(rows=everyone).split(), "--out", inputs / "m.eddy")
    command("forget", inputs / "m.eddy", write([rows[0]], inputs / "one.jsonl"), "--out", "m.eddy")
    assert leaks(inputs) >= {"m.eddy"} and not leaks(tmp_path)
