"""What is settled about one column: its role, how it is read, its scales, its common values."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import as_text
from eddyline.base.hashing import MISSING, Hashes
from eddyline.features.roles import Role
from eddyline.features.rules import AS_SPELLED, ValueRule
from eddyline.features.scales import LEVEL_BITS, Renewal, Scale, by_priority, choose_scales
from eddyline.features.vectors import VectorScale, as_vectors, vector_width
from eddyline.sources.parsing.spellings import CellRule

#: The commonest categories get a column of their own in a dense matrix.
COMMON = 64
#: The other categories share this many, if the sample can't have shown them all.
SHARED_COLUMNS = 16
#: A number column keeps this many of the words that stand for a missing number.
_PLACEHOLDERS = 8
#: A value is usual if it came this many times.
_OFTEN = 10
#: A longer value gets no column of its own, since its name would have to be kept.
_LONGEST_NAME = 200
#: A common value that was forgotten is kept as its hash, after this mark.
_UNNAMED = "\0"


@dataclass(frozen=True)
class Field:
    """A column, with all that was settled about it."""

    name: str
    role: Role
    #: Which values mean the same, and how a source is to read the column's text.
    rule: ValueRule = AS_SPELLED
    cells: CellRule = field(default_factory=CellRule)
    #: For a number: the scale of its first values, and those that it has needed since.
    scale: Scale | None = None
    renewals: tuple[Renewal, ...] = ()
    #: The words that recurred among a number's first values, such as `unknown`, in lower case.
    placeholders: tuple[str, ...] = ()
    vector: VectorScale | None = None
    #: For a category: its commonest values in the sample, and how often each came.
    common: tuple[str, ...] = ()
    common_counts: tuple[int, ...] = field(default=(), compare=False)
    #: How many columns of a dense matrix its other values are hashed to.
    shared_columns: int = 0
    #: The first row that has this column's features, if it came late or changed its role.
    since: int = 0

    @classmethod
    def of(
        cls, name: str, role: Role, sample: pa.Array, since: int = 0, *, keep_na: bool = False
    ) -> Self:
        rule = ValueRule.of(sample)
        if keep_na:
            rule = replace(rule, missing=tuple(word for word in rule.missing if word != "na"))
        if role is Role.NUMBER:
            rule = replace(rule, numeric=True)
        plain = cls(name, role, rule, CellRule(rule.numeric, "."), since=since)
        if role is Role.NUMBER:
            odd = as_text(sample.filter(rule.odd_cells(sample))).to_pylist()
            words = Counter(word.lower() for word in odd).most_common(_PLACEHOLDERS)
            placeholders = tuple(
                word for word, count in words if count > 1 and len(word) <= _LONGEST_NAME
            )
            return replace(plain, scale=Scale.of(rule.numbers(sample)), placeholders=placeholders)
        if role is Role.VECTOR:
            return replace(plain, vector=VectorScale.of(as_vectors(sample, vector_width(sample))))
        return plain._with_common(sample) if role is Role.CATEGORY else plain

    @property
    def scales(self) -> list[Renewal]:
        """A number's scales, in the order in which they are asked whether they hold a value."""
        return by_priority(self.scale, self.renewals) if self.scale else []

    def tag_of(self, scale: Scale) -> int:
        """What one of its scales adds to its levels."""
        return 0 if scale == self.scale else scale.tag

    def encode(
        self, numbers: Floats, rows: Integers | None, levels: Hashes, scaled: NDArray[np.float32]
    ) -> None:
        """Fill in a number's scaled values, and two rows of levels: for its bins and for those."""
        assert self.scale is not None
        self.scale.apply(numbers, levels[0], scaled)
        levels[1] = 1
        for scale, chosen in self.renewed_rows(numbers, rows):
            bins = np.empty(len(chosen), np.uint64)
            values = np.empty(len(chosen), np.float32)
            scale.apply(numbers[chosen], bins, values)
            levels[0, chosen] = bins + np.uint64(scale.tag)
            levels[1, chosen] = 1 + scale.tag
            scaled[chosen] = values

    def renewed_rows(self, numbers: Floats, rows: Integers | None) -> list[tuple[Scale, Integers]]:
        """Each scale other than the first, with the places of the numbers that go to it."""
        if not self.renewals:
            return []
        scales = self.scales
        choices = np.where(np.isnan(numbers), -1, choose_scales(scales, numbers, rows))
        return [
            (renewal.scale, np.flatnonzero(choices == place))
            for place, renewal in enumerate(scales)
            if renewal.scale != self.scale
        ]

    def level_name(self, level: int, *, binned: bool) -> str:
        """What a person would call one of a number's features."""
        tag = level >> LEVEL_BITS << LEVEL_BITS
        scale = next(each.scale for each in self.scales if self.tag_of(each.scale) == tag)
        if binned:
            return scale.bin_name(self.name, level - tag)
        return f"{self.name} (near {scale.center:.3g})" if tag else self.name

    def common_hashes(self, seed: int) -> Hashes:
        hashes = self.rule.hashes(pa.array(self.common, pa.string()), seed)
        for place, value in enumerate(self.common):
            if value.startswith(_UNNAMED):
                hashes[place] = int(value.removeprefix(_UNNAMED), 16)
        return hashes

    def value_name(self, read: str | None, spelled: str) -> str:
        """The name of a category's feature, as the sample spelled it if it had the value."""
        if not read:
            return f"{self.name} is missing"
        return f"{self.name}={self._usual_spellings.get(read, spelled)}"

    @cached_property
    def closed(self) -> bool:
        """Whether the sample showed a few values again and again, so that a new one is news."""
        return self.shared_columns == 1 and sum(self.common_counts) >= _OFTEN * len(self.common)

    @cached_property
    def _usual_spellings(self) -> dict[str, str]:
        """The common values, by their canonical text."""
        read = self.rule.text(pa.array(self.common, pa.string())).to_pylist()
        return dict(zip(read, self.common, strict=True))

    def common_names(self) -> list[str]:
        return [value.replace(_UNNAMED, "#") for value in self.common]

    def without(self, hashes: Hashes, seed: int) -> Self:
        """This field, without the names of the common values that only these rows had."""
        known = self.common_hashes(seed)
        gone = [int(np.count_nonzero(hashes == hashed)) for hashed in known]
        counts = [count - taken for count, taken in zip(self.common_counts, gone, strict=True)]
        names = [
            value if count > 0 else f"{_UNNAMED}{hashed:x}"
            for value, count, hashed in zip(self.common, counts, known.tolist(), strict=True)
        ]
        return replace(self, common=tuple(names), common_counts=tuple(counts))

    def _with_common(self, sample: pa.Array) -> Self:
        hashes = self.rule.hashes(sample)
        distinct, firsts, counts = np.unique(hashes, return_index=True, return_counts=True)
        order = np.lexsort((firsts, -counts))
        order = order[distinct[order] != MISSING][:COMMON]
        chosen = sample.take(firsts[order])
        values = as_text(chosen) if self.rule.flag else self.rule.keeping_case.text(chosen)
        named = [
            (value, count)
            for value, count in zip(values.to_pylist(), counts[order].tolist(), strict=True)
            if len(value) <= _LONGEST_NAME
        ]
        shown_whole = 1 < len(named) == len(order) < COMMON
        return replace(
            self,
            common=tuple(value for value, _ in named),
            common_counts=tuple(count for _, count in named),
            shared_columns=1 if shown_whole else SHARED_COLUMNS,
        )
