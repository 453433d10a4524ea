"""The same logical rows mean the same by every route, in every type and usual spelling."""

import csv
import json
from datetime import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fastapi.testclient import TestClient

import eddyline as ed
from eddyline.service.app import create_app
from eddyline.service.intake import Intake, table_of
from eddyline.service.service import Service
from eddyline.service.settings import ServiceSettings
from tests.laws import assert_same

ROWS = 400
YES = ["True", "TRUE", "true", "yes", "Y", "1", True]
NO = ["False", "FALSE", "false", "no", "N", "0", False]


def logical_rows(rng):
    member = rng.random(ROWS) < 0.5
    city = rng.choice(["São Paulo", "Lyon", "Århus", None], ROWS)
    price = rng.choice([0.1, 0.7, 19.99, 250.3, 1200.0, 1234.5, np.nan], ROWS)
    visits = rng.integers(100, size=ROWS)
    chance = 0.1 + 0.4 * member + 0.2 * (city == "Lyon") + 0.2 * (price > 100)
    columns = {"member": member, "city": city, "price": price, "visits": visits}
    columns |= {"shop_id": rng.integers(9, size=ROWS), "bought": rng.random(ROWS) < chance}
    table = pa.table({name: pa.array(v, from_pandas=True) for name, v in columns.items()})
    return table.append_column("taste", [rng.normal(size=(ROWS, 3)).round(3).tolist()])


def respelled(table, rng, case=True):
    """As dicts, each cell in one of the ways in which people and programs write it."""

    def one_of(*ways):
        return ways[rng.integers(len(ways))]

    def price(n):
        return one_of(n, float(np.float32(n)), f"{n}", f"${n:,.2f}", f" {n:.3e}" if n < 20 else n)

    def city(name):
        return one_of(name, f" {name}", *([name.upper(), name.lower()] if case else []))

    spell = {
        "member": lambda truth: one_of(*(YES if truth else NO)),
        "bought": lambda truth: one_of(*(YES if truth else NO)),
        "city": lambda name: one_of(None, "", "N/A", "NA") if name is None else city(name),
        "price": lambda n: one_of(None, "", "NA", "null") if n is None else price(n),
        "visits": lambda n: one_of(n, float(n), f"{n}", f"{n}.0"),
        "shop_id": lambda n: one_of(n, float(n), f"{n}", f"{n}.00"),
        "taste": lambda numbers: numbers,
    }
    return [{name: spell[name](value) for name, value in row.items()} for row in table.to_pylist()]


def narrowed(table):
    types = {"price": pa.float32(), "visits": pa.int8(), "shop_id": pa.float16()}
    types |= {"city": pa.dictionary(pa.int8(), pa.string()), "taste": pa.list_(pa.float32(), 3)}
    return pa.table({n: table[n].cast(types.get(n, table[n].type)) for n in table.schema.names})


def routes(table, rng, folder, case=True):
    events = respelled(table, rng, case)
    with (folder / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, table.schema.names)
        writer.writeheader()
        writer.writerows(respelled(table, rng, case))
    (folder / "rows.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    pq.write_table(narrowed(table), folder / "narrow.parquet")
    yield from (folder / name for name in ("rows.csv", "rows.jsonl", "narrow.parquet"))
    yield from (events, pd.DataFrame(events), table.to_pandas(), pl.from_arrow(table))


@pytest.fixture(params=[0, 1])
def rng(request):
    return np.random.default_rng(request.param)


def test_every_route_gets_the_same_predictions(rng, tmp_path):
    table = logical_rows(rng)
    model = ed.Model("bought").partial_fit(table)
    expected = model.predict_proba(table)
    for rows in routes(table, rng, tmp_path):
        np.testing.assert_array_equal(model.predict_proba(rows), expected, str(type(rows)))
    events = respelled(table[:100], rng)
    one_by_one = np.concatenate([model.predict_proba(event) for event in events])
    np.testing.assert_array_equal(one_by_one, expected[:100])
    intake = Intake(model, ServiceSettings.of(model))
    served = table_of([intake.event(event)[2] for event in events], [], None)
    np.testing.assert_array_equal(model.predict_proba(served), expected[:100])


def test_every_route_teaches_the_same_model(rng, tmp_path):
    table = logical_rows(rng)
    expected = ed.Model("bought").partial_fit(table).predict_proba(table)
    for rows in routes(table, rng, tmp_path):
        found = ed.Model("bought").partial_fit(rows).predict_proba(table)
        np.testing.assert_array_equal(found, expected, str(rows)[:80])


def test_every_route_gives_the_same_profile(rng, tmp_path):
    """Letter case aside, since the watch reports a respelling."""
    table = logical_rows(rng)

    def profile(rows):
        profiles = ed.profile(rows, window=100, ignore="bought").profiles
        windows = [(each.totals, *each.items) for _, each in profiles.windows()]
        return profiles.layout.roles, windows

    expected = profile(table)
    for rows in routes(table, rng, tmp_path, case=False):
        assert_same(profile(rows), expected)


def amounts(path, spell, delimiter=","):
    rng = np.random.default_rng(0)
    numbers = rng.uniform(0, 2000, 600).round(2)
    lines = [f'"{spell(n)}"{delimiter}{int(n > 1000)}' for n in numbers]
    path.write_text("\n".join([f"amount{delimiter}y", *lines]), "utf-8")
    return path


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    ("spell", "large", "refused"),
    [
        (lambda n: f"${n:,.2f}", "$1,200", "abc"),
        (lambda n: f"USD {n:.2f}", "USD 1,200", "EUR 1,200"),
        (lambda n: f"R${german(n)}", "R$1.200", "1.2.3"),
        (lambda n: f"{n:.2f}kg", "1200 KG", "1200 g"),
        (german, "1.200", "<5"),
    ],
)
def test_a_model_reads_one_cell_as_its_file_was_read(spell, large, refused, tmp_path):
    ed.learn(amounts(tmp_path / "a.csv", spell), label="y", out=tmp_path / "m.eddy")
    model = ed.load(tmp_path / "m.eddy")
    expected = model.predict_proba({"amount": 1200})
    assert model.roles == {"amount": "number"} and expected[0, 1] > 0.8
    (tmp_path / "one.csv").write_text(f'amount,n\n"{large}",1\n')
    intake = Intake(model, ServiceSettings.of(model))
    served = intake.event({"amount": large})[2]
    for rows in ({"amount": large}, [{"amount": large}], tmp_path / "one.csv", served):
        np.testing.assert_array_equal(model.predict_proba(rows), expected)
    with pytest.raises(ed.InputError, match='"amount" takes a number'):
        intake.event({"amount": refused})


def test_a_code_that_ends_like_a_unit_is_itself_in_a_batch_of_any_size(tmp_path):
    codes = ["90128", "90128B", "22633", "84879", "21730"] * 200
    rows = [{"stock_code": code, "y": code == "90128B"} for code in codes]
    model = ed.Model("y", categorical="stock_code").partial_fit(rows)
    expected = model.predict_proba(rows[:5])[1]
    assert expected[1] > 0.8
    (tmp_path / "one.csv").write_text("stock_code,n\n90128B,1\n")
    for alone in (rows[1:2], tmp_path / "one.csv"):
        np.testing.assert_array_equal(model.predict_proba(alone)[0], expected)


def test_a_column_of_words_stays_words_in_a_file_where_it_looks_like_numbers(tmp_path):
    rows = [{"code": code, "y": code == "1E5"} for code in ("AB", "CD", "1E5", "EF")] * 100
    model = ed.Model("y").partial_fit(rows)
    (tmp_path / "one.csv").write_text("code,n\n1E5,1\n")
    assert model.predict(tmp_path / "one.csv").tolist() == [True]


def test_letter_case_that_tells_codes_apart_is_kept():
    rows = [{"genes": genes, "y": genes == "aa"} for genes in ("AA", "Aa", "aa")] * 100
    assert ed.Model("y").partial_fit(rows).predict(rows[:3]).tolist() == [False, False, True]


def test_odd_cells_among_numbers_are_missing_and_counted(caplog):
    rng = np.random.default_rng(0)
    cells = np.where(np.arange(5000) % 50, rng.lognormal(size=5000).astype(str), "unknown")
    model = ed.Model("y").partial_fit({"amount": cells, "y": rng.integers(2, size=5000)})
    assert model.describe()["odd_cells"] == {"amount": 100}
    assert 'not in 82 of the first 4,096 rows, such as "unknown"' in caplog.text
    served = Intake(model, ServiceSettings.of(model)).event({"amount": "Unknown"})
    assert served[2] == {"amount": None}


@pytest.mark.parametrize("shape", [dict, lambda event: [event] * 20], ids=["alone", "batch"])
@pytest.mark.parametrize(
    ("event", "words"),
    [
        ({"city": "Lyon", "price": 55}, None),
        ({"city": "LY", "price": 55}, '"city" are unseen'),
        ({"city": "Lyon", "price": 5500}, '"price" are far out of the range'),
        ({"city": "Lyon", "price": "abc"}, 'of "price" can\'t be read as a number'),
    ],
)
def test_predictions_say_once_when_their_values_are_unfamiliar(event, words, shape, caplog):
    rng = np.random.default_rng(0)
    rows = {"city": rng.choice(["Lyon", "Nice"], 200), "price": rng.normal(50, 10, 200)}
    model = ed.Model("y").partial_fit({**rows, "y": rng.integers(2, size=200)})
    for _ in range(2):
        model.predict(shape(event))
    assert [words in message for message in caplog.messages] == ([True] if words else [])


def test_groups_of_three_digits_are_thousands_in_a_frame_as_in_a_file():
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "y": ["960", "1,960", "$2,960", "3,960"]})
    assert ed.Model("y", "ols").fit(frame).predict({"x": 5}) == pytest.approx([4960])


def test_typed_dates_and_times_are_the_categories_that_their_text_is():
    days = [f"2024-01-0{day}" for day in (1, 2, 3)] * 20
    rows = {"day": days, "shift": ["06:00:00", "14:00:00"] * 30, "y": np.arange(60) % 6 * 1.5}
    model = ed.Model("y", categorical="day").partial_fit(rows)
    typed = {"day": pa.array(days).cast(pa.date32()), "shift": [time(6), time(14)] * 30}
    np.testing.assert_array_equal(model.predict(typed), model.predict(rows))
    assert (
        model.predict({"day": "2024-01-01T00:00:00Z", "shift": "06:00:00.0"})
        == model.predict(rows)[0]
    )


def test_na_is_a_value_of_a_column_that_is_named_as_a_category():
    rows = {"zone": ["Europe", "NA", "Asia"] * 9, "y": [0.5, 10, 0.5] * 9}
    model = ed.Model("y", "ols", categorical="zone").fit(rows)
    assert model.predict({"zone": "NA"}) == pytest.approx([10])


def test_http_and_kafka_get_the_answers_of_a_frame(tmp_path):
    kafka = pytest.importorskip("confluent_kafka")
    rng = np.random.default_rng(2)
    table = logical_rows(rng)
    model = ed.Model("bought", budget="64KB").partial_fit(table)
    expected = model.predict_proba(table[:40])
    events = respelled(table[:40], rng)

    producer = kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [broker] = producer.list_topics("rows", timeout=10).brokers.values()
    for event in events:
        producer.produce("rows", json.dumps(event), partition=0)
    producer.flush()
    topic = f"kafka://{broker.host}:{broker.port}/rows"
    np.testing.assert_array_equal(model.predict_proba(topic), expected)

    app = create_app(
        Service(model, ServiceSettings.of(model), tmp_path), max_body=1 << 20, token=None
    )
    with TestClient(app, base_url="http://127.0.0.1:8000") as client:
        answers = client.post("/predict", json=events[:20]).json()
        answers += [client.post("/predict", json=event).json() for event in events[20:]]
        refused = client.post("/predict", json=events[0] | {"price": "abc"})
    assert [answer["probability"] for answer in answers] == pytest.approx(expected[:, 1])
    assert refused.status_code == 400 and "takes a number" in refused.text
