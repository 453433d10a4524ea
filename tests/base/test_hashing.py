import numpy as np
import pyarrow as pa
import pytest

from eddyline.base.columns import as_text
from eddyline.base.hashing import MISSING, hash_values


def plain_hash(text, seed):
    if text is None:
        return 0
    state = (0xCBF29CE484222325 + seed * 0x9E3779B97F4A7C15) % 2**64
    for byte in text.encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state ^ state >> 31


@pytest.mark.parametrize(
    "values",
    [
        ["a", "", None, "Zürich", "7.0", "-7.00", "7.", ".0", "-.0", "1.10", "v1.0", "007", "0"],
        [0, -1, None, 10, 2**63 - 1, -(2**63)],
        [7.0, None, float("nan"), -0.0, 1e15],
        [7.0, 2.5, float("inf"), 1e300, 1e15],
        [True, False, None],
        [10**21, "x", 7.0],
        pa.array(["a", "bb", None, "ccc"]).slice(1),
        pa.array(["a", "b", "a"], pa.string_view()),
        pa.array(["a", None, "a"], pa.large_string()).dictionary_encode(),
        pa.array(["a", None, "7.0", "a"]).dictionary_encode(null_encoding="encode"),
        pa.nulls(2),
        pa.array([], pa.string()),
        np.array([3, 2**64 - 1], np.uint64),
    ],
)
def test_the_hash_is_that_of_the_canonical_text(values):
    expected = [plain_hash(text, 3) for text in as_text(values).to_pylist()]
    assert hash_values(values, seed=3).tolist() == expected


@pytest.mark.parametrize("digits", range(1, 19))
def test_whole_numbers_of_any_length_hash_as_their_digits(digits):
    rng = np.random.default_rng(digits)
    drawn = rng.integers(10**digits, size=200) // 10 ** rng.integers(digits, size=200)
    edges = [10**power + step for power in range(digits) for step in (-1, 0, 1)]
    for numbers in ([*drawn.tolist(), *edges], [10**digits, 5], [10**digits - 1, 5]):
        assert hash_values(numbers, 3).tolist() == [plain_hash(str(n), 3) for n in numbers]


def test_every_kind_of_missing_value_has_the_reserved_hash():
    for values in ([None], [""], [float("nan")], pa.array([None], pa.int32())):
        assert hash_values(values)[0] == MISSING


def test_strings_of_any_length_hash_as_their_canonical_text():
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("007.-aé"), rng.integers(12))) for _ in range(3000)]
    assert hash_values(texts, 3).tolist() == [plain_hash(t, 3) for t in as_text(texts).to_pylist()]
