import random
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from eddyline import InputError
from eddyline.base.columns import concat
from eddyline.base.options import Reading
from eddyline.sources import open_source

MOMENT = datetime(2024, 3, 25, 13, 30, tzinfo=UTC)
MIDNIGHT = datetime(2024, 3, 25, tzinfo=UTC)


@pytest.fixture
def times(write, read):
    """What a time column of these cells is read as, in input order."""

    def times(*cells, **reading):
        path = write("at\tn\n" + "".join(f"{cell}\t1\n" for cell in cells))
        return read(path, time="at", ordered=False, **reading)["at"].to_pylist()

    return times


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-25T13:30:00",
        "2024-03-25 13:30",
        "2024-03-25T13:30:00.000000000Z",
        "2024-03-25T14:30+01:00",
        "2024-03-25 08:30:00 -0500",
        "2024-03-25 13:30:00 UTC",
        "2024-03-25 13:30:00,000",
        "2024/3/25 13:30",
        "25/03/2024 13:30",
        "03/25/2024 1:30 PM",
        "3/25/24 1:30\u202fpm",
        "25.03.2024 13:30",
        "25-Mar-2024 13:30",
        "March 25th, 2024 at 1:30 p.m.",
        "Mon, 25 Mar 2024 13:30:00 GMT",
        "Mon Mar 25 13:30:00 +0000 2024",
        "25/Mar/2024:06:30:00 -0700",
        "20240325T133000Z",
        "20240325133000",
        "202403251330",
        "1711373400",
        "1711373400.0",
        "1711373400000",
        "1711373400000000",
        "1711373400000000000",
    ],
)
def test_every_spelling_of_a_moment_is_that_moment(cell, times):
    assert times(cell, "", "NA") == [MOMENT, None, None]


@pytest.mark.parametrize("value", ["25/03/2024", "25 Mar 2024", 20240325, date(2024, 3, 25)])
def test_a_date_is_its_midnight(value, read):
    assert read([{"at": value}], time="at")["at"].to_pylist() == [MIDNIGHT]


def test_offsets_and_local_times_may_be_mixed(times, read):
    assert times("2024-03-25T13:30Z", "2024-03-25 14:30", timezone="Europe/Oslo") == [MOMENT] * 2
    events = [{"at": MOMENT}, {"at": datetime(2024, 3, 25, 14, 30)}]
    assert read(events, time="at", timezone="Europe/Oslo")["at"].to_pylist() == [MOMENT] * 2


def test_hours_that_clocks_skip_or_repeat_are_read(times):
    assert times("2024-03-31 02:30", "2024-10-27 02:30", timezone="Europe/Oslo") == [
        datetime(2024, 3, 31, 1, tzinfo=UTC),
        datetime(2024, 10, 27, 0, 30, tzinfo=UTC),
    ]


def test_impossible_dates_and_placeholders_are_missing(times):
    cells = ["2024-02-30", "2024-03-25 25:00", "0001-01-01", "9999-12-31", "soon", "5"]
    assert times("2024-03-25", *cells) == [MIDNIGHT] + [None] * 6


def test_ten_digits_are_a_date_and_an_hour_only_in_this_century(times):
    assert times("2024032500") == [MIDNIGHT]
    assert times("1901020304") == [datetime.fromtimestamp(1901020304, UTC)]


def test_a_zero_among_epochs_is_1970(times):
    assert times("1711373400", "0", "1711373400")[1] == datetime(1970, 1, 1, tzinfo=UTC)


def test_ambiguous_dates_need_the_option_that_settles_them(times):
    with pytest.raises(InputError, match=r'"01/02/2024", which could be .* `date_order="dmy"`'):
        times("01/02/2024", "03/04/2024")
    assert times("01/02/2024", date_order="dmy")[0].month == 2
    assert times("01/02/2024", date_order="mdy")[0].month == 1
    assert times("01.02.2024")[0].month == 2


def test_a_later_row_or_file_settles_the_order_of_dates(write, read, small_blocks):
    first = write("at,n\n" + "01/02/2024,1\n" * 500, "1.csv")
    for later, month in (("25/02/2024", 2), ("02/25/2024", 1)):
        second = write(f"at,n\n{later},1\n", "2.csv")
        assert read([first, second], time="at")["at"][0].as_py().month == month


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "3"], "plain numbers such as 1, not times"),
        (["45376.5"], "spreadsheet's day numbers"),
        (["red", "green"], '"red", which isn\'t a time'),
        (["24-03-25"], "year could be first or last"),
        (["13:30:00"], "isn't a time"),
        (["25/03/2024", "03/26/2024"], "mixes day-first and month-first"),
    ],
)
def test_a_column_of_something_else_gets_a_clear_message(cells, message, times):
    with pytest.raises(InputError, match=message):
        times(*cells)


def test_an_unknown_time_zone_is_refused(times):
    with pytest.raises(InputError, match='No time zone "Mars"'):
        times("2024-03-25", timezone="Mars")


def test_rows_without_a_time_are_skipped_only_when_order_matters(write, caplog):
    source = open_source(write("at,n\n2024-03-25,1\nsoon,2\n,3\n"), Reading(time="at"))
    assert len(concat(source.batches(ordered=False))) == 3
    assert (len(concat(source.batches())), source.skipped_rows) == (1, 2)
    assert 'row 2 of events.csv has "soon" for a time' in caplog.text


def test_other_columns_can_be_asked_for_as_times(write):
    batch = next(open_source(write("paid,n\n25/03/2024,1\n")).batches(times=["Paid"]))
    assert batch["paid"].to_pylist() == [MIDNIGHT]


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%dT%H:%M:%S.%f%z", "%d/%m/%Y %H:%M:%S.%f %z", "%a, %B %d, %Y %I:%M:%S.%f %p %z"],
)
def test_what_python_writes_is_read_back(form, times):
    draw = random.Random(0)
    moments = [
        (MOMENT + timedelta(draw.uniform(-4e4, 4e4))).astimezone(
            timezone(timedelta(minutes=15 * draw.randrange(-48, 56)))
        )
        for _ in range(1000)
    ]
    assert times(*(moment.strftime(form) for moment in moments)) == moments


def test_damaged_times_are_times_or_missing_whatever_shares_their_batch(read):
    draw = random.Random(0)
    seeds = ["2024-03-25T13:30:00.25+01:00", "2024-03-25 13:30", "25 Mar 24 1:30 pm", "1711373400"]
    cells = []
    for _ in range(3000):
        cell = list(draw.choice(seeds))
        for _ in range(draw.randrange(1, 4)):
            cell[draw.randrange(len(cell))] = draw.choice([*"0139-+:./ TZeé\0", "", "9" * 20])
        cells.append("".join(cell))

    def read_after_good_rows(cells):
        column = {"at": ["2024-01-01"] * 200 + cells}
        return read(column, time="at", date_order="dmy", ordered=False)["at"][200:].to_pylist()

    together = read_after_good_rows(cells)
    assert 300 < together.count(None) < 2700
    assert [read_after_good_rows([cell])[0] for cell in cells[:150]] == together[:150]
