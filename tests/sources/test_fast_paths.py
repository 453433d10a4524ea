"""The kernels that work on many bytes at a time, against plain twins and against Arrow."""

import random
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from eddyline.base.columns import cast_or_none, text_buffers
from eddyline.base.text_search import Beginnings, count_in
from eddyline.sources.parsing.calendar_text import split_dates
from eddyline.sources.parsing.cells import _scan
from eddyline.sources.parsing.digits import MISSING
from eddyline.sources.parsing.uniform_times import read_uniform


@pytest.mark.parametrize("mark", ".,")
def test_a_short_cell_is_read_as_it_is_when_spaces_make_it_long(mark):
    draw = random.Random(0)
    letters = [*"0123456789" * 3, *"000..,,--+e /:é"]
    cells = ["".join(draw.choices(letters, k=draw.randrange(11))) for _ in range(30_000)]
    kinds, values, seen = _scan(pa.array(cells), mark)
    plain_kinds, plain_values, plain_seen = _scan(pa.array([c + " " * 9 for c in cells]), mark)
    assert (kinds.tolist(), seen) == (plain_kinds.tolist(), plain_seen)
    numbers = kinds < MISSING
    assert 5000 < numbers.sum() < 25_000
    assert values[numbers].tobytes() == plain_values[numbers].tobytes()


def iso_cells(draw, count):
    length = draw.choice([10, 16, 19, *range(21, 27)])
    zone = draw.choice(["", "Z", "+02:00", "-0330", "+09"]) if length > 10 else ""
    between = draw.choice(" T")
    times = (datetime(1900, 1, 1) + timedelta(299 * 365 * draw.random()) for _ in range(count))
    return [time.isoformat(between, "microseconds")[:length] + zone for time in times]


def by_arrow(cells):
    naive = cast_or_none(cells, pa.timestamp("us"))
    return cast_or_none(cells, pa.timestamp("us", "UTC")) if naive is None else naive


def test_iso_times_of_one_layout_take_the_fast_path():
    draw = random.Random(0)
    for _ in range(60):
        cells = pa.array(iso_cells(draw, draw.choice([2, 600])))[1:]
        assert read_uniform(cells).equals(by_arrow(cells))


def test_damaged_iso_times_are_left_to_arrow_or_read_as_arrow_reads_them():
    draw = random.Random(1)
    taken = 0
    for _ in range(3000):
        cells = iso_cells(draw, 2)
        letters = list(cells.pop())
        letters[draw.randrange(len(letters))] = draw.choice([*"0123456789-:. TZé", ""])
        cells.insert(draw.randrange(2), "".join(letters))
        if (times := read_uniform(pa.array(cells))) is not None:
            assert times.equals(by_arrow(pa.array(cells)))
            taken += 1
    assert 500 < taken < 2500


@pytest.mark.parametrize(
    ("form", "order"),
    [("%d/%m/%Y %H:%M:%S", "dmy"), ("%m-%d-%Y %H:%M+0100", "mdy"), ("%Y.%m.%d", "dmy")],
)
def test_other_dates_are_left_to_the_general_rules_or_read_as_they_read_them(form, order):
    draw = random.Random(2)
    pairs = []
    for _ in range(1500):
        cell = (datetime(1900, 1, 1) + timedelta(299 * 365 * draw.random())).strftime(form)
        letters = list(cell)
        letters[draw.randrange(len(letters))] = draw.choice("0123456789-/:. ")
        pairs.append([cell, "".join(letters)])
    clock, valid = split_dates(pa.array(np.ravel(pairs))).microseconds(order == "mdy")
    read = [read_uniform(pa.array(pair), order) for pair in pairs]
    taken = np.repeat([times is not None for times in read], 2)
    assert 0.2 < taken.mean() < 0.8
    assert valid[taken].all()
    assert [time.value for times in filter(None, read) for time in times] == clock[taken].tolist()


@pytest.mark.parametrize("day", ["2023-02-29", "2100-02-29", "2024-04-31", "2024-13-01"])
def test_a_day_that_is_not_in_the_calendar_is_left_to_arrow(day):
    assert read_uniform(pa.array(["2024-02-29"])) is not None
    assert read_uniform(pa.array(["2024-02-29", day])) is None


def test_parts_are_counted_up_to_the_last_byte():
    draw = random.Random(0)
    for length in range(200):
        text = bytes(draw.choices(b"ab\n", k=length))
        for part in (b"\n", b"ab", b"a\nb"):
            assert count_in(text, part) == text.count(part)


def test_no_string_that_begins_with_a_word_is_missed():
    draw = random.Random(0)
    words = ["na", "x", "éa", "aé"]
    texts = ["".join(draw.choices("nNaAxéÉ", k=draw.randrange(4))) for _ in range(2000)]
    found = Beginnings(words).found_in(pa.array(texts))
    wanted = np.array([text.lower().startswith(tuple(words)) for text in texts])
    assert found[wanted].all()
    assert found[~wanted].mean() < 0.4


def test_text_that_lies_under_a_null_reads_as_empty():
    _, offsets, data = pa.array(["ab", "cd", "ef"]).buffers()
    hidden = pa.StringArray.from_buffers(3, offsets, data, pa.py_buffer(bytes([0b101])))
    assert np.diff(text_buffers(hidden)[0]).tolist() == [2, 0, 2]
