import gzip
import json

import pytest

from eddyline.base.summary import from_bytes
from tests.formats.samples import FOLDER, answers
from tests.laws import assert_same

FILES = sorted(FOLDER.glob("version-*/*.eddy.gz"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_file_from_any_release_opens_and_gives_the_same_answers(path):
    summary = from_bytes(gzip.decompress(path.read_bytes()))
    expected = json.loads(path.with_name(f"{summary.kind}.json").read_text())
    assert_same(as_far_as(expected, answers(summary)), expected, rtol=1e-5)


def as_far_as(expected, found):
    """`found`, less the facts that later releases have added."""
    if isinstance(expected, dict):
        return {name: as_far_as(value, found[name]) for name, value in expected.items()}
    if isinstance(expected, list):
        return [as_far_as(*pair) for pair in zip(expected, found, strict=True)]
    return found
