"""Making the profiles of a stream's windows."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers, Records
from eddyline.base.hashing import MISSING
from eddyline.base.options import Columns, Watching
from eddyline.base.summary import require_sound
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.counting import counted
from eddyline.drift.profiles.inference import infer_layout
from eddyline.drift.profiles.keyed_rows import KeyedRows
from eddyline.drift.profiles.keys import PREDICTED, WORDS_A_ROW, write_scores
from eddyline.drift.profiles.large_window import LargeWindow
from eddyline.drift.profiles.layout import Layout
from eddyline.drift.profiles.profile import Profile
from eddyline.drift.profiles.sample import SAMPLE_ROWS, Samples
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.features.roles import Role
from eddyline.sketches import HyperLogLog

if TYPE_CHECKING:
    from eddyline.drift.profiles.series import Profiles

#: A window is counted exactly if it fits a block, and sketched a block at a time if not. A block
#: has room for so many keys, 8 MB, but for no fewer and no more rows than these.
_BLOCK_KEYS = 2**20
_SMALLEST_BLOCK = 4096
_LARGEST_BLOCK = 65_536


class Profiler:
    """Takes the rows of one window after another, and gives their profiles.

    Most windows never fill a block. All such windows of a batch are counted in one kernel call.
    """

    layout: Layout
    seed: int
    #: The rows in a block.
    _block: int
    #: The open window: its whole blocks, and the rows since.
    _large: LargeWindow
    _held: KeyedRows

    def __init__(self, layout: Layout, seed: int = 0) -> None:
        self.layout = layout
        self.seed = seed
        texts = sum(channel.role == Role.TEXT for channel in layout.channels)
        keys_a_row = max(len(layout.sources), len(layout.channels)) + texts * WORDS_A_ROW
        self._block = min(max(_BLOCK_KEYS // keys_a_row, _SMALLEST_BLOCK), _LARGEST_BLOCK)
        self._large = LargeWindow()
        self._held = KeyedRows.none(len(layout.sources))

    @classmethod
    def infer(
        cls,
        roles: dict[str, Role],
        calendar: Calendar,
        sample: pa.Table,
        watching: Watching,
        *,
        times: Integers | None = None,
        columns: Columns = Columns(),
        reserved: Iterable[str] = (),
        score: str | None = "score",
        seed: int = 0,
        reference: "Profiles | None" = None,
    ) -> Self:
        """A profiler for the stream that begins with `sample`.

        Parameters
        ----------
        roles
            What each column is.
        calendar
            The stream's windows.
        sample
            Its first rows.
        watching
            The segment and the rules to watch.
        times
            The times of `sample`, to find the columns that they determine.
        columns
            Which of the columns that appear later are wanted.
        reserved
            The columns that have another job, such as the label and the time.
        score
            What scores are called, or None if there will be none.
        seed
            For the sketches of large windows.
        reference
            Saved profiles, whose reading of each column is then followed.
        """
        layout = Layout(columns, score or "score")
        layout.reserve(reserved)
        like = reference.layout if reference else None
        infer_layout(layout, roles, calendar, sample, times, watching.segment, like)
        layout.set_rules(watching.rule, sample)
        if like and score:
            layout.add_outputs(like.outputs)
        return cls(layout, seed)

    @property
    def rows(self) -> int:
        """How many rows the open window has."""
        return self._large.rows + self._held.size

    @property
    def nbytes(self) -> int:
        """With the room that a block may fill."""
        block = self._block * len(self.layout.sources) * self._held.keys.itemsize
        return self.layout.nbytes + max(block, self._held.nbytes) + self._large.nbytes

    def score(self, rows: KeyedRows, scores: Floats | None) -> None:
        """Give rows their scores: one each, or one for each class."""
        if scores is None or not scores.size:
            rows.keys[: PREDICTED + 1] = MISSING
            return
        self.layout.add_outputs(scores.shape[1])
        write_scores(np.require(scores, np.float64, ["C", "W"]), rows.keys)

    def update(self, rows: KeyedRows) -> None:
        """Add rows to the open window."""
        rows = self._after_held(rows)
        start = self._sketch_blocks(rows, 0, rows.size, self.layout.plan)
        self._held = KeyedRows.joined(rows.slice(start, rows.size)) if start else rows

    def close(self) -> Profile:
        """The profile of the open window."""
        zero = np.zeros(1, np.int64)
        return Profile.of(*next(self.closing(KeyedRows.none(0), zero, zero, most=1)))

    def closing(
        self, rows: KeyedRows, windows: Integers, stops: Integers, most: int
    ) -> Iterator[tuple[ProfileStack, dict[int, HyperLogLog]]]:
        """The profiles of the open window and the next ones, which end at these of the `rows`.

        They come up to `most` at a time, and are made only when asked for. A window that had to be
        sketched comes alone, with what a `Profile` has as `distinct`.
        """
        if not len(windows):
            return
        plan = self.layout.plan
        bounds = np.append(0, stops + self._held.size)
        rows = self._after_held(rows.slice(0, stops[-1]))
        is_large = np.diff(bounds) > self._block
        is_large[0] |= self._large.rows > 0
        large = is_large.nonzero()[0]
        cuts = {*range(0, len(windows), most), *large.tolist(), *(large + 1).tolist(), len(windows)}
        for first, last in pairwise(sorted(cuts)):
            numbers = windows[first:last]
            if is_large[first]:
                sketched = self._sketched(rows, bounds.item(first), bounds.item(last), plan)
                yield sketched.stack.numbered(numbers), sketched.distinct
            else:
                yield _counted(rows, bounds[first : last + 1], plan).numbered(numbers), {}

    def empty(self, windows: Integers) -> ProfileStack:
        """Windows without rows."""
        rows = KeyedRows.none(len(self.layout.sources))
        bounds = np.zeros(len(windows) + 1, np.int64)
        return _counted(rows, bounds, self.layout.plan).numbered(windows)

    def _after_held(self, rows: KeyedRows) -> KeyedRows:
        """The held rows, which are let go, and then these; with all the layout's sources."""
        held = self._held
        self._held = KeyedRows.none(len(self.layout.sources))
        return KeyedRows.joined(held, rows, self._held)

    def _sketched(self, rows: KeyedRows, start: int, stop: int, plan: Records) -> Profile:
        start = self._sketch_blocks(rows, start, stop, plan)
        self._large.add(rows, start, stop, plan, self.seed)
        profile = self._large.profile()
        self._large = LargeWindow()
        return profile

    def _sketch_blocks(self, rows: KeyedRows, start: int, stop: int, plan: Records) -> int:
        """Sketch each block that another row follows. Returns where the rest begin."""
        while stop - start > self._block:
            self._large.add(rows, start, start + self._block, plan, self.seed)
            start += self._block
        return start

    def _restore(self) -> None:
        keys, words = self._held
        require_sound(_SMALLEST_BLOCK <= self._block <= _LARGEST_BLOCK)
        require_sound(keys.ndim == 2 and len(keys) <= len(self.layout.sources))
        for offsets, held in words.values():
            require_sound(offsets.shape == (self._held.size + 1,) and offsets[-1] == len(held))
            require_sound(offsets[0] == 0 and (np.diff(offsets) >= 0).all())


def _counted(rows: KeyedRows, bounds: Integers, plan: Records) -> ProfileStack:
    samples = Samples(bounds, rows.keys).limited(SAMPLE_ROWS)
    return ProfileStack.of(np.diff(bounds), *counted(rows, plan, bounds), samples)
