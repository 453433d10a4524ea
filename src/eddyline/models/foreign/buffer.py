"""The latest labelled rows, as features, for an estimator to be fitted on again."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from eddyline.base.arrays import Floats
from eddyline.base.summary import require_sound

Matrix = NDArray[np.float32]

#: However large the budget, a fit takes no more rows than this, or bytes as a dense matrix.
MOST_ROWS = 100_000
_MOST_DENSE_BYTES = 256 << 20
#: Old rows are dropped a page at a time. A page is full at this many rows, or share of the budget.
_PAGE_ROWS = 1024
_PAGE_SHARE = 1 / 16
#: What a row takes beside its features, and what each feature that isn't 0 takes.
_ROW_BYTES = 20
_FEATURE_BYTES = 8


class Examples(NamedTuple):
    features: Matrix
    targets: Floats
    weights: Floats

    def take(self, rows: Any) -> Self:
        return type(self)(self.features[rows], self.targets[rows], self.weights[rows])


class Page(NamedTuple):
    """Rows in compressed sparse form. A page is never changed, so copies of a buffer share it."""

    lengths: NDArray[np.int32]
    columns: NDArray[np.int32]
    values: NDArray[np.float32]
    targets: Floats
    weights: Floats

    @classmethod
    def of(cls, examples: Examples) -> Self:
        packed = sparse.csr_array(examples.features)
        lengths = np.diff(packed.indptr).astype(np.int32)
        return cls(lengths, packed.indices.astype(np.int32), packed.data, *examples[1:])

    @classmethod
    def joined(cls, pages: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*pages, strict=True)))

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self)


class ExampleBuffer:
    budget: int
    pages: list[Page]

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.pages = []

    def __len__(self) -> int:
        return sum(len(page.targets) for page in self.pages)

    @property
    def nbytes(self) -> int:
        return sum(page.nbytes for page in self.pages)

    def add(self, examples: Examples) -> None:
        """A page ends at a row that doesn't depend on batches."""
        sizes = _ROW_BYTES + _FEATURE_BYTES * np.count_nonzero(examples.features, axis=1)
        start = 0
        while start < len(sizes):
            opened = [self.pages.pop()] if self.pages and not self._is_full(self.pages[-1]) else []
            rows = _PAGE_ROWS - sum(len(page.targets) for page in opened)
            room = self.budget * _PAGE_SHARE - sum(page.nbytes for page in opened)
            rows = min(rows, int(sizes[start:][:rows].cumsum().searchsorted(room)) + 1)
            added = examples.take(slice(start, start + rows))
            self.pages.append(Page.joined([*opened, Page.of(added)]))
            start += rows
        while len(self.pages) > 1 and (self.nbytes > self.budget or len(self) > MOST_ROWS):
            del self.pages[0]

    def latest(self, count: int, width: int) -> Examples:
        """The last `count` rows, with `width` columns, or as many as fit in memory."""
        count = min(count, _MOST_DENSE_BYTES // (4 * max(width, 1)))
        held = np.cumsum([len(page.targets) for page in reversed(self.pages)])
        page = Page.joined(self.pages[-int(held.searchsorted(count)) - 1 :])
        offsets = np.concatenate([[0], page.lengths.cumsum()])
        packed = sparse.csr_array((page.values, page.columns, offsets), (len(offsets) - 1, width))
        return Examples(packed[-count:].toarray(), page.targets[-count:], page.weights[-count:])

    def _is_full(self, page: Page) -> bool:
        return len(page.targets) >= _PAGE_ROWS or page.nbytes >= self.budget * _PAGE_SHARE

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = type(self)(self.budget)
        twin.pages = list(self.pages)
        return twin

    def _restore(self) -> None:
        for page in self.pages:
            require_sound(page.lengths.shape == page.targets.shape == page.weights.shape)
            require_sound(page.columns.shape == page.values.shape == (page.lengths.sum(),))
            require_sound(min(page.lengths.min(), page.columns.min(initial=0)) >= 0)
