"""Dealing files and Parquet row groups into shares of about equal size."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np

from eddyline.base.options import Reading
from eddyline.sources.formats.choice import open_file
from eddyline.sources.formats.parquet import Parquet
from eddyline.sources.inputs import EmptyInput
from eddyline.sources.volumes import File

#: A file is cut into row groups only if it is more than this part of a share.
_LARGE = 1 / 4


def share_out(files: list[File], count: int, reading: Reading) -> list[list[File]]:
    """At most `count` shares, in order. Paths are made absolute, for workers in other folders."""
    sizes = [(file.size or 0) + 1 for file in files]
    fair = sum(sizes) / count
    before = 0.0
    shares: dict[int, list[File]] = {}
    for file, size in zip(files, sizes, strict=True):
        if not file.volume.remote:
            file = file._replace(path=Path(file.path).absolute())
        for piece, weight in _pieces(file, size, before, fair, reading):
            shares.setdefault(int((before + weight / 2) / fair), []).append(piece)
            before += weight
    return list(shares.values())


def _pieces(
    file: File, size: int, before: float, fair: float, reading: Reading
) -> Iterator[tuple[File, float]]:
    """The file with its size or, if it is large Parquet, the run of row groups for each share."""
    rows = []
    has_deletions = file.delta and file.delta.kept is not None  # they count from its first row
    if size > _LARGE * fair and not has_deletions:
        with suppress(EmptyInput):  # whoever reads it will say so
            opened = open_file(File(file.volume, file.path, file.size), reading)
            rows = opened.group_rows() if isinstance(opened, Parquet) else []
    if len(rows) < 2 or not sum(rows):
        yield file, size
        return
    weights = np.array(rows) * size / sum(rows)
    places = (before + weights.cumsum() - weights / 2) // fair
    for _, run in groupby(range(len(rows)), places.__getitem__):
        groups = list(run)
        yield file._replace(groups=range(groups[0], groups[-1] + 1)), weights[groups].sum()
