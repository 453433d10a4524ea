import pyarrow as pa
import pytest

from eddyline import InputError
from eddyline.base.options import Labels, Reading
from eddyline.loop.labels.join import ARRIVAL, LabelCounts, LabelJoin
from eddyline.sources import open_source


def day(number):
    return number and f"2024-03-{number:02}"


EVENTS = {"visit": [1, 2, 3, 4, 5, 6], "at": list(map(day, [2, 3, 4, 5, 19, 20]))}


def joined(labels, events=EVENTS, **options):
    join = LabelJoin(open_source(events, Reading(time="at")), Labels(**options), labels)
    return pa.concat_tables(join.batches(None)), join.counts


def test_silence_becomes_a_negative_and_odd_labels_are_counted():
    purchases = {
        "Visit": ["1", "1", "3", "4", "5", "99"],
        "at": list(map(day, [3, 4, 1, 15, 19, 6])),
    }
    table, counts = joined(purchases, label="bought", id="visit", label_timeout="7d")
    assert table["bought"].to_pylist() == [True, False, True, False, None, None]
    assert [time.day for time in table[ARRIVAL].to_pylist()[:4]] == [9, 10, 11, 12]
    assert counts == LabelCounts(
        matched=4, early=1, repeated=1, orphan=1, late=1, timed_out=2, undecided=2
    )


def test_without_a_timeout_an_event_with_no_label_stays_unlabelled():
    labels = {"visit": [2, 1], "paid": [30, 0], "seen": [day(9), day(4)]}
    table, _ = joined(labels, label="paid > 0", id="visit", label_time="seen")
    assert table["paid > 0"].to_pylist() == [False, True, None, None, None, None]
    assert [time.day for time in table[ARRIVAL].to_pylist()[:2]] == [4, 9]


def test_a_timeout_applies_to_labels_in_the_events_themselves():
    events = {**EVENTS, "bought": ["Yes", None, "Yes", None, "Yes", None]}
    table, _ = joined(None, events, label="bought", label_timeout="7d")
    assert table["bought"].to_pylist() == ["Yes", "no", "Yes", "no", None, None]


def test_a_second_source_needs_an_id():
    with pytest.raises(InputError, match="`id`"):
        joined({"visit": [1], "bought": [1]}, label="bought")
