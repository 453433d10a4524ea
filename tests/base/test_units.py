import random
from datetime import timedelta

import pytest

from eddyline import InputError
from eddyline.base.options import Labels, Reading, group_options
from eddyline.base.units import (
    DAY,
    HOUR,
    MINUTE,
    MONTH,
    Span,
    parse_bytes,
    parse_span,
    parse_stream_span,
)


@pytest.mark.parametrize(
    ("text", "size"), [("8KB", 8192), ("8 kb", 8192), ("2MiB", 2 << 20), ("1k", 1024)]
)
def test_a_kilobyte_is_1024_bytes(text, size):
    assert parse_bytes(text) == size


@pytest.mark.parametrize(
    "span", ["6h", "6H", " 6 hours", "360m", "0.25d", "5h 60min", timedelta(hours=6)]
)
def test_spellings_of_a_duration_agree(span):
    assert parse_span(span) == Span(6 * HOUR, timed=True)


@pytest.mark.parametrize("span", ["3mo", "1q", "1Q", "3 Months", "0.25y"])
def test_spellings_of_a_quarter_agree(span):
    assert parse_span(span) == Span(3 * MONTH, timed=True)


def test_a_capital_m_on_its_own_is_not_taken_for_minutes():
    with pytest.raises(InputError, match="1mo or 1min"):
        parse_span("1M")
    assert parse_span("1H30M").length == 90 * MINUTE


def test_a_timedelta_is_an_option_too():
    assert parse_span(Labels(label_delay=timedelta(days=2)).label_delay).length == 2 * DAY


def test_a_span_must_suit_the_clock():
    with pytest.raises(InputError, match="needs `time`"):
        parse_stream_span("--window", "1h", timed=False)
    with pytest.raises(InputError, match="is a duration"):
        parse_stream_span("--window", "500", timed=True)


@pytest.mark.parametrize("parse", [parse_bytes, parse_span])
def test_any_text_gives_a_value_or_a_clear_error(parse):
    rng, parsed = random.Random(0), 0
    pieces = [*"0159.,_- ehdmskb", "KB", "rows", "9" * 400, "٣", "²", "\0", "inf", "nan"]
    for _ in range(5000):
        try:
            parse("".join(rng.choices(pieces, k=rng.randint(0, 5))))
            parsed += 1
        except InputError as error:
            assert "such as" in str(error) or "like" in str(error)
    assert parsed > 50


def test_a_mistyped_option_is_named():
    with pytest.raises(InputError, match='Did you mean "timezone"'):
        group_options({"time_zone": "UTC"}, Reading, Labels)
    with pytest.raises(InputError, match='Did you mean "regress"'):
        Labels(task="regression")
