"""`learn` from libsvm beside Vowpal Wabbit, and the AWM kernel beside scikit-learn."""

import sys
from itertools import pairwise

from benchmarks.jobs import log_loss
from benchmarks.measure import (
    EDDYLINE,
    WORK,
    cpu_seconds,
    in_turns,
    print_table,
    process_cost,
    times,
)
from benchmarks.peers import peer
from benchmarks.plots import print_bars

NON_ZEROS = 50_000_000
LIBSVM = WORK / "reviews.libsvm"
VW_TEXT = WORK / "reviews.vw"
WABBIT = "Vowpal Wabbit, from text"
READ = """
import sys
from eddyline.sources import open_source
print(sum(map(len, open_source(sys.argv[1]).batches())))
"""


def write_files():
    from benchmarks.budgets import word_sets

    X, y = word_sets("imdb")
    X.sort_indices()
    WORK.mkdir(exist_ok=True)
    pairs = [
        f" {i}:{value:.4g}" for i, value in zip(X.indices.tolist(), X.data.tolist(), strict=True)
    ]
    rows = ["".join(pairs[start:stop]) for start, stop in pairwise(X.indptr)]
    for path, bar in ((LIBSVM, ""), (VW_TEXT, " |")):
        text = "".join(f"{2 * label - 1}{bar}{row}\n" for label, row in zip(y, rows, strict=True))
        with path.open("w") as file:
            file.writelines([text] * -(-NON_ZEROS // X.nnz))


def main():
    if not VW_TEXT.exists():  # in a process of its own, whose memory isn't counted in the others'
        make = "from benchmarks.libsvm import write_files; write_files()"
        process_cost(sys.executable, "-c", make, repeats=1)
    vw = (*peer("vw_learn"), VW_TEXT)
    learn = (EDDYLINE, "learn", LIBSVM, "--in-order", "--json")
    jobs = {
        "Only reading the file, from Python (floor)": (sys.executable, "-c", READ, LIBSVM),
        WABBIT: vw,
        "Vowpal Wabbit, from its cache": (*vw, "--cache_file", WORK / "reviews.cache"),
        "`eddyline learn`, `awm` at 8 KB": (*learn, "--model", "awm", "--budget", "8KB"),
        "`eddyline learn`, `auto`": learn,
    }
    in_turns(jobs, 1)  # compiles, and fills the peer's cache
    costs = in_turns(jobs)
    walls = in_turns(jobs, 3, one_core=False)
    cpu = {name: cost.cpu_seconds for name, cost in costs.items()}
    print(
        f"imdb's reviews as sets of words, repeated to {NON_ZEROS:,} non-zeros of libsvm. Repeats "
        "flatter the losses, and most of all the largest model's: Vowpal Wabbit's takes 4 MB.\n"
    )
    speed = "Speed, with Wabbit at 1"
    header = ["CPU seconds, on one core", speed, "Wall seconds, on all cores", speed]
    print_table(
        ["Job", *header, "Peak MB", "Log loss"],
        (
            [
                name,
                f"{cpu[name]:.2f}",
                times(cpu[WABBIT], cpu[name]),
                f"{walls[name].wall_seconds:.2f}",
                times(walls[WABBIT].wall_seconds, walls[name].wall_seconds),
                f"{cost.peak_megabytes:.0f}",
                log_loss(name, cost),
            ]
            for name, cost in costs.items()
        ),
    )
    print_table(["`partial_fit` on imdb, in memory", "CPU s", "Time, to the first"], kernel_speed())
    print_bars("libsvm", "CPU seconds to learn the libsvm file, on one core", cpu)


def kernel_speed():
    from sklearn.linear_model import SGDClassifier

    from benchmarks.budgets import word_sets
    from eddyline.models import AWMSketch

    X, y = word_sets("imdb")
    AWMSketch("8KB").partial_fit(X[:9], y[:9])
    plain = SGDClassifier("log_loss", alpha=1e-6, shuffle=False)
    theirs = cpu_seconds(lambda: plain.partial_fit(X, y, classes=[0, 1]), repeats=7)
    ours = cpu_seconds(lambda: AWMSketch("8KB").partial_fit(X, y), repeats=7)
    yield "scikit-learn, uncompressed", f"{theirs:.3f}", "1×"
    yield "`AWMSketch`, 8 KB", f"{ours:.3f}", times(ours, theirs)


if __name__ == "__main__":
    main()
