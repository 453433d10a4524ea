"""A batch's rows as keys, ready to be profiled."""

from typing import NamedTuple, Self

import numpy as np

from eddyline.drift.profiles.keys import Keys, Words
from eddyline.drift.profiles.sample import side_by_side


class KeyedRows(NamedTuple):
    #: By source and row.
    keys: Keys
    #: By source, for those that are text.
    words: dict[int, Words]

    @classmethod
    def none(cls, sources: int) -> Self:
        return cls(np.zeros((sources, 0), np.uint64), {})

    @classmethod
    def joined(cls, *parts: "KeyedRows") -> Self:
        """A copy of the rows of all parts. A source that one lacks was missing there."""
        words = {}
        for source in sorted({source for part in parts for source in part.words}):
            texts = [part.words_of(source) for part in parts]
            lengths = np.concatenate([[0], *(np.diff(text.offsets) for text in texts)])
            keys = np.concatenate([text.keys[text.offsets[0] : text.offsets[-1]] for text in texts])
            words[source] = Words(lengths.cumsum(), keys)
        return cls(side_by_side([part.keys for part in parts]), words)

    @property
    def size(self) -> int:
        return self.keys.shape[1]

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + sum(words.keys.nbytes for words in self.words.values())

    def slice(self, start: int, stop: int) -> "KeyedRows":
        words = {s: Words(w.offsets[start : stop + 1], w.keys) for s, w in self.words.items()}
        return KeyedRows(self.keys[:, start:stop], words)

    def words_of(self, source: int) -> Words:
        none = Words(np.zeros(self.size + 1, np.int64), np.empty(0, np.uint64))
        return self.words.get(source, none)
