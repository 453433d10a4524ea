import gzip

import pytest

from eddyline import InputError
from eddyline.base.columns import concat
from eddyline.sources import lines, open_source
from eddyline.sources.inputs import UNREADABLE

BAD = "unreadable"


@pytest.mark.parametrize(
    ("name", "text", "column", "expected"),
    [
        (
            "a.csv",
            'n,s\n1,"a\nb"\n,\n\n2\n3,c\nN,S\n  \n4,d,e\n5,f\nTotal,\n',
            "n",
            [1, None, BAD, 3, BAD, BAD, 5, BAD],
        ),
        ("a.csv", 'n\n1\n\n""\n4\n', "n", [1, None, None, 4]),
        ("a.jsonl", '{"n": 1}\n{}\n\n{"n":\n[2]\n{"n": 3}', "n", [1, None, BAD, BAD, 3]),
        ("a.svm", "1 1:1\n# note\n\nwords\n0 2:1\n", "label", [1, BAD, 0]),
        ("a.txt", "one\n\nthree\n", "text", ["one", None, "three"]),
        ("k=1/a.csv.gz", "n,s\n1\n2,a\n", "n", [BAD, 2]),
    ],
)
def test_every_row_can_keep_its_place(name, text, column, expected, write, tmp_path):
    write(gzip.compress(text.encode()) if name.endswith(".gz") else text, name)
    source = open_source(tmp_path).with_every_row()
    rows = concat(source.batches([column], ordered=False)).to_pylist()
    assert [BAD if row[UNREADABLE] else row[column] for row in rows] == expected
    assert (source.rows, source.skipped_rows) == (len(expected), expected.count(BAD))


def test_a_file_with_no_readable_row_is_refused_even_so(write):
    with pytest.raises(InputError, match="no rows to read"):
        list(open_source(write("a,b\n1,2,3\n4,5,6\n")).with_every_row().batches())


CSV = (b"n,s\n1,a\n", b'2,"\xc3\xa9"\n', b"3,b\n")
JSON = (b'{"n": 1, "s": "a"}\n', b'{"n": 2, "s": "\xc3\xa9"}\n', b'{"n": 3, "s": "b"}\n')


@pytest.mark.parametrize(
    ("stream", "bad", "reason"),
    [
        (CSV, b"9,caf\xe9", "isn't utf-8 text"),
        (CSV, b'9,"two\nlines, caf\xe9"', "isn't utf-8 text"),
        (CSV, b'9,"open', "has a quote that is never closed"),
        (CSV, b"9," + b"x" * 5000, "is longer than"),
        (JSON, b'{"n": 9, "s": "caf\xe9"}', "isn't utf-8 text"),
        (JSON, b'{"a":' * 40 + b"1" + b"}" * 40, "nested more than 32"),
        (JSON, b'{"a":' + b"[" * 40 + b"]" * 40 + b"}", "nested more than 32"),
        (JSON, b"[" * 3000, "nested more than 32"),
    ],
    ids=range(8),
)
def test_a_bad_line_in_a_pipe_is_set_aside(stream, bad, reason, pipe, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 4000)
    first, before, after = stream
    pipe.write(first + before)
    source = open_source("-")
    pipe.write(bad + b"\n" + after)
    pipe.close()
    assert concat(source.batches()).to_pydict() == {"n": [1, 2, 3], "s": ["a", "é", "b"]}
    (aside,) = source.set_aside
    assert aside["reason"].startswith(f"line {(first + before).count(10) + 1} of standard input")
    assert reason in aside["reason"]
    assert aside["message"].startswith(bad.decode(errors="backslashreplace"))


def test_a_pipe_may_end_in_half_a_character_or_in_totals(pipe):
    pipe.write(b"s,n\na,1\n")
    source = open_source("-")
    pipe.write(b"b,2\nc,\xc3\nTotal,3\n")
    pipe.close()
    assert concat(source.batches())["n"].to_pylist() == [1, 2]
    assert source.skipped_rows == 2


def test_a_bad_lines_text_is_withheld_when_a_column_is_not_read(pipe):
    pipe.write(b"n,ssn\n1,secret\n2,secret,extra\n")
    pipe.close()
    source = open_source("-")
    list(source.batches(["n"]))
    assert [aside["message"] for aside in source.set_aside] == [""]
