import os
import sys

import pytest

from eddyline.base.columns import concat
from eddyline.base.options import Reading
from eddyline.sources import open_source, streams


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def write(content, name="events.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read():
    """All the rows of a source, as one table."""

    def read(what, *, ordered=True, **reading):
        return concat(open_source(what, Reading(**reading)).batches(ordered=ordered))

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of a few kilobytes span many batches."""
    monkeypatch.setattr(streams, "BLOCK_BYTES", 256)


@pytest.fixture
def pipe(monkeypatch):
    """The writing end of standard input."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", 0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield pipe
