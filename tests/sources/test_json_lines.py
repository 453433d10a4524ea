import json
import random

import numpy as np
import pyarrow as pa
import pytest

from eddyline import InputError
from eddyline.base.columns import as_text, concat
from eddyline.sources import open_source
from eddyline.sources.formats import json_lines
from eddyline.sources.formats.json_cells import read_alike
from eddyline.sources.formats.json_lines import read_by_arrow, schema_of
from eddyline.sources.parsing.plain_types import flattened

EVENTS = [
    {"user": {"id": "007", "home": {"city": " Oslo"}}, "tags": ["a", 1], "price": 2.5},
    {"price": 3, "tags": [{"sku": "x"}], "user": None, "paid": True},
]
COLUMNS = {
    "user.id": ["007", None],
    "user.home.city": ["Oslo", None],
    "tags": [["a", "1"], ["sku=x"]],
    "price": [2.5, 3],
    "paid": [None, True],
}


def lines(events):
    return "".join(json.dumps(event) + "\n" for event in events)


@pytest.mark.parametrize("text", [lines(EVENTS), json.dumps(EVENTS), json.dumps(EVENTS, indent=2)])
@pytest.mark.parametrize("name", ["events.json", "events"])
def test_nested_keys_become_dotted_columns_and_lists_tokens(text, name, write, read):
    assert read(write(text, name)).to_pydict() == COLUMNS


def test_a_dotted_key_and_a_nested_one_are_one_column(write, read):
    assert read(write('{"a": {"b": 1}}\n{"a.b": 2}', "events.jsonl")).to_pydict() == {"a.b": [1, 2]}


@pytest.mark.parametrize("rows", [4, 400])
def test_keys_that_alternate_in_case_are_one_column(rows, write, small_blocks):
    events = [{"city": "Oslo", "n": 1}, {"City": "Nice", "N": "two"}] * (rows // 2)
    for what in (write(lines(events), "a.jsonl"), write(json.dumps(events), "a.json"), events):
        source = open_source(what)
        table = concat(source.batches(["CITY", "n"]))
        assert source.columns == table.schema.names == ["city", "n"]
        assert table["city"].to_pylist() == ["Oslo", "Nice"] * (rows // 2)
        assert as_text(table["n"]).to_pylist() == ["1", "two"] * (rows // 2)


def test_keys_that_differ_in_case_within_a_line_stay_apart(write, read):
    path = write(lines([{"x": 1, "X": 2}, {"X": 3}]), "events.jsonl")
    assert read(path).to_pydict() == {"x": [1, None], "X": [2, 3]}


def test_keys_that_are_ids_are_refused_unless_they_are_not_read(write):
    events = [{"x": n, "seen": {f"user{n}": 1}} for n in range(2100)]
    source = open_source(write(lines(events), "events.jsonl"))
    with pytest.raises(InputError, match=r'2,101 keys that few lines share, such as "seen\.user0"'):
        next(source.batches())
    assert len(concat(source.batches(["x"]))) == 2100


def test_bad_lines_are_counted_and_placed(write, caplog):
    source = open_source(write('{"a": 1}\n{"a": \n\n[1]\n{"a": "\\ud83d"}\n', "events.jsonl"))
    assert concat(source.batches())["a"].to_pylist() == ["1", "\ufffd"]
    assert source.skipped_rows == 2
    assert "line 2 of events.jsonl isn't a JSON object; line 4" in caplog.text


def test_a_key_first_seen_late_can_be_asked_for(write, small_blocks):
    source = open_source(write(lines([{"a": 1}] * 200 + [{"a": 2, "Late": 5}]), "events.jsonl"))
    assert source.columns == ["a"]
    assert concat(source.batches(["a", "late"]))["late"][-1].as_py() == 5


def test_arrow_and_python_read_the_same_values(write, read, small_blocks, monkeypatch):
    draw = random.Random(0)
    rare = [2**60 + 1, 10**21, "NA", "2024-01-01", None, True, [1.5], {"deep": 1}, float("nan")]
    events = [
        {
            "n": draw.choice(rare) if draw.random() < 0.03 else draw.choice([1, 2.5]),
            "at": "2024-01-01T00:00:00+01:00",
            "user": {"tags": draw.choice([[], ["a"], ["a", None, "b"], None])},
            "sizes": [draw.choice([1, 2.5])],
        }
        for _ in range(1000)
    ]
    path = write(lines(events), "events.jsonl")
    quick = read(path)
    monkeypatch.setattr(json_lines, "read_quickly", lambda block, schema: None)
    slow = read(path)
    assert str(2**60 + 1) in quick["n"].to_pylist()
    for name in slow.schema.names:
        assert as_text(quick[name]) == as_text(slow[name])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a":' * 40 + "1" + "}" * 40, "nested more than 32"),
        ('{"a":' + "[" * 40 + "]" * 40 + "}", "nested more than 32"),
        ('{"a": 1}\n' + '{"a":' * 100_000, "nested more than 32"),
        (json.dumps({f"k{n}": n for n in range(20_001)}), "more than 20,000 columns"),
        ("".join(f'{{"k{n}": 1}}\n' for n in range(20_001)), "more than 20,000 columns"),
        ("a,b\n1,2\n", "no JSON objects"),
        ('[{"a": 1}, ', "isn't valid JSON"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_gets_a_clear_message(text, message, write, read):
    with pytest.raises(InputError, match=message):
        read(write(text, "events.jsonl"))


# The template's fast path, against Arrow's parser.

RECORDS = [
    {"n": 7, "x": -2.5e-7, "user": {"name": "Zoë {1}", "new": True}, 'a": b': "", "no": None},
    {"n": -0, "x": 3, "user": {"name": None, "new": False}, 'a": b': "null", "no": None},
    {"n": None, "x": 0.1 + 0.2, "user": {"name": "b,", "new": None}, 'a": b': None, "no": None},
]
SCHEMA = schema_of(RECORDS)
LEAVES = flattened(SCHEMA.empty_table()).schema


def text_of(records, ending="\n", **style):
    return "".join(json.dumps(r, ensure_ascii=False, **style) + ending for r in records).encode()


def alike(data):
    return read_alike(data, data.count(b"\n"), LEAVES)


@pytest.mark.parametrize("style", [{}, {"separators": (",", ":")}, {"ending": " \r\n"}])
def test_lines_of_one_shape_are_read_as_arrow_reads_them(style):
    data = text_of(RECORDS * 5, **style)
    assert alike(data).equals(read_by_arrow(data, SCHEMA))


@pytest.mark.parametrize(
    "value", ["01", "+1", ".5", "5.", "1e", "-", "0x1", "nul", "nullx", "true", '"1"', "[1]", "{}"]
)
def test_what_is_no_number_is_left_to_others(value):
    assert alike(b'{"x": 1}\n{"x": %b}\n' % value.encode()) is None


@pytest.mark.parametrize(
    "line", ['{"n": 1.5}', '{"n": 1, "n": 2}', '{"other": 1}', '{"user": null}', '{"user": {}}']
)
def test_a_first_line_that_does_not_fit_the_schema_is_no_template(line):
    assert alike(f"{line}\n".encode()) is None


def test_a_damaged_block_is_declined_or_read_as_arrow_reads_it():
    rng = np.random.default_rng(0)
    sound = text_of(RECORDS)
    places = [place for place, byte in enumerate(sound[:-1]) if place and byte < 128]
    read = 0
    for _ in range(3000):
        place = rng.choice(places)
        stray = bytes(rng.choice(list(b'{}[]":,\\ \t\n0123-+.eEnult'), rng.integers(3)).tolist())
        data = sound[:place] + stray + sound[place + rng.integers(2) :]
        table = alike(data)
        # Arrow refuses a number that overflows. `read_quickly` declines it for its size.
        if table is not None and np.inf not in table["x"].to_pylist():
            read += 1
            assert table.equals(read_by_arrow(data, SCHEMA) or pa.table({})), data
    assert 500 < read < 1500
