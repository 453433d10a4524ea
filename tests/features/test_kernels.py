"""The encoder's kernels against plain twins."""

from bisect import bisect_right

import numpy as np
import pytest

from eddyline.features import renewal
from eddyline.features.hashed import Facets, HashedTerms, hash_terms, terms_present
from eddyline.features.scales import CLIP, SMALL, Scale


def combined(first, second):
    bits = (first * 0x9E3779B97F4A7C15 + second) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


@pytest.mark.parametrize(("width", "rows"), [(5, 1500), (90, 100), (0, 3), (2, 0)])
def test_each_term_that_is_not_zero_gives_a_feature(width, rows):
    rng = np.random.default_rng(0)
    values = np.ones((4, rows), np.float32)
    values[2:] = rng.normal(size=(2, rows))
    values[1:3, rows // 3 : rows // 2 : 7] = 0  # so that some blocks have no zeros
    facets = Facets(rng.integers(2**63, size=(4, rows), dtype=np.uint64), values)
    pairs = np.column_stack([np.arange(width) % 4, rng.integers(-1, 4, width)])
    terms = HashedTerms(pairs, rng.integers(2**63, size=width, dtype=np.uint64))
    offsets, keys, products = hash_terms(facets, terms)
    present = terms_present(facets, terms, np.arange(rows))
    for row in range(rows):
        expected = {}
        for term, pair in enumerate(pairs.tolist()):
            hashed = int(terms.salts[term])
            value = np.float32(1)
            for facet in (facet for facet in pair if facet >= 0):
                hashed = combined(hashed, int(facets.levels[facet, row]))
                value *= values[facet, row]
            expected |= {term: (hashed >> 32, value)} if value else {}
        own = slice(offsets[row], offsets[row + 1])
        assert list(zip(keys[own], products[own], strict=True)) == list(expected.values())
        assert np.flatnonzero(present[row]).tolist() == list(expected)


@pytest.mark.parametrize("digits", [0, 2])
def test_a_number_is_binned_by_the_edges_below_it(digits):
    rng = np.random.default_rng(0)
    scale = Scale.of(rng.normal(0, 3, 500).round(digits))
    numbers = np.array([*rng.normal(0, 30, 300).round(1), *scale.edges, 1e300, -SMALL, np.nan])
    bins = np.empty(len(numbers), np.uint64)
    scaled = np.empty(len(numbers), np.float32)
    scale.apply(numbers, bins, scaled)

    def level(number):
        own = scale.discrete and number % 1 == 0 and abs(number) < SMALL
        return number + 2 * SMALL if own else 1 + bisect_right(scale.edges, number)

    assert bins.tolist() == [*map(level, numbers[:-1]), 0]
    plain = np.nan_to_num(np.clip((numbers - scale.center) / scale.spread, -CLIP, CLIP))
    np.testing.assert_array_equal(scaled, plain.astype(np.float32))


def test_a_blocks_values_are_counted_whatever_the_batches():
    rng = np.random.default_rng(0)
    numbers = rng.normal(0, 1, 900).round(1)
    numbers[rng.random(900) < 0.2] = np.nan
    lows, highs, tiny_steps = np.array([[0.0, -2.0], [1.0, 2.0], [0.35, 0.15]])
    ranges = renewal._Ranges(lows, highs, tiny_steps, allowed=float(renewal.BLOCK))
    counts = np.zeros(1, renewal._COUNTS)
    room = np.empty((2, renewal.BLOCK + 1))
    for batch in np.split(numbers, [1, 100, 700]):
        assert renewal._count(batch, 0, ranges, counts, room) == -1

    present = numbers[~np.isnan(numbers)]
    values = present[2 * renewal.BLOCK :]
    steps = np.abs(np.diff(present))[-len(values) :]
    tiny = np.select([(values >= 0) & (values <= 1), np.abs(values) <= 2], tiny_steps, -1)
    tallies = (tiny < 0).sum(), (steps > 0).sum(), ((steps > 0) & (steps < tiny)).sum()
    assert counts[0].tolist()[:5] == (len(values), *tallies, values[-1])
