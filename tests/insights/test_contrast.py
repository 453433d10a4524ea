from collections import Counter

import numpy as np
import pytest
from scipy.stats import binomtest, norm

from eddyline.insights.compare.comparison import _interleaved, _PacedItems
from eddyline.insights.compare.paired_count_min import PairedCountMin
from eddyline.insights.contrast import ItemCounts, LogOddsSketch, least_share

SKETCHES = [lambda: LogOddsSketch(8192, -1.0, 0.05), lambda: PairedCountMin(8192, -1.0)]


def stream(rng, rows=60_000):
    """Items 1, 2 and 3 shift the log odds by 2, -2 and 0. The rest are rare and shift nothing."""
    items = np.where(rng.random(rows) < 0.3, rng.integers(1, 4, rows), rng.integers(4, 9999, rows))
    log_odds = -1 + 2.0 * (items == 1) - 2.0 * (items == 2)
    return items.astype(np.uint64), rng.logistic(size=rows) < log_odds


@pytest.mark.parametrize("new", SKETCHES)
def test_weights_estimate_log_ratios_within_the_budget_whatever_the_batches(new):
    (items, marks), whole, cut = stream(np.random.default_rng(0)), new(), new()
    whole.update(items, marks)
    for part in np.split(np.arange(len(items)), [1, 500, 40_000]):
        cut.update(items[part], marks[part])
    np.testing.assert_array_equal(whole.nominees(), cut.nominees())
    weights = dict(zip(*whole.nominees(), strict=True))
    assert [weights[1], weights[2]] == pytest.approx([2, -2], abs=0.4)
    assert 8100 < whole.nbytes <= 8192


def test_a_tally_is_exact_and_names_each_item():
    items, marks = stream(np.random.default_rng(0), 3000)
    chosen = np.array([2, 77_777, 1, items[-1]], np.uint64)
    tally, truth = ItemCounts(chosen), Counter(zip(items.tolist(), marks.tolist(), strict=True))
    for part in np.split(np.arange(3000), [10]):
        tally.add(items[part], marks[part], lambda at, p=part: list(map(str, items[p][at])))
    expected = [[truth[item, mark] for item in chosen.tolist()] for mark in (False, True)]
    assert tally.counts(chosen).tolist() == expected
    assert tally.names(chosen) == ["2", "", "1", str(items[-1])]


@pytest.mark.parametrize(("hits", "trials"), [(0, 5), (3, 3), (40, 900)])
def test_the_least_share_is_wilsons_bound(hits, trials):
    interval = binomtest(hits, trials).proportion_ci(1 - 2 * norm.sf(2), "wilson")
    assert least_share(np.array(hits), np.array(trials), 2) == pytest.approx(interval.low)


def test_streams_of_unequal_length_are_interleaved_at_one_pace():
    def stretches(count, cuts):
        for part in np.split(np.arange(count), cuts):
            yield _PacedItems(part.astype(np.uint64), part / count)

    batches = list(_interleaved(stretches(30, [1, 29]), stretches(10, [4])))
    items, marks = map(np.concatenate, zip(*batches, strict=True))
    assert (items[~marks].tolist(), items[marks].tolist()) == (list(range(30)), list(range(10)))
    assert marks.reshape(10, 4).sum(axis=1).tolist() == [1] * 10
