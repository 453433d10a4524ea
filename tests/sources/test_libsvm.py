import gzip
import random
import re

import numpy as np

from eddyline.base.columns import SPARSE, concat
from eddyline.sources import open_source

NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"


def plainly_parsed(line):
    """A line's label and pairs; None if it is bad, and () if it holds nothing."""
    words = [word for word in line.split("#")[0].split() if not word.startswith("qid:")]
    if not words:
        return ()
    label = float(words.pop(0)) if re.fullmatch(NUMBER, words[0]) else None
    if label in (np.inf, -np.inf) or not all(re.fullmatch(rf"[+-]?\d+:{NUMBER}", w) for w in words):
        return None
    pairs = [(int(word.split(":")[0]), float(word.split(":")[1])) for word in words]
    if not all(0 <= index < 2**32 and abs(value) < 3.4e38 for index, value in pairs):
        return None
    return label, [(index, float(np.float32(value))) for index, value in pairs]


def rows_of(table):
    return [
        (row["label"], [(pair["index"], pair["value"]) for pair in row["features"]])
        for row in table.to_pylist()
    ]


def test_signs_query_ids_comments_and_missing_labels_are_read(write, read):
    table = read(write("# made by hand\n+1 qid:3 1:0.5\t7:2e1 # first\r\n-1\n\n4:1", "a.svm"))
    assert rows_of(table) == [(1, [(1, 0.5), (7, 20)]), (-1, []), (None, [(4, 1)])]
    assert table.schema.types == ["int64", SPARSE]


def test_the_format_is_told_from_the_content(write, read):
    assert rows_of(read(write("0.5 3:1\n", "a9a"))) == [(0.5, [(3, 1)])]


def test_real_rows_agree_with_scikit_learn(real, read):
    from sklearn.datasets import load_svmlight_file

    path = real("rcv1_sample/train.libsvm.gz")
    with gzip.open(path) as file:
        matrix, labels = load_svmlight_file(file, dtype=np.float32, zero_based=True)
    table = read(path)
    features = table["features"].combine_chunks()
    np.testing.assert_array_equal(table["label"], labels)
    np.testing.assert_array_equal(features.offsets, matrix.indptr)
    np.testing.assert_array_equal(features.values.field("index"), matrix.indices)
    np.testing.assert_array_equal(features.values.field("value"), matrix.data)


def test_numbers_of_every_length_are_read_as_the_plain_twin_reads_them(write, read):
    draw = random.Random(0)

    def digits(fewest, most):
        return "".join(draw.choices("0123456789", k=draw.randint(fewest, most)))

    def exponent():
        return draw.choice(["", f"e-{digits(1, 3)}", f"e+0{digits(1, 1)}"])

    pairs = [f"{digits(1, 9)}:{digits(1, 10)}.{digits(0, 26)}{exponent()}" for _ in range(6000)]
    lines = [" ".join(["1", *pairs[start : start + 3]]) for start in range(0, len(pairs), 3)]
    assert rows_of(read(write("\n".join(lines), "a.svm"))) == list(map(plainly_parsed, lines))


def test_damaged_lines_are_read_as_the_plain_twin_reads_them(write, caplog):
    draw, lines = random.Random(0), []
    for _ in range(20_000):
        line = list("-1 qid:2 3:0.25 40:1e-2 #c")
        for _ in range(draw.randrange(4)):
            line[draw.randrange(len(line))] = draw.choice([*"019:.+-e# qé", "", "9" * 12])
        lines.append("".join(line[: draw.randrange(40)]))
    source = open_source(write("\n".join(lines), "a.svm"))
    expected = list(map(plainly_parsed, lines))
    assert rows_of(concat(source.batches())) == list(filter(None, expected))
    assert source.skipped_rows == expected.count(None) > 1000
    assert f"line {expected.index(None) + 1} of a.svm" in caplog.text
