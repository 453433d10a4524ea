"""Merging models that keep their rows, so that rows which both inherited count once."""

import hashlib
from abc import abstractmethod
from typing import NamedTuple, Self

import numpy as np

from eddyline.base.errors import InputError
from eddyline.models.learner import Learner

#: A model remembers this many of its latest ancestors: decades of daily jobs.
MAX_ANCESTORS = 10_000


class Ancestor(NamedTuple):
    fingerprint: str
    rows: int


class AdditiveLearner(Learner):
    """A kind whose merge adds up the rows of both sides, as tables and neighbours do.

    `branch` marks where a model goes on from a saved one. It can then be merged with that ancestor,
    or with another model that holds the ancestor, and each row still counts once.
    """

    #: The models whose rows this one holds, oldest first.
    ancestors: list[Ancestor]
    #: Whether `_added` can give just the rows that came after the last of `ancestors`.
    _branched: bool

    @abstractmethod
    def _contents(self) -> list[np.ndarray]:
        """Arrays that tell these rows from any others."""

    @abstractmethod
    def _row_count(self) -> int: ...

    @abstractmethod
    def _start_branch(self) -> None:
        """From here on, keep track of the rows that are added."""

    @abstractmethod
    def _added(self) -> Self:
        """A learner of the rows since `_start_branch`."""

    @abstractmethod
    def _require_mergeable(self, other: Self) -> None: ...

    @abstractmethod
    def _absorb(self, other: Self) -> None:
        """Add every row of `other`."""

    def branch(self, rows: int) -> None:
        """Go on from the model as it is now, which was given this many rows."""
        if self._row_count():
            self._remember([Ancestor(self.fingerprint(), rows)])
            self._start_branch()
            self._branched = True

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for array in self._contents():
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    def shared_rows(self, other: Self) -> int:
        """How many rows both were given, and a merge counts once."""
        if not (self.ancestors or other.ancestors):
            return 0
        ours = dict(self.ancestors)
        theirs = dict(other.ancestors)
        shared = (ours.keys() | {self.fingerprint()}) & (theirs.keys() | {other.fingerprint()})
        if self.fingerprint() == other.fingerprint():
            return self._row_count()
        return max(((ours | theirs)[fingerprint] for fingerprint in shared), default=0)

    def merge(self, other: Self) -> None:
        self._require_mergeable(other)
        if not (self.ancestors or other.ancestors):
            self._absorb(other)
            return
        ours = Ancestor(self.fingerprint(), self._row_count())
        theirs = Ancestor(other.fingerprint(), other._row_count())
        if theirs.fingerprint in {ours.fingerprint, *dict(self.ancestors)}:
            return
        if ours.fingerprint in dict(other.ancestors):
            self._become(other.copy())
            return
        if not dict(self.ancestors).keys() & dict(other.ancestors):
            self._absorb(other)
        elif self._holds_parent_of(other):
            self._absorb(other._added())
        elif other._holds_parent_of(self):
            merged = other.copy()
            merged._absorb(self._added())
            self._become(merged)
        else:
            raise InputError(
                "Can't merge: both went on from one model, whose rows would count twice. Merge "
                "each model as soon as it is learned --from their common ancestor."
            )
        self._remember([*other.ancestors, ours, theirs])
        self._end_branch()

    def _end_branch(self) -> None:
        self._branched = False

    def _forget_ancestors(self) -> None:
        self.ancestors = []
        self._end_branch()

    def _holds_parent_of(self, other: Self) -> bool:
        return other._branched and other.ancestors[-1].fingerprint in dict(self.ancestors)

    def _become(self, other: Self) -> None:
        vars(self).clear()
        vars(self).update(vars(other))

    def _remember(self, ancestors: list[Ancestor]) -> None:
        new = dict(ancestors)
        older = [each for each in self.ancestors if each.fingerprint not in new]
        self.ancestors = [*older, *map(Ancestor._make, new.items())][-MAX_ANCESTORS:]
