import random
import re

import numpy as np
import pyarrow as pa
import pytest

from eddyline.base.hashing import hash_values
from eddyline.features.tokens import tokenize


def words(values):
    tokens = tokenize(values)
    found = tokens.words(np.arange(len(tokens.hashes)))
    assert tokens.hashes.tolist() == hash_values(pa.array(found, pa.string())).tolist()
    return [
        found[start:stop] for start, stop in zip(tokens.offsets, tokens.offsets[1:], strict=False)
    ]


def test_words_are_those_that_a_regular_expression_finds():
    rng = random.Random(0)
    texts = ["".join(rng.choices("aZ9 _-.,é Ж\n", k=rng.randint(0, 30))) for _ in range(500)]
    assert words(texts) == [re.findall(r"[^\W_]+", text.lower()) for text in texts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("नमस्ते दुनिया।", ["नमस्ते", "दुनिया"]),
        ("مرحبا، عالم", ["مرحبا", "عالم"]),
        ("cafe\u0301 ＣＡＦÉ", ["café", "café"]),
        ("好吃！ok", ["好", "好吃", "吃", "ok"]),
        ("great👍👍 — “really”", ["great", "👍", "👍", "really"]),
    ],
)
def test_any_script_gives_sensible_words(text, expected):
    assert words([text]) == [expected]


def test_lists_and_slices_of_frames_give_words_too():
    assert words([["Red", "big"], None]) == [["red", "big"], []]
    assert words(pa.array(["AB", "X", "CD"] * 3, pa.large_string())[7:]) == [["x"], ["cd"]]
