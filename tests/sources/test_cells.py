import random

import numpy as np
import pytest

from eddyline.base.columns import as_numbers, as_text
from eddyline.base.options import Reading
from eddyline.sources import open_source, streams
from eddyline.sources.parsing.spellings import spelled_number


@pytest.fixture
def column(write, read):
    """What a column of these cells is read as."""

    def column(cells, delimiter=";"):
        rows = "".join(f"x{delimiter}{cell}\n" for cell in cells)
        return read(write(f"k{delimiter}v\n{rows}"))["v"]

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["00123", "00124", "10125"], ["00123", "00124", "10125"]),
        (["123456789012345678901", "7"], ["123456789012345678901", "7"]),
        (["9007199254740993", "2.5", "1"], ["9007199254740993", "2.5", "1"]),
        (["1", "NA", "null", "N/A", "#DIV/0!", "2", "3"], [1, None, None, None, None, 2, 3]),
        (["DE", "NA", "", "US"], ["DE", "NA", None, "US"]),
        (["NA"], ["NA"]),
        (["", ""], [None, None]),
        (["+1", "1e3", ".5", "−2", "３", "4-"], [1, 1000, 0.5, -2, 3, -4]),
        (["1,5", "oops", "2,25", "NA", "1.000,5"], ["1.5", "oops", "2.25", None, "1000.5"]),
        (["1 234,5", "12\xa0345"], [1234.5, 12345]),
        (["12,34,567.5", "1'000"], [1234567.5, 1000]),
        (["10.100.100.100", "192.168.100.200"], ["10.100.100.100", "192.168.100.200"]),
        (["USD 5.00", "USD 1,200.50", "-USD 2", "(USD 3)"], [5, 1200.5, -2, -3]),
        (["R$5,00", "R$ 1.200,50", "NA"], [5, 1200.5, None]),
        (["5.00kg", "6 KG", "7.5 kg"], [5, 6, 7.5]),
        (["1 day", "2 days"], [1, 2]),
        (["21.5°C", "-3 °C"], [21.5, -3]),
        (["5 kg", "300 g", "2 kg"], ["5 kg", "300 g", "2 kg"]),
        (["SKU123", "SKU124"], ["SKU123", "SKU124"]),
        (["4G", "5G"], ["4G", "5G"]),
        (["0x10", "0x11"], ["0x10", "0x11"]),
        (["12e45678", "1", "2"], ["12e45678", "1", "2"]),
    ],
)
def test_cells_are_read_as_what_they_mean(cells, values, column):
    assert column(cells).to_pylist() == values


def test_a_late_fraction_is_not_rounded(column):
    assert column(["1"] * 100_000 + ["2.7"])[-1].as_py() == 2.7


def test_numbers_after_many_empty_cells_are_numbers(column, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1 << 14)
    assert column([""] * 100_000 + ["2,5", "3"])[-2:].to_pylist() == [2.5, 3]


def test_a_mark_that_nothing_settles_is_reported(column, caplog):
    assert column(["1,234", "2,500"]).to_pylist() == [1.234, 2.5]
    assert '"1,234", read as 1.234' in caplog.text


def test_units_and_stray_words_are_reported(column, caplog):
    column(["5 cows", "6 cows", "7 cows"])
    column(["5", "about 6", "7"])
    assert 'because of the unit in "5 cows"' in caplog.messages[0]
    assert 'also "about 6"' in caplog.messages[1]


def test_floats_are_read_to_the_last_bit(column):
    draw = np.random.default_rng(0)
    values = draw.normal(size=3000) * 10.0 ** draw.integers(-320, 300, 3000) ** (
        np.arange(3000) % 2
    )
    cells = [f"{value:.{digits % 20}e}" for digits, value in enumerate(values)]
    cells += [f"{value:.{digits % 25 + 1}f}" for digits, value in enumerate(values[::2])]
    assert column(cells, ",").to_pylist() == list(map(float, cells))


def test_the_kernel_agrees_with_its_plain_twin(column):
    draw = random.Random(0)
    cells = ["".join(draw.choices("0112233.e+-", k=draw.randrange(1, 7))) for _ in range(5000)]
    read = column(["1.5"] * 200 + cells, ",")[200:].to_pylist()
    for cell, text in zip(cells, read, strict=True):
        if (number := spelled_number(cell, ".")) is not None:
            assert float(text) == number
        elif cell != "-":
            assert text == cell


@pytest.mark.parametrize("digits", [1, 4, 8, 15])
def test_runs_of_digits_are_read_as_python_reads_them(column, digits):
    rng = np.random.default_rng(digits)
    numbers = (rng.integers(10**digits, size=500) // 10 ** rng.integers(digits, size=500)).tolist()
    assert column(list(map(str, numbers))).to_pylist() == numbers
    assert column([*map(str, numbers), "007"])[-1].as_py() == "007"
    assert column([*map(str, numbers), "12345678901234567"])[-1].as_py() == "12345678901234567"


def test_what_a_cell_means_does_not_depend_on_its_batch(write, monkeypatch):
    draw = random.Random(0)
    prices = ["1,50", "2", "NA", "", "1.000,25"] * 20 + ["oops", "007"]
    codes = ["NA"] * 8 + ["1.50", "US", "DE", "FR"]
    rows = [f"{draw.choice(prices)};{draw.choice(codes)}\n" for _ in range(2000)]
    path = write("price;code\n1,5;US\n2,5;DE\n" + "".join(rows))

    def meanings(block_bytes):
        monkeypatch.setattr(streams, "BLOCK_BYTES", block_bytes)
        batches = list(open_source(path).batches())
        texts = [[t for b in batches for t in as_text(b[n]).to_pylist()] for n in ("price", "code")]
        return texts, np.concatenate([as_numbers(b["price"]) for b in batches]).tobytes()

    assert meanings(64) == meanings(1000) == meanings(1 << 20)


def test_verbatim_columns_keep_their_text(write):
    batch = next(open_source(write("a;b\n1,50;1,50\nNA;NA\n")).batches(verbatim=["B"]))
    assert batch.to_pydict() == {"a": [1.5, None], "b": ["1,50", "NA"]}


def test_a_column_can_come_both_read_and_verbatim(write):
    source = open_source(write("at;a\n25.03.2024;1,50\n"), Reading(time="at"))
    row = next(source.batches(verbatim={"A": "a as typed", "at": "at as typed"})).to_pylist()[0]
    assert (row["a"], row["a as typed"]) == (1.5, "1,50")
    assert (row["at"].day, row["at as typed"]) == (25, "25.03.2024")
