import gzip
import json

import pytest

from eddyline.base.format.file import FORMAT_VERSION
from eddyline.base.format.kinds import KINDS
from eddyline.base.summary import from_bytes
from tests.formats.samples import FOLDER, answers
from tests.laws import assert_same

FILES = sorted(FOLDER.glob("version-*/*.eddy.gz"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_file_from_any_release_opens_and_gives_the_same_answers(path):
    summary = from_bytes(gzip.decompress(path.read_bytes()))
    expected = json.loads(path.with_name(f"{summary.kind}.json").read_text())
    found = answers(summary)
    assert_same({name: found[name] for name in expected}, expected, rtol=1e-5)


def test_every_kind_has_a_file_in_the_current_format():
    current = (path for path in FILES if path.parent.name == f"version-{FORMAT_VERSION}")
    assert {path.name.removesuffix(".eddy.gz") for path in current} == set(KINDS)
