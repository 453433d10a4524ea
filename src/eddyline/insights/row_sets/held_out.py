"""Scoring a model on rows that it hasn't learned."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from eddyline.base.columns import concat
from eddyline.models.full_metrics import FullMetrics
from eddyline.models.learner import Learner
from eddyline.sources.sizes import SAMPLE_BYTES

#: Of a large set, this many of the last rows are held out, but no more than this share.
_TAIL_ROWS = 10_000
_TAIL_SHARE = 0.2


@dataclass(frozen=True)
class HeldOut:
    """The score of a model that was learned just as the saved one, on rows that it hadn't seen."""

    method: Literal["cross-validation", "last rows"]
    rows: int
    metrics: dict[str, float | None]


def new_metrics(learner: Learner, threshold: float | None = None) -> FullMetrics:
    two_classes = learner.task == "classify" and len(learner.classes) == 2
    return FullMetrics(learner.task, learner.classes.positive if two_classes else None, threshold)


class Tail:
    """Keeps back the last rows of a stream, so that the model can be scored on them first."""

    def __init__(self) -> None:
        self._held: deque[pa.Table] = deque()

    @property
    def rows(self) -> pa.Table:
        return concat(self._held).combine_chunks()

    def before(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """The rows that come before the tail."""
        held = self._held = deque()
        seen = 0
        for table in tables:
            held.append(table)
            seen += len(table)
            rows = sum(map(len, held))
            affordable = rows * SAMPLE_BYTES // max(sum(each.nbytes for each in held), 1)
            surplus = rows - max(min(_TAIL_ROWS, int(_TAIL_SHARE * seen), affordable), 1)
            while surplus > 0:
                oldest = held.popleft()
                if len(oldest) > surplus:
                    held.appendleft(oldest.slice(surplus))
                yield oldest.slice(0, surplus)
                surplus -= len(oldest)
