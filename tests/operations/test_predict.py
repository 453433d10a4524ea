import json
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import eddyline
from eddyline.base.errors import InputError
from eddyline.commands.table_files import write_tables

SIGNS = [{"dose": dose, "result": "+ve" if dose > 0 else "-ve"} for dose in np.linspace(-2, 2, 200)]
ROWS = [{"id": 1, "dose": 1.5}, {"id": 2, "dose": -1.5}]


@pytest.fixture(scope="module")
def classifier():
    return eddyline.Model(label="result").partial_fit(SIGNS[::2] + SIGNS[1::2][::-1])


@pytest.fixture(scope="module")
def regressor():
    rng = np.random.default_rng(0)
    dose = rng.normal(size=3000)
    rows = pa.table({"dose": dose, "effect": 3 * dose + rng.normal(size=len(dose))})
    return eddyline.Model(label="effect").partial_fit(rows)


@pytest.mark.parametrize("name", ["p.csv", "p.tsv.gz", "p.jsonl", "p.parquet", "p.parquet.gz"])
def test_earlier_predictions_are_replaced(tmp_path, classifier, regressor, name):
    sizes = set()
    for model, keep in [(regressor, "id"), (classifier, "id,dose"), (regressor, ())]:
        eddyline.predict(model, ROWS, out=tmp_path / name, keep=keep)
        sizes.add((tmp_path / name).stat().st_size)
    assert len(sizes) == 3


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("b.csv", "id,dose\n1,2\n"),
        ("b.csv", "id,prediction,probability\n1,0,0.2\n"),
        ("b.csv", '"customer","prediction"\n1,0\n'),
        ("b.csv", '"prediction","probability","checked by"\n1,0.9,"me"\n'),
        ("b.jsonl", '{"id": 1, "dose": 2}\n'),
        ("b.jsonl", "[1, 2]\n"),
        ("b.parquet", "notes"),
        ("b.csv.gz", "notes"),
    ],
)
def test_someone_else_s_table_isn_t(tmp_path, classifier, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="isn't a file of predictions"):
        eddyline.predict(classifier, ROWS, out=tmp_path / name)
    assert (tmp_path / name).read_text() == text


def test_text_like_a_formula_is_made_inert_unless_it_is_wanted_verbatim(
    tmp_path, classifier, caplog
):
    out = tmp_path / "p.csv"
    caplog.set_level("INFO")
    eddyline.predict(classifier, ROWS, out=out)
    assert out.read_text().splitlines()[1].startswith('"\'+ve"') and "verbatim" in caplog.text
    eddyline.predict(classifier, ROWS, out=out, verbatim=True)
    assert out.read_text().splitlines()[1].startswith('"+ve"')


@pytest.mark.parametrize(("terminal", "shown"), [(True, r"\x1b[2J"), (False, "\x1b[2J")])
def test_a_terminal_is_shown_escape_codes_as_text(capfd, monkeypatch, classifier, terminal, shown):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    eddyline.predict(classifier, [{"id": "\x1b[2J", "dose": 1}], out="-", keep="id")
    assert capfd.readouterr().out.splitlines()[1].startswith(f'"{shown}",')


def test_ids_that_turn_to_text_give_one_text_column(tmp_path, classifier):
    for part, id in enumerate([None, 1, "A7", 2, "7.0"]):
        (tmp_path / f"{part}.jsonl").write_text(json.dumps({"id": id, "dose": 1}))
    source = str(tmp_path / "*.jsonl")
    eddyline.predict(classifier, source, out=tmp_path / "p.parquet", keep="id")
    written = pq.read_table(tmp_path / "p.parquet")
    assert written["id"].to_pylist() == [None, "1", "A7", "2", "7.0"]
    assert written == eddyline.predict(classifier, source, keep="id").table
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "id,dose\n1,1.5\n,\n3,1,1,1\n4,-1.5\n"),
        ("a.jsonl", '{"id": 1, "dose": 1.5}\n{}\n{"id": 3,\n{"id": 4, "dose": -1.5}\n'),
    ],
)
def test_there_is_a_row_out_for_each_row_in(tmp_path, classifier, name, text):
    (tmp_path / name).write_text(text)
    result = eddyline.predict(classifier, tmp_path / name, keep="id", explain=1)
    first, empty, unreadable, last = result.table.to_pylist()
    assert (result.rows, result.skipped_rows) == (4, 1)
    assert (first["prediction"], last["prediction"], int(last["id"])) == ("+ve", "-ve", 4)
    assert 0 < empty["probability"] < 1 and set(unreadable.values()) == {None}


def test_a_lone_column_writes_no_blank_line(tmp_path):
    write_tables(iter([pa.table({"prediction": [1.5, None, 2.5]})]), tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_text().splitlines() == ['"prediction"', "1.5", '""', "2.5"]


def test_an_interval_holds_its_share_of_the_true_values(regressor):
    rng = np.random.default_rng(1)
    dose = rng.normal(size=2000)
    effect = 3 * dose + rng.normal(size=len(dose))
    made = eddyline.predict(regressor, pa.table({"dose": dose}), interval=0.9).table
    assert made.column_names == ["prediction", "lower", "upper"]
    within = (made["lower"].to_numpy() <= effect) & (effect <= made["upper"].to_numpy())
    assert within.mean() == pytest.approx(0.9, abs=0.04)


def test_an_interval_is_refused_where_it_means_nothing(classifier, regressor):
    with pytest.raises(InputError, match="is for a quantity"):
        eddyline.predict(classifier, ROWS, interval=0.9)
    with pytest.raises(InputError, match="between 0 and 1"):
        eddyline.predict(regressor, ROWS, interval=90)
