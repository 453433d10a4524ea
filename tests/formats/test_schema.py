import ast
import copy
import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import safetensors.numpy

import eddyline.base.format
from eddyline.base.format.migrations import FORMAT_VERSION, MIGRATIONS, migrated
from eddyline.base.format.trees import objects_with
from tests.formats.samples import FOLDER
from tests.formats.schema import RELEASED, path_of, schema


def saved_in_version_1(kept):
    """The `(tree, arrays)` of every kept file, as they are on disk."""
    files = [gzip.decompress(path.read_bytes()) for path in FOLDER.glob("version-1/*.eddy.gz")]
    files += [path.read_bytes() for path in kept.rglob("*.eddy")]
    with closing(sqlite3.connect(kept / "service" / "journal.sqlite")) as journal:
        files += journal.execute("select state from checkpoint").fetchone()
    for data in files:
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        yield json.loads(header["__metadata__"]["eddyline"])["state"], safetensors.numpy.load(data)


def test_what_is_saved_changes_only_with_the_committed_schema():
    assert schema() == json.loads(path_of(FORMAT_VERSION).read_text()), (
        "What is saved has changed. Extend the migration to this version or, if it is released, "
        "add one to the next. Then run: ./dev python -m tests.formats.schema"
    )


def test_each_version_has_a_schema_and_a_way_to_the_next():
    assert sorted(MIGRATIONS) == list(range(2, FORMAT_VERSION + 1))
    assert all(path_of(version).exists() for version in range(1, FORMAT_VERSION + 1))
    assert FORMAT_VERSION - RELEASED in (0, 1)


def test_every_released_class_is_in_a_kept_file(kept):
    released = json.loads(path_of(1).read_text())
    objects = [found for tree, _ in saved_in_version_1(kept) for found in objects_with(tree)]
    shapes = {frozenset(found.keys() - {"is"}) for found in objects}
    abstract = {"Summary", "Learner", "Detector"}
    absent = {name for name, held in released["classes"].items() if frozenset(held) not in shapes}
    assert absent <= abstract
    assert {found["is"] for found in objects if "is" in found} == released["kinds"].keys()


def test_migrations_change_nothing_that_they_are_given(kept):
    for tree, arrays in saved_in_version_1(kept):
        before = copy.deepcopy(tree), {name: array.tobytes() for name, array in arrays.items()}
        migrated(tree, arrays, 1)
        assert (tree, {name: array.tobytes() for name, array in arrays.items()}) == before


@pytest.mark.parametrize("version", sorted(MIGRATIONS))
def test_migrations_import_no_product_class(version):
    for path in Path(eddyline.base.format.__file__).parent.glob(f"version_{version}/*.py"):
        nodes = ast.walk(ast.parse(path.read_text()))
        imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        ours = {name for name in imported if name.startswith("eddyline")}
        assert all(name.startswith("eddyline.base.format") for name in ours), path.name
