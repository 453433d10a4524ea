import pyarrow as pa
import pytest

from eddyline import InputError
from eddyline.base.columns import concat, find_column


def test_a_column_is_found_whatever_its_case_or_spaces():
    assert find_column("bought", ["Page", " Bought "]) == " Bought "
    assert find_column("id", ["ID", "id"]) == "id"
    with pytest.raises(InputError, match="could mean"):
        find_column("Id", ["ID", "id"])


def test_a_missing_column_gets_a_suggestion():
    with pytest.raises(InputError) as error:
        find_column("bougth", ["page", "bought"], "events.csv")
    assert str(error.value) == 'No column "bougth" in events.csv. Did you mean "bought"?'


def test_batches_of_unlike_types_join_without_loss():
    first = pa.table({"n": [1], "code": [7.0], "late": pa.nulls(1)})
    second = pa.table({"late": ["x"], "code": ["C7"], "n": [2.5], "new": [True]})
    assert concat([first, second]).to_pydict() == {
        "n": [1, 2.5],
        "code": ["7", "C7"],
        "late": [None, "x"],
        "new": [None, True],
    }
