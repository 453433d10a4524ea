"""The shared view, and the kernels behind a rule, against plain twins."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

from eddyline.base.hashing import hash_values
from eddyline.features.canonical import widened, widened_one
from eddyline.features.rules import BLANKS, ValueRule
from eddyline.features.view import ColumnView

RULE = ValueRule(fold_case=True, missing=BLANKS)


@pytest.mark.parametrize("letters", ["aAnN/7.0uL", "aAnN/éÉΣЖ東"])
def test_a_rules_hashes_are_those_of_the_text_in_lower_case(letters):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list(letters), rng.integers(5))) for _ in range(3000)] + [None]
    plain = [
        None if text is None or text.casefold() in BLANKS else text.casefold() for text in texts
    ]
    found = RULE.hashes(pa.array(texts)[5:], seed=3)
    np.testing.assert_array_equal(found, hash_values(plain[5:], 3))


def test_a_narrow_float_is_widened_to_its_shortest_decimal():
    rng = np.random.default_rng(0)
    decimals = [float(f"{n:.{rng.integers(1, 7)}g}") for n in rng.lognormal(0, 3, 2000)]
    narrow = np.array(decimals, np.float32).astype(float)
    assert widened(narrow).tolist() == decimals == list(map(widened_one, narrow.tolist()))
    assert widened(np.array([0.100000001490116]))[0] == widened_one(0.100000001490116) == 0.1
    wide = rng.normal(size=2000)
    assert widened(wide).tolist() == wide.tolist() == list(map(widened_one, wide.tolist()))


def test_parts_of_views_read_as_their_own_tables_do():
    table = pa.table({"text": ["a B", None, "c", "", "d é f", "7.0"], "n": [1, 2, None, 4, 5, 6]})
    whole = ColumnView(table)
    whole.hashes("text", RULE)
    joined = ColumnView.join([whole.slice(4), whole.take(np.array([2, 0])), whole.slice(1, 4)])
    plain = ColumnView(table.take([4, 5, 2, 0, 1, 2, 3]))
    assert joined.table == plain.table
    np.testing.assert_array_equal(joined.hashes("text", RULE), plain.hashes("text", RULE))
    np.testing.assert_array_equal(joined.numbers("N"), plain.numbers("n"))
    ours, theirs = joined.tokens("text"), plain.tokens("text")
    np.testing.assert_array_equal(ours.offsets, theirs.offsets)
    assert ours.words(np.arange(len(ours.hashes))) == theirs.words(np.arange(len(theirs.hashes)))


def test_rules_that_change_no_value_share_one_hash():
    view = ColumnView(pa.table({"page": ["cart", "blog"], "n": [7, 8], "city": ["Oslo", "n/a"]}))
    for name in ("page", "n"):
        assert view.hashes(name, RULE) is view.spelled_hashes(name)
    assert view.hashes("city", RULE).tolist() == hash_values(["oslo", None]).tolist()
    assert view.spelled_hashes("city").tolist() == hash_values(["Oslo", "n/a"]).tolist()


def test_a_selection_keeps_what_was_read_of_its_own_columns_only():
    view = ColumnView(pa.table({"page": ["cart", "blog"], "email": ["a@b.c", "d@e.f"]}))
    pages = view.hashes("Page", RULE)
    view.hashes("email")
    selected = view.without(["email"])
    assert selected.hashes("Page", RULE) is pages
    assert not selected.hashes("email").any()


def test_a_view_repeats_the_readings_of_another_in_another_process():
    first = ColumnView(pa.table({"page": ["cart", "Blog"], "n": ["1", "x"]}))
    first.slice(1).hashes("page", RULE, 3)
    ColumnView.join([first, first]).numbers("n")
    second = ColumnView(pa.table({"page": ["Home"], "n": ["2.5"]}))
    second.read(pickle.loads(pickle.dumps(first.readings())))
    returned = pickle.loads(pickle.dumps(second))
    assert not returned.readings()
    returned.table = None  # what was read ahead needs it no more
    assert returned.hashes("page", RULE, 3).tolist() == hash_values(["home"], 3).tolist()
    assert returned.numbers("n").tolist() == [2.5]
    assert returned.readings() == first.readings()
