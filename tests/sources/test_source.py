import threading

import pytest

from eddyline import InputError
from eddyline.base import progress
from eddyline.base.columns import concat
from eddyline.base.options import Reading
from eddyline.sources import open_source
from eddyline.sources.sizes import BATCH_ROWS


@pytest.mark.parametrize(
    ("first", "rest"), [(b'a,b\n1,x\n2,"y', b'"\n'), (b'{"a":1,"b":"x"}\n{"a":2,', b'"b":"y"}\n')]
)
def test_standard_input_delivers_rows_as_they_arrive(first, rest, pipe):
    pipe.write(first)
    source = open_source("-")
    batches = source.batches()
    assert next(batches).to_pylist() == [{"a": 1, "b": "x"}]
    pipe.write(rest)
    assert next(batches).to_pylist() == [{"a": 2, "b": "y"}]
    pipe.close()
    assert list(batches) == []
    assert (source.name, source.paths, source.rows) == ("standard input", [], 2)
    with pytest.raises(InputError, match="read standard input twice"):
        next(source.batches())


def test_a_pipe_may_be_cut_anywhere(pipe):
    data = "a,b\n1,é\n".encode()
    pipe.write(data[:-2])
    source = open_source("-")
    pipe.write(data[-2:])
    pipe.close()
    assert concat(source.batches()).to_pylist() == [{"a": 1, "b": "é"}]


def test_a_file_can_be_read_again_with_other_columns(write, caplog):
    source = open_source(write("At,a,b\n2024-01-01,1,2\nragged\n"), Reading(time=" at"))
    assert (source.name, source.columns, source.time) == ("events.csv", ["At", "a", "b"], "At")
    assert next(source.batches(["A", "absent"])).schema.names == ["At", "a"]
    assert concat(source.batches(["b"])).schema.names == ["At", "b"]
    assert (source.rows, source.skipped_rows, len(caplog.messages)) == (1, 1, 1)
    assert open_source(source) is source


def test_a_misspelt_time_column_gets_a_suggestion(write):
    with pytest.raises(InputError, match=r'No column "tme" in events\.csv\. Did you mean "time"'):
        open_source(write("time,a\n1,2\n"), Reading(time="tme"))


def test_batches_are_bounded_and_progress_is_reported(write):
    heard = []
    token = progress.listener.set(lambda *report: heard.append(report))
    batches = list(open_source(write("a\n" + "1\n" * 100_000)).batches(activity="Learning"))
    progress.listener.reset(token)
    assert [len(batch) for batch in batches] == [BATCH_ROWS, 100_000 - BATCH_ROWS]
    assert all(batch["a"].num_chunks == 1 for batch in batches)
    assert heard[-1] == ("Learning", 100_000, 1.0)


def test_leaving_a_pass_early_ends_its_thread(write, small_blocks):
    before = set(threading.enumerate())
    batches = open_source(write("a\n" + "1\n" * 10_000)).batches()
    next(batches)
    batches.close()
    assert set(threading.enumerate()) <= before
