"""`learn` from 50 million non-zeros of libsvm, against Vowpal Wabbit on the same rows.

The rows are imdb's reviews as sets of words, repeated. So losses after the first round are
flattered, most for the largest models.
"""

import json
import sys
from itertools import pairwise

from benchmarks.measure import EDDYLINE, WORK, print_table, process_cost

NON_ZEROS = 50_000_000
LIBSVM, VW_TEXT = WORK / "reviews.libsvm", WORK / "reviews.vw"

#: Vowpal Wabbit's own file driver, which its Python package starts when it is given a file.
VW = """
import sys, vowpalwabbit
learner = vowpalwabbit.Workspace(arg_list=["--quiet", "--loss_function", "logistic", *sys.argv[1:]])
learner.run_parser()
print(learner.get_sum_loss() / learner.get_weighted_examples())
learner.finish()
"""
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
    vw, cache = (sys.executable, "-c", VW), ("--cache_file", WORK / "reviews.cache")
    learn = (EDDYLINE, "learn", LIBSVM, "--json")
    jobs = {
        "Vowpal Wabbit, text": (*vw, "-d", VW_TEXT),
        "Vowpal Wabbit, its cache": (*vw, "-d", VW_TEXT, *cache),
        "eddyline, awm at 8 KB": (*learn, "--model", "awm", "--budget", "8KB"),
        "eddyline, auto": learn,
        "reading alone": (sys.executable, "-c", READ, LIBSVM),
    }
    costs = {name: process_cost(*command) for name, command in jobs.items()}

    def log_loss(name, output):
        if name.startswith("eddyline"):
            return f"{json.loads(output)['progressive']['log_loss']:.3f}"
        return f"{float(output):.3f}" if name.startswith("Vowpal") else "-"

    peer = costs["Vowpal Wabbit, text"].cpu_seconds
    print_table(
        ["learn from libsvm", "CPU seconds", "Speed against the first", "Peak MB", "Log loss"],
        (
            [
                name,
                f"{seconds:.2f}",
                f"{peer / seconds:.2f}×",
                f"{peak:.0f}",
                log_loss(name, output),
            ]
            for name, (seconds, peak, output) in costs.items()
        ),
    )


if __name__ == "__main__":
    main()
