"""The sketches against Apache DataSketches' Python API, in speed and error, on simulated values."""

import datasketches
import numpy as np

from benchmarks.measure import cpu_seconds, print_table
from eddyline.sketches import KLL, CountMin, HyperLogLog, Moments, SpaceSaving

ROWS, BATCH = 1_000_000, 65_536


def fed(sketch, values):
    for start in range(0, len(values), BATCH):
        sketch.update(values[start : start + BATCH])
    return sketch


def fed_singly(sketch, values):
    """The peer takes an array only for quantiles."""
    update = sketch.update
    for value in values:
        update(value)
    return sketch


def main():
    rng = np.random.default_rng(0)
    numbers, codes = rng.lognormal(size=ROWS), rng.zipf(1.1, ROWS) % 10**7
    listed = codes.tolist()
    probes, ranks = np.sort(numbers)[499::500], np.arange(500, ROWS + 1, 500) / ROWS
    values, counts = np.unique(codes, return_counts=True)
    top = np.argsort(-counts)[:100]

    def rank_error(estimates):
        return np.abs(np.asarray(estimates)[: len(ranks)] - ranks).max()

    def count_error(estimate):
        return max(abs(estimate(int(values[i])) - counts[i]) for i in top) / ROWS

    # Each side: how to build it with a seed, and its error.
    contests = {
        "KLL (worst rank)": (
            (lambda seed: fed(KLL(seed=seed), numbers), lambda s: rank_error(s.rank(probes))),
            (
                lambda _: fed(datasketches.kll_doubles_sketch(256), numbers),
                lambda s: rank_error(s.get_cdf(probes.tolist(), True)),
            ),
        ),
        "HyperLogLog (distinct count)": (
            (
                lambda seed: fed(HyperLogLog(12, seed), codes),
                lambda s: abs(s.estimate() / len(values) - 1),
            ),
            (
                lambda seed: fed_singly(
                    datasketches.hll_sketch(12, datasketches.HLL_8), salted[seed]
                ),
                lambda s: abs(s.get_estimate() / len(values) - 1),
            ),
        ),
        "Count-min (worst of the top 100)": (
            (lambda seed: fed(CountMin(2048, 5, seed), codes), lambda s: count_error(s.estimate)),
            (
                lambda seed: fed_singly(datasketches.count_min_sketch(5, 2048, seed), listed),
                lambda s: count_error(s.get_estimate),
            ),
        ),
        "Space-Saving (worst of the top 100)": (
            (lambda seed: fed(SpaceSaving(768, seed), codes), lambda s: count_error(s.estimate)),
            (
                lambda _: fed_singly(datasketches.frequent_items_sketch(10), listed),
                lambda s: count_error(s.get_estimate),
            ),
        ),
    }
    # The peer's HyperLogLog has no seed, so its values are shifted instead.
    salted = [(codes + seed * 10**7).tolist() for seed in range(7)]
    rows = []
    for name, sides in contests.items():
        errors = [np.mean([error(build(seed)) for seed in range(7)]) for build, error in sides]
        ours, theirs = (ROWS / cpu_seconds(lambda b=build: b(0)) / 1e6 for build, _ in sides)
        speeds = f"{ours:.0f}", f"{theirs:.1f}", f"{ours / theirs:.1f}×"
        rows.append((name, *speeds, *(f"{error:.3%}" for error in errors)))
    fed(Moments(), numbers[:10])
    moments = ROWS / cpu_seconds(lambda: fed(Moments(), numbers)) / 1e6
    rows.append(("Moments", f"{moments:.0f}", "", "", "", ""))
    header = (
        "Sketch (error of)",
        "M values/s",
        "DataSketches",
        "Ratio",
        "Mean error",
        "DataSketches",
    )
    print_table(header, rows)


if __name__ == "__main__":
    main()
