"""The laws that every summary obeys. A kind's test module gets them by subclassing `Laws`."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest

from eddyline import InputError, load
from eddyline.base.summary import from_bytes


def assert_same(ours, theirs, rtol=1e-9):
    """Equality of nested answers, up to rounding."""
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        for key in ours:
            assert_same(ours[key], theirs[key], rtol)
    elif isinstance(ours, list | tuple):
        for mine, other in zip(ours, theirs, strict=True):
            assert_same(mine, other, rtol)
    elif fields := np.asarray(ours).dtype.names:
        for name in fields:
            assert_same(ours[name], theirs[name], rtol)
    elif np.asarray(ours).dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=1e-12)
    else:
        np.testing.assert_array_equal(ours, theirs)


def cut(data, start, stop):
    if isinstance(data, tuple):
        return tuple(cut(part, start, stop) for part in data)
    return data.slice(start, stop - start) if isinstance(data, pa.Table) else data[start:stop]


class Laws:
    rows = 3_000
    #: How much `nbytes` may grow when the summary is given ten times the rows; None if unbounded.
    growth = 1.0

    def new(self):
        raise NotImplementedError

    def data(self, rng, rows):
        """Rows with ever-new values: anything sliceable, a table, or a tuple of those."""
        raise NotImplementedError

    def feed(self, summary, data):
        summary.update(data)

    def answers(self, summary):
        """Everything that a user can read from the summary."""
        return summary.describe()

    def fed(self, data, cuts=()):
        summary = self.new()
        for start, stop in zip([0, *cuts], [*cuts, self.rows], strict=True):
            self.feed(summary, cut(data, start, stop))
        return summary

    @pytest.fixture(params=[0, 1])
    def rng(self, request):
        return np.random.default_rng(request.param)

    def test_batches_do_not_matter(self, rng):
        data = self.data(rng, self.rows)
        cuts = sorted([1, 2, 2, *rng.integers(3, self.rows, 6)])
        assert_same(self.answers(self.fed(data, cuts)), self.answers(self.fed(data)))

    def test_saving_does_not_matter(self, rng, tmp_path):
        data = self.data(rng, self.rows)
        cuts = [0, 5, int(rng.integers(6, self.rows))]
        summary = self.new()
        for start, stop in zip([0, *cuts], [*cuts, self.rows], strict=True):
            self.feed(summary, cut(data, start, stop))
            summary.save(tmp_path / "summary.eddy")
            summary = load(tmp_path / "summary.eddy")
        assert type(summary) is type(self.new())
        assert summary.to_bytes() == self.fed(data, cuts).to_bytes()

    def test_reading_changes_nothing(self, rng):
        data, summary = self.data(rng, self.rows), self.new()
        for start, stop in ((0, 50), (50, self.rows)):
            self.feed(summary, cut(data, start, stop))
            saved = summary.to_bytes()
            self.answers(summary)
            assert summary.to_bytes() == saved

    def test_size_is_bounded(self):
        if self.growth is None:
            pytest.skip("this kind grows by design")
        rng = np.random.default_rng(0)
        summary = self.fed(self.data(rng, self.rows))
        size = summary.nbytes
        self.feed(summary, self.data(rng, 9 * self.rows))
        assert summary.nbytes <= size * self.growth

    def test_a_flipped_bit_is_refused(self, rng):
        saved = self.fed(self.data(rng, self.rows)).to_bytes()
        for position in rng.integers(len(saved), size=20):
            damaged = bytearray(saved)
            damaged[position] ^= 1
            with suppress(InputError):  # the last digit of a float may flip, and change nothing
                assert from_bytes(bytes(damaged)).to_bytes() == saved


class MergeLaws(Laws):
    def mismatched(self):
        """Summaries that can't merge with `new()`, by a word that the refusal must hold."""
        raise NotImplementedError

    def assert_like_one_pass(self, merged, whole, data):
        """Exact by default. A kind with a stated error checks that instead."""
        assert_same(self.answers(merged), self.answers(whole))

    def test_merge_equals_one_pass(self, rng):
        data = self.data(rng, self.rows)
        middle = int(rng.integers(self.rows // 4, 3 * self.rows // 4))
        merged, other = self.new(), self.new()
        self.feed(merged, cut(data, 0, middle))
        self.feed(other, cut(data, middle, self.rows))
        untouched = other.to_bytes()
        merged.merge(other)
        merged.merge(self.new())
        assert other.to_bytes() == untouched
        self.assert_like_one_pass(merged, self.fed(data), data)

    def test_a_mismatch_refuses_to_merge_and_says_why(self):
        summary = self.fed(self.data(np.random.default_rng(0), self.rows))
        saved = summary.to_bytes()
        for word, other in self.mismatched().items():
            with pytest.raises(InputError, match=word):
                summary.merge(other)
        assert summary.to_bytes() == saved


class ForgetLaws(MergeLaws):
    def test_forget_undoes_learn(self, rng):
        data, extra = self.data(rng, self.rows), self.data(rng, self.rows // 2)
        summary = self.fed(data)
        self.feed(summary, extra)
        summary.forget(extra)
        assert_same(self.answers(summary), self.answers(self.fed(data)))
