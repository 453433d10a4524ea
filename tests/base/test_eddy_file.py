import os
import random

import numpy as np
import pytest
import safetensors.numpy

from eddyline import InputError, Model, load
from eddyline.base.files import replacing
from eddyline.base.format import file as eddy_file
from eddyline.base.format.kinds import KINDS
from eddyline.base.format.state import class_of
from eddyline.base.summary import from_bytes


@pytest.fixture(scope="module")
def saved():
    rng = np.random.default_rng(0)
    rows = {
        "a": rng.choice(list("xyz"), 5000),
        "b": rng.normal(size=5000),
        "y": rng.random(5000) < 0.3,
    }
    return Model("y", budget="2KB").partial_fit(rows).to_bytes()


@pytest.mark.parametrize("kind", KINDS)
def test_the_table_of_kinds_names_real_classes(kind):
    assert class_of(kind).kind == kind


def test_data_given_in_place_of_a_model_is_called_that(tmp_path):
    (tmp_path / "visits.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="order of the arguments"):
        load(tmp_path / "visits.csv")


@pytest.mark.parametrize("length", [0, 4, 100, -1])
def test_a_cut_off_file_is_refused_by_name(saved, tmp_path, length):
    (tmp_path / "cut.eddy").write_bytes(saved[:length])
    with pytest.raises(InputError, match=r"cut\.eddy is damaged"):
        load(tmp_path / "cut.eddy")


def test_a_file_from_a_later_release_asks_for_an_upgrade(saved, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(eddy_file, "FORMAT_VERSION", 99)
        data = from_bytes(saved).to_bytes()
    with pytest.raises(InputError, match="Upgrade"):
        from_bytes(data)


def test_a_file_cannot_name_code_to_run(saved):
    tree, arrays = eddy_file.decode(saved, "")
    with pytest.raises(InputError, match="damaged"):
        from_bytes(eddy_file.encode({**tree, "is": "os.system"}, arrays))


def leaves(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list) and len(value) < 30:
            yield from leaves(value)


def test_wrong_metadata_under_a_right_checksum_is_refused_or_harmless(saved):
    rng, refused = random.Random(0), 0
    for _ in range(400):
        tree, arrays = eddy_file.decode(saved, "")
        holder, key = rng.choice(list(leaves(tree)))
        holder[key] = rng.choice(
            [None, -1, 0, 2**62, "x", [], {}, 1.5, {"array": rng.choice(sorted(arrays))}]
        )
        try:
            model = from_bytes(b"".join(eddy_file.encode(tree, arrays)))
            assert model.predict_proba({"a": ["x", "y"], "b": [0.5, 1]}).shape[0] == 2
        except InputError:
            refused += 1
    assert refused > 200


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "kept").write_text("old")
    with pytest.raises(InputError, match="No space"), replacing(tmp_path / "kept") as draft:
        draft.write_text("half")
        raise OSError(28, os.strerror(28))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_tree_too_long_for_the_header_is_saved_as_an_array(monkeypatch):
    monkeypatch.setattr(eddy_file, "_LONGEST_STATE_IN_HEADER", 100)
    tree = {"names": ["a long name"] * 1000}
    data = b"".join(eddy_file.encode(tree, {}))
    assert int.from_bytes(data[:8], "little") < 400
    assert eddy_file.decode(data, "it") == (tree, {})


def test_safetensors_reads_every_type_that_we_write():
    kinds = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
    arrays = {kind: np.arange(6).reshape(2, 3).astype(kind) for kind in kinds}
    arrays["empty"] = np.empty((0, 4))
    found = safetensors.numpy.load(b"".join(eddy_file.encode(None, arrays)))
    assert found.keys() == arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(found[name], array, strict=True)
